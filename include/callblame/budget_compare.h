/* Where a profile is over its budget. */
#ifndef CALLBLAME_BUDGET_COMPARE_H
#define CALLBLAME_BUDGET_COMPARE_H

#include "callblame/budget.h"

/* Zero is empty. It borrows from both budgets. */
struct cb_verdict {
	struct cb_tables overruns; /* a table for each one that is over */
	/* The same as a compiler would say it, a line for each caller: FILE:LINE: error: TEXT */
	struct cb_buf messages;
	bool is_sure;		     /* some overrun cannot be explained by what the stacks hide */
	const char *unsure, *reason; /* the name of one that can, and how; or NULL */
};

/* It is an error if `used` lacks something that has a limit, or if an edit has spoilt a limit.
 * Renames, and lines that limit nothing, become notes in the profile. */
struct cb_error *cb_budget_check(const struct cb_budget *limits, const struct cb_budget *used,
				 const struct cb_margin *margin, struct cb_profile *profile,
				 struct cb_verdict *verdict);
void cb_verdict_deinit(struct cb_verdict *verdict);

#endif
