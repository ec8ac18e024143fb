/* Holds a profile against a budget, or writes one: for `check`, `run --budget` and `run --forbid`.
 */
#ifndef CALLBLAME_CLI_CHECK_H
#define CALLBLAME_CLI_CHECK_H

#include "callblame/budget_update.h"
#include "cli/command.h"

/* Zero is empty. */
struct cb_check {
	struct cb_command *command;
	struct cb_budget limits;
	struct cb_patterns forbid; /* the budget's and the flags' */
	struct cb_margin margin;
	struct cb_budget_shape shape;
};

/* Reads the budget and gives its settings to the command, so it comes before any recording. */
struct cb_error *cb_check_init(struct cb_check *check, struct cb_command *command);

/* Appends watches on the forbidden and focused functions, which show whether those ran. */
struct cb_error *cb_check_add_watches(const struct cb_check *check, struct cb_watches *watches);

void cb_check_deinit(struct cb_check *check);

/* Prints the profile's notes and the verdict, and raises *status if it is over the budget. */
struct cb_error *cb_check_profile(const struct cb_check *check, struct cb_profile *profile,
				  int *status);

struct cb_error *cb_command_check(struct cb_command *command, int *status);

#endif
