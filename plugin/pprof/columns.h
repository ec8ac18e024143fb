/* What a profile's sample types mean. */
#ifndef CALLBLAME_PPROF_COLUMNS_H
#define CALLBLAME_PPROF_COLUMNS_H

#include "pprof/message.h"

struct cb_pprof_column {
	struct cb_event *event; /* NULL for a type that only repeats others */
	size_t first;		/* in our own profiles, the index of the event's first column */
	enum cb_value value;
	uint64_t scale;	  /* to our unit */
	bool counts_size; /* it is CB_SIZED as well: every object in a heap profile has a size */
	bool gauge; /* a level, which may fall between the two profiles that a delta compares */
	bool derived;
	struct cb_event *leaks; /* bytes in use are also CB_LEAKED of this event, if it is set */
};

/* One for each sample type. Zero is empty. */
struct cb_pprof_columns {
	struct cb_pprof_column *items;
	size_t count;
	uint64_t format; /* the version, if callblame wrote the profile; otherwise 0 */
};

/* Adds the events, and the notes of a saved profile, to `profile`. */
struct cb_error *cb_pprof_columns_init(struct cb_pprof_columns *columns,
				       const struct cb_pprof *pprof, struct cb_profile *profile);
void cb_pprof_columns_deinit(struct cb_pprof_columns *columns);

#endif
