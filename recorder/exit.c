#include "recorder/exit.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "recorder/thread.h"

/* The folder has a link for each thread, besides its own two. */
static bool is_alone(void)
{
	struct statx tasks;
	tasks.stx_nlink = 0;
	CB_SYSCALL(statx, AT_FDCWD, "/proc/self/task", 0, STATX_NLINK, &tasks);
	return tasks.stx_nlink == 3;
}

/* Signals stay blocked, so no handler runs in a process that would already have ended. */
CB_COLD bool cb_exit(void)
{
	static _Atomic uint32_t exited; /* the serial of the process, as a child inherits this */
	struct cb_process *process = cb_own_process();
	if (!process)
		return false;
	cb_signals_block();
	struct cb_process_chunk *chunk = process->chunk;
	if (atomic_exchange(&exited, chunk->serial) == chunk->serial) {
		for (uint32_t state; (state = chunk->state) != CB_DISMISSED;)
			if (!cb_shared_wait(&chunk->state, state))
				break;
		return false;
	}
	long tid = CB_SYSCALL(gettid);
	chunk->scan.exiting = tid > 0 ? (uint32_t)tid : 0;
	chunk->scan.alone = is_alone();
	chunk->state = CB_EXITING;
	cb_shared->exiting = true;
	return cb_shared_wait(&chunk->state, CB_EXITING);
}
