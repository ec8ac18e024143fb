/* Waits for the program and its descendants. Meanwhile every signal is the program's. */
#ifndef CALLBLAME_RUN_WAIT_H
#define CALLBLAME_RUN_WAIT_H

#include "callblame/profile.h"
#include "callblame/reaping.h"
#include "cli/run/program.h"

struct cb_ending {
	int status;	/* the program's, as waitpid() sets it */
	int stopped_by; /* a SIGINT or SIGTERM that came while it ran, or 0 */
	size_t left;	/* descendants that still ran when a signal ended the wait */
};

/* Blocks the signals that would end us before we have cleaned up, notes in `program` what it
 * should inherit instead, and has its orphans come to us. */
void cb_hold_signals(struct cb_program *program);

/* Unblocks them, but drops any repeat of a signal that the program got. */
void cb_release_signals(const struct cb_program *program);

/* `reaping` is told of each process that is reaped. It may be NULL. */
struct cb_error *cb_wait_for_program(struct cb_child *program, struct cb_reaping *reaping,
				     struct cb_ending *ret);

/* Says how a program ended, unless it did so well and by itself. A saved profile carries this, so
 * that no budget passes on a run that ended early. */
struct cb_error *cb_note_ending(struct cb_profile *profile, const char *name,
				const struct cb_ending *ending);

#endif
