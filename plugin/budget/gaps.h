/* Before format 3, a call through a pointer had the row "[unknown] <- f". It now counts for f, so
 * the lines that may share those calls are compared as one. */
#ifndef CALLBLAME_BUDGET_GAPS_H
#define CALLBLAME_BUDGET_GAPS_H

#include "callblame/budget.h"

/* Copies of two tables. They borrow all but their callers from the originals. */
struct cb_merged_tables {
	struct cb_budget_table limits, used;
};

/* A line whose [unknown] was measured again stays as it is. New names belong to the profile. */
struct cb_error *cb_merged_tables_init(struct cb_merged_tables *merged,
				       const struct cb_budget_table *limits,
				       const struct cb_budget_table *used,
				       struct cb_profile *profile);
void cb_merged_tables_deinit(struct cb_merged_tables *merged);

#endif
