/* Tells a signal to our process group from one to this process alone, which siginfo does not. A
 * helper in the group blocks every signal, so those to the group stay pending there. */
#ifndef CALLBLAME_RUN_GROUP_SIGNALS_H
#define CALLBLAME_RUN_GROUP_SIGNALS_H

#include "cli/process.h"

struct cb_group_signals {
	struct cb_child helper; /* none if it could not be started */
	int lifeline;		/* it ends when this is closed */
	uint64_t pending;	/* a bit for each signal that it got, and we have not yet taken */
};

void cb_group_signals_init(struct cb_group_signals *group);

/* For each signal that this process has just taken. */
bool cb_signal_was_for_group(struct cb_group_signals *group, int number);

void cb_group_signals_deinit(struct cb_group_signals *group);

#endif
