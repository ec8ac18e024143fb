/* Child processes. No shell is ever involved. */
#ifndef CALLBLAME_PROCESS_H
#define CALLBLAME_PROCESS_H

#include <signal.h>
#include <sys/types.h>

#include "callblame/util.h"

/* For a child's descriptor: our own of the same number. */
#define CB_INHERIT 0

/* Zero is no process. */
struct cb_child {
	pid_t pid;
	const char *name; /* argv[0], borrowed */
};

/* Starts argv[0], looked up on PATH, with no input and its output in a pipe, which the caller
 * closes. If the program is missing, the error's os_code is ENOENT and it says what to install. */
struct cb_error *cb_child_pipe(struct cb_child *process, const char *const *argv, int *ret);

/* Waits for the end, and sets *status as waitpid() does. */
struct cb_error *cb_child_wait(struct cb_child *process, int *status);

/* Waits for the end. Anything but exit status 0 is an error. */
struct cb_error *cb_child_finish(struct cb_child *process);

/* Kills a child that was not waited for. */
void cb_child_deinit(struct cb_child *process);

/* NULL for exit status 0, else "NAME exited with status 3" or "NAME was killed by signal...". */
struct cb_error *cb_child_failure(const char *name, int status);

/* Sets *ret to the new path of the file that running `name` would run, or fails as above. */
struct cb_error *cb_find_program(const char *name, char **ret);

#endif
