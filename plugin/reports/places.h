/* Finds the source lines that each row sums, and what each line allocates through. */
#ifndef CALLBLAME_REPORTS_PLACES_H
#define CALLBLAME_REPORTS_PLACES_H

#include "callblame/table.h"

struct cb_place_sum {
	uint64_t weight;
	uint32_t next; /* 1 + the id of its row's next place, or 0 */
};

/* Zero is empty. Rows are the caller's own small numbers. */
struct cb_places {
	struct cb_map keys;		    /* a row, a file, a line and a via */
	CB_ARRAY(struct cb_place_sum) sums; /* by key */
	CB_ARRAY(uint32_t) first;	    /* by row: 1 + the id of a place, or 0 */
};

/* The file and line that stand for a frame, with no weight. */
static inline struct cb_row_place cb_place_of(const struct cb_frame_info *info, const char *via)
{
	return (struct cb_row_place){ info->function.file, via,
				      info->line ? info->line : info->function.line, 0 };
}

/* Counts `weight` for a frame's line in a row. `via` is an interned name, or NULL. */
struct cb_error *cb_places_add(struct cb_places *places, uint32_t row,
			       const struct cb_frame_info *info, const char *via, uint64_t weight);

/* Sets a row's file, line, via and lines. Its rank must be the sum of its weights, if any has a
 * via.
 */
struct cb_error *cb_places_fill(const struct cb_places *places, uint32_t id, struct cb_table *table,
				struct cb_row *row);

void cb_places_deinit(struct cb_places *places);

#endif
