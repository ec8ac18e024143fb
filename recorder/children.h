/* The recorder's part of callblame/reaping.h. */
#ifndef CALLBLAME_RECORDER_CHILDREN_H
#define CALLBLAME_RECORDER_CHILDREN_H

#include "recorder/call.h"

/* For the calling process. */
void cb_announce_exit(void);

/* For the child that libc's clone() makes, which exits without _exit(). */
void cb_announce_clone(const struct cb_call *call);

/* For wait4 or waitid. It may change the arguments, and returns whether cb_wait_end() must follow
 * with the call's `operand` as it was left. */
bool cb_wait_begin(struct cb_call *call, long number, uintptr_t *arguments);
void cb_wait_end(const struct cb_call *call, long number);

#endif
