/* Adds the recorder's variables to the environment of each exec, and hides them from the program.
 */
#ifndef CALLBLAME_RECORDER_EXEC_H
#define CALLBLAME_RECORDER_EXEC_H

#include "recorder/shared.h"

/* Makes the real call, with this environment. It returns 0 only if it has started a program. */
typedef long cb_executor(void *context, char *const *environment);

/* The first four are as for execveat(). It returns what `execute` does. */
long cb_exec(int folder, const char *path, char *const *words, char *const *environment,
	     cb_executor *execute, void *context);

/* Takes the recorder's variables out of `environ`. `first` is the array that the kernel made. */
void cb_exec_hide_variables(char **first);

#endif
