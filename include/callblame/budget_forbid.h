/* Functions beneath which no watched call may be made. */
#ifndef CALLBLAME_BUDGET_FORBID_H
#define CALLBLAME_BUDGET_FORBID_H

#include "callblame/budget_compare.h"

/* Adds a table and a message for each offending stack, up to TOP for each pattern. With none, it
 * is an error if the input cannot rule them out. No report may use the views afterwards. */
struct cb_error *cb_check_forbidden(const struct cb_views *views, const struct cb_patterns *forbid,
				    struct cb_verdict *verdict);

#endif
