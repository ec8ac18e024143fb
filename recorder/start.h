/* Joins a run. Outside one, the recorder does nothing. */
#ifndef CALLBLAME_RECORDER_START_H
#define CALLBLAME_RECORDER_START_H

#include <stdint.h>

/* The environment that the kernel gave the program, once it has joined. */
extern char **cb_first_environment;

/* What glibc mangles pointers with. */
extern uintptr_t cb_pointer_guard;

#endif
