/* A pattern that matches nothing leaves a gate open, so each must be shown to name a function. */
#ifndef CALLBLAME_BUDGET_PATTERNS_H
#define CALLBLAME_BUDGET_PATTERNS_H

#include "callblame/budget.h"

/* It is an error if a pattern in the settings or in `forbid` names no function, or if one that must
 * have run is known not to. `limits` is the budget, which may be empty. Call it before the views
 * that are judged are made. If a call may have been kept from counting, it sets *doubt to why: the
 * input can then fail, but must not pass. */
struct cb_error *cb_vet_patterns(struct cb_profile *profile, const struct cb_settings *settings,
				 const struct cb_patterns *forbid, const struct cb_budget *limits,
				 struct cb_error **doubt);

#endif
