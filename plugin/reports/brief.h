/* One answer first: after `run`, text gives each single allocator a total in place of a table. */
#ifndef CALLBLAME_REPORTS_BRIEF_H
#define CALLBLAME_REPORTS_BRIEF_H

#include "reports/hits.h"

/* Whether this is text, with the default WATCH, about a program that the command recorded. */
bool cb_is_brief(const struct cb_views *views);

/* Whether all watches with this title are allocators by name. */
bool cb_is_single_allocator(const struct cb_views *views, const char *title);

/* Empties the single allocators' sets in the task of `allocations`, and gives their totals to
 * `table` as its summary. Its legend says if nothing was lost. */
struct cb_error *cb_sum_up_allocators(const struct cb_views *views, struct cb_hit_sets *sets,
				      const struct cb_hit_set *allocations, struct cb_table *table);

#endif
