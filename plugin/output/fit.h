/* A row's name and place, in the room that its numbers leave. To keep a row on one line, the name
 * loses its outer scopes, then the via shrinks and goes. What still does not fit takes another. */
#ifndef CALLBLAME_OUTPUT_FIT_H
#define CALLBLAME_OUTPUT_FIT_H

#include "callblame/table.h"

/* It follows a marked row. */
#define CB_ROW_MARK " *"

/* What text is written for. */
struct cb_screen {
	bool colour;
	size_t columns;
	uint64_t source;		  /* lines of it under each row */
	const struct cb_map *edited;	  /* see struct cb_profile */
	const struct cb_watches *watches; /* they say which events are pools */
	bool whole_names;
};

struct cb_fit {
	size_t indent, room;
	bool whole_names;
	struct cb_map functions, endings;
	CB_ARRAY(uint32_t) uses; /* by ending: how many functions have it */
	size_t place_at;	 /* where places start, if all have room there */
	struct cb_buf piece;
	size_t rows;	    /* that were added */
	struct cb_buf vias; /* escaped lines, for those of the first rows that had no room for it */
};

/* For a table whose names start `indent` columns in. */
struct cb_error *cb_fit_init(struct cb_fit *fit, const struct cb_table *table, size_t indent,
			     struct cb_screen screen);
void cb_fit_deinit(struct cb_fit *fit);

/* Appends them, escaped. */
void cb_fit_add(struct cb_fit *fit, const struct cb_row *row, struct cb_buf *line);

/* Appends a row's via, not escaped, without the inner namespaces of a long name. */
void cb_add_via(struct cb_buf *out, const char *via);

/* In characters, not bytes. */
size_t cb_text_width(const char *text);

#endif
