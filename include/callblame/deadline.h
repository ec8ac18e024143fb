/* Runs library code that might never return. */
#ifndef CALLBLAME_DEADLINE_H
#define CALLBLAME_DEADLINE_H

#include "callblame/util.h"

/* Calls `work`, and jumps out of it once it has used this much processor time, which is under a
 * second. It must only compute: no locks, no allocations. False if it was abandoned.
 * Where the system grants no timer, the work has no deadline. */
bool cb_with_deadline(long nanoseconds, void (*work)(void *context), void *context);

#endif
