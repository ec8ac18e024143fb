/* Gets the recorder into a program that is about to be executed. The command does this for the
 * first program and the recorder for all later ones, so it calls nothing and allocates nothing. */
#ifndef CALLBLAME_RECORDER_LAUNCH_H
#define CALLBLAME_RECORDER_LAUNCH_H

#include <stddef.h>

#include "callblame/recorder.h"

/* "ID:PATH:FILTERS": the exec, in hex; the shared memory; and any seccomp filters in force. */
#define CB_RECORDER_VARIABLE "CB_RECORDER="
#define CB_PRELOAD_VARIABLE "LD_PRELOAD="

/* Looks at a file, or at a script's interpreter. `folder` is as for openat(). */
enum cb_skip_reason cb_launch_skip_reason(int folder, const char *path);

/* The value of the last variable that starts with `name`, or NULL. `environment` may be NULL. */
const char *cb_launch_variable(char *const *environment, const char *name);

/* Stands for every exec of one path with one skip reason. It is never 0. */
uint64_t cb_exec_id(const char *path, enum cb_skip_reason skip_reason);

/* What goes into a new program's environment. */
struct cb_launch {
	const struct cb_shared *shared;
	char *const *environment; /* its own */
	uint64_t exec;
	const char *filters;
};

/* The bytes that cb_launch_environment() needs. */
size_t cb_launch_room(const struct cb_launch *launch);

/* Builds, in `room`, the environment with the recorder's two variables at its end. The loader
 * obeys the last LD_PRELOAD, so the program's own stays as it is. */
char **cb_launch_environment(const struct cb_launch *launch, void *room);

#endif
