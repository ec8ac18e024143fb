/* A function that leaves by a tail call has no frame. The symboliser puts it back only if the call
 * instruction names it, so a gate must look for the others itself, or it would pass by accident. */
#ifndef CALLBLAME_BUDGET_TAIL_CALLS_H
#define CALLBLAME_BUDGET_TAIL_CALLS_H

#include "budget/beneath.h"

struct cb_tail_calls;

/* It adds frames to the profile, so no report may use the views afterwards. *ret must be destroyed
 * even after an error. */
struct cb_error *cb_tail_calls_create(const struct cb_views *views,
				      const struct cb_patterns *patterns,
				      struct cb_tail_calls **ret);

/* Sets *ret to the evidence that a matching function ran between a node and its parent. */
struct cb_error *cb_tail_calls_hide(struct cb_tail_calls *calls, const struct cb_view *view,
				    cb_node node, enum cb_evidence *ret);

void cb_tail_calls_destroy(struct cb_tail_calls *calls);

/* Sets *ret to whether every input was recorded with a watch on this pattern. */
struct cb_error *cb_entries_counted(const struct cb_profile *profile, struct cb_pattern *pattern,
				    bool *ret);

#endif
