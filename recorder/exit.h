/* What the recorder does as a process ends. */
#ifndef CALLBLAME_RECORDER_EXIT_H
#define CALLBLAME_RECORDER_EXIT_H

#include "recorder/call.h"

/* Comes just before exit_group, and waits until the command has looked at the process. Of the
 * threads that exit, one gets true and must call cb_scan(). The others wait for that. */
bool cb_exit(void);

#endif
