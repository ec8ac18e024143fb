/* What the recorder does as a process ends. */
#ifndef CALLBLAME_RECORDER_EXIT_H
#define CALLBLAME_RECORDER_EXIT_H

#include "recorder/call.h"

/* Comes just before exit_group, and waits until the command has looked at the process. */
void cb_exit(const struct cb_call *call);

#endif
