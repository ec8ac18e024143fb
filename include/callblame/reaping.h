/* Finds the execs that bypass libc and have no hook. Each process says when it is about to exit. So
 * if the kernel tells its parent of an exit that it did not announce, it was no longer running a
 * program that has the recorder. */
#ifndef CALLBLAME_REAPING_H
#define CALLBLAME_REAPING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CB_EXIT_SLOTS 2048
/* The loader exits with this, and without libc, if it cannot bind a symbol. */
#define CB_LOADER_FAILURE 127

struct cb_reaping {
	/* Those that are yet to be reaped, by a hash of the pid. */
	_Atomic uint16_t announced[CB_EXIT_SLOTS];
	_Atomic uint16_t
		anonymous; /* the same, of processes that do not know their parent's pid for them */
	_Atomic uint32_t unannounced;
	_Atomic uint32_t reaper; /* the file of the program that reaped the last of those, or 0 */
	/* The name of a process that the command has seen running without the recorder, or "". */
	char stray[16];
};

/* `pid` may be 0. */
static inline void cb_exit_announce(struct cb_reaping *reaping, uint32_t pid)
{
	++*(pid ? &reaping->announced[pid % CB_EXIT_SLOTS] : &reaping->anonymous);
}

static inline bool cb_exit_take(_Atomic uint16_t *count)
{
	uint16_t seen = *count;
	while (seen && !atomic_compare_exchange_weak(count, &seen, seen - 1))
		;
	return seen;
}

/* For a child that has exited with this status, and was not killed. */
static inline void cb_exit_reaped(struct cb_reaping *reaping, uint32_t pid, int status,
				  uint32_t reaper)
{
	if (cb_exit_take(&reaping->announced[pid % CB_EXIT_SLOTS]) ||
	    cb_exit_take(&reaping->anonymous) || status == CB_LOADER_FAILURE)
		return;
	reaping->reaper = reaper;
	reaping->unannounced++;
}

#endif
