/* What to change first: the few lines where the counts show that a known fix would save most. */
#ifndef CALLBLAME_REPORTS_HINTS_H
#define CALLBLAME_REPORTS_HINTS_H

#include "reports/blame.h"
#include "reports/hits.h"

/* Gives a table the hints for a set of allocations. */
struct cb_error *cb_find_hints(struct cb_blame *blame, const struct cb_hit_set *set,
			       struct cb_table *table);

#endif
