#include "recorder/exit.h"

#include <fcntl.h>
#include <string.h>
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

/* /proc/PID/stat reads "PID (NAME) STATE", and no later field holds a parenthesis. */
static bool command_is_stopped(void)
{
	static const char name[] = "stat";
	char text[sizeof(cb_shared->path) + sizeof(name)];
	size_t length = 0;
	for (int slashes = 0; slashes < 3 && length < sizeof(cb_shared->path); length++)
		slashes += (text[length] = cb_shared->path[length]) == '/';
	memcpy(text + length, name, sizeof(name));
	long fd = CB_SYSCALL(openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	long size = CB_SYSCALL(read, fd, text, sizeof(text));
	CB_SYSCALL(close, fd);
	for (long i = size - 3; i >= 0; i--)
		if (text[i] == ')')
			return text[i + 2] == 'T' || text[i + 2] == 't';
	return false;
}

/* A busy command will answer, but a stopped one may be waiting for this very process to end. */
static bool await_command(struct cb_process_chunk *chunk)
{
	while (!cb_shared_wait_for(&chunk->state, CB_EXITING, CB_NAPS_A_SECOND)) {
		if (!cb_command_is_alive())
			return false;
		if (command_is_stopped() &&
		    atomic_compare_exchange_strong(&chunk->state, &(uint32_t){ CB_EXITING },
						   CB_DISMISSED)) {
			chunk->scan.result = CB_SCAN_UNANSWERED;
			return false;
		}
	}
	return true;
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
	return await_command(chunk);
}
