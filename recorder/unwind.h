/* Unwinds any stack, in full: through signals, fibers and code with no unwind tables. */
#ifndef CALLBLAME_RECORDER_UNWIND_H
#define CALLBLAME_RECORDER_UNWIND_H

#include "recorder/thread.h"

#define CB_SMALLEST_PAGE ((uintptr_t)4096)

/* Sets the bounds of the calling thread's own stack. */
void cb_bounds_start(struct cb_stack *stack);

/* Lowers `low` to an address, if that lies on the thread's own stack. */
bool cb_bounds_reach(struct cb_stack *stack, uintptr_t sp);

/* Fills the stack's steps, with keys alone, up to the outermost frame or to *outer. False if there
 * is no room. */
bool cb_unwind_fully(struct cb_thread *thread, const struct cb_call *call,
		     const struct cb_call **outer);

/* Counts the hooks beneath a call that a signal has interrupted. With `restart`, each starts again
 * when its handler returns: in the child of a fork, the memory that it was using is gone. */
unsigned cb_unwind_interrupted_hooks(const struct cb_call *call, bool restart);

#endif
