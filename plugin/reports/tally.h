/* The sums of one table of callers. There can be millions of rows, of which TOP shows a few. */
#ifndef CALLBLAME_REPORTS_TALLY_H
#define CALLBLAME_REPORTS_TALLY_H

#include "reports/blame.h"
#include "reports/hits.h"
#include "reports/places.h"

/* Zero is empty. Rows are blame's. */
struct cb_row_tally {
	CB_ARRAY(uint32_t) rows;	       /* those that it has */
	CB_ARRAY(bool) has;		       /* by row */
	CB_ARRAY(bool) indirect;	       /* by row; false past the capacity */
	CB_ARRAY(uint64_t) columns[CB_VALUES]; /* by row; 0 past the capacity */
	struct cb_places places;
};

struct cb_error *cb_row_tally_add(struct cb_row_tally *tally, uint32_t row,
				  const struct cb_amounts *amounts);
struct cb_error *cb_row_tally_add_hit(struct cb_row_tally *tally, uint32_t row,
				      const struct cb_hit_set *set, const struct cb_hit *hit);

/* Adds a row's amounts to `sum`. */
void cb_row_tally_get(const struct cb_row_tally *tally, uint32_t row, struct cb_amounts *sum);

/* Keeps the first `top` rows by falling value and then by name, or all for 0, in no order. Adds the
 * amounts of the others to `rest`. */
struct cb_error *cb_row_tally_cut(struct cb_row_tally *tally, const struct cb_blame *blame,
				  enum cb_value value, uint64_t top, struct cb_amounts *rest);

void cb_row_tally_deinit(struct cb_row_tally *tally);

#endif
