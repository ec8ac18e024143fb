/* The recorder's part of callblame/reaping.h. */
#ifndef CALLBLAME_RECORDER_CHILDREN_H
#define CALLBLAME_RECORDER_CHILDREN_H

#include "recorder/call.h"

/* Each counts a child: the first in the child of a fork, and the second before a vfork. */
void cb_children_forked(void);
void cb_children_expect(uintptr_t stack);

/* If the caller is such a child: -1 before it exits or executes, and 1 if the exec has failed. */
void cb_children_count_self(int change);

/* For the calling process. */
void cb_announce_exit(void);

/* For the child that libc's clone() makes with these flags, which exits without _exit(). */
void cb_announce_clone(uintptr_t stack, uintptr_t flags);

/* For wait4 or waitid. It may change the arguments, and returns whether cb_wait_end() must follow
 * with the call's `operand` as it was left. */
bool cb_wait_begin(struct cb_call *call, long number, uintptr_t *arguments);
void cb_wait_end(const struct cb_call *call, long number);

#endif
