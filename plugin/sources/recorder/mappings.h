/* One process's live mappings, from the events that its recorder logs (mapping_log.h). The kernel
 * merges neighbouring mappings, so /proc cannot say whose a page is. */
#ifndef CALLBLAME_RECORDER_LIVE_MAPPINGS_H
#define CALLBLAME_RECORDER_LIVE_MAPPINGS_H

#include "callblame/mapping_log.h"
#include "sources/recorder/files.h"
#include "sources/recorder/trees.h"

enum cb_mapping_owner {
	CB_MAPPED_BY_PROGRAM, /* the `mappings` table blames it */
	CB_MAPPED_BY_ALLOCATOR,
	CB_MAPPED_STACK,     /* a thread's, which libc made */
	CB_MAPPED_LIBC_FILE, /* such as a locale's */
};

struct cb_live_mapping {
	uint64_t start, end;
	uint64_t number; /* of the event that made it */
	uint32_t tally;	 /* an index into the trees' tallies, or CB_NO_RECORD */
	enum cb_mapping_owner owner;
};

/* What one calling context has mapped, in calls and bytes. */
struct cb_mapping_count {
	uint64_t calls, bytes, live;
	bool is_allocator; /* so it counts nothing */
};

/* Zero is empty. */
struct cb_live_mappings {
	void *root;				  /* a tsearch() tree */
	CB_ARRAY(struct cb_mapping_count) counts; /* by tally; 0 past the capacity */
	CB_ARRAY(struct cb_open_log) logs;
	uint64_t newest_left; /* the last log that was adopted and left on the list */
	CB_ARRAY(struct cb_mapping_event) events; /* those that are being applied */
};

/* Applies the new events, and updates the trees too. Without `take` it changes no shared memory,
 * as the forked copy of a command must not. */
struct cb_error *cb_live_mappings_update(struct cb_live_mappings *mappings, struct cb_trees *trees,
					 const struct cb_recorded_files *files, bool take);

/* Gives a tally's mappings, past and future, to the allocator. */
struct cb_error *cb_live_mappings_disown(struct cb_live_mappings *mappings, uint32_t tally);

struct cb_mapping_list {
	struct cb_live_mapping *items;
	size_t count, capacity;
};

/* Replaces the list's items with the live mappings, by address. None overlap. */
struct cb_error *cb_live_mappings_list(const struct cb_live_mappings *mappings,
				       struct cb_mapping_list *list);

/* Frees the shared memory of a process that has ended. */
void cb_live_mappings_discard(struct cb_live_mappings *mappings, struct cb_shared_file *file);

void cb_live_mappings_deinit(struct cb_live_mappings *mappings);

#endif
