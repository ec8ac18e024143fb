/* Where every stub leads. See CB_STUB_SIZE. */
#ifndef CALLBLAME_RECORDER_HANDLER_H
#define CALLBLAME_RECORDER_HANDLER_H

/* What cb_dispatch() tells the handler to do next. */
#define CB_RUN_FUNCTION 0
#define CB_RUN_AND_END 1
#define CB_HAS_RUN 2
/* As CB_RUN_AND_END, for a function that may have arguments on the stack. */
#define CB_COPY_RUN_AND_END 3

/* The handler's frame is a cb_call up to its `stub`, and has CB_HANDLER_FRAME bytes. The first
 * CB_FRAME_RELEASED are given up while the function runs. Or else it gets CB_COPY_SIZE bytes of its
 * arguments, which with the frame keep the stack aligned to 64. */
#include "recorder/machine.h"

#ifndef __ASSEMBLER__
#include "recorder/call.h"

#pragma GCC visibility push(hidden)
/* Code. A function that the handler runs returns to cb_handler_return. */
extern const char cb_handler[], cb_handler_return[], cb_handler_limit[];

/* The bytes before each return address in the handler that make its call into C. */
#define CB_HANDLER_CALL_SIZE 8

/* The call that a function belongs to, if it returns to cb_handler_return with this SP. */
static inline const struct cb_call *cb_waiting_call(uintptr_t sp)
{
	return cb_pointer(sp - CB_FRAME_RELEASED);
}

/* A function that runs on a copy of its arguments returns here, with SP at the copy. */
extern const char cb_handler_copy_return[];

/* Calls a sampled allocator for its stub, so that it has a frame even after a tail call. The
 * allocator returns to cb_keeper_return, with SP at a word that holds the address of its moved
 * instructions. Its hook's key lies just before those. */
extern const char cb_keeper[], cb_keeper_return[];

/* Fills the copy, which lies just beneath its call. */
void cb_copy_arguments(uintptr_t *copy);

typedef int cb_hook_step(struct cb_call *call);

/* Calls `step` with SP at `top`. */
int cb_call_on_stack(struct cb_call *call, cb_hook_step *step, void *top);

/* The stub in the exported __cyg_profile_func_enter, and where that goes on to, or NULL. */
extern const uint8_t cb_instrumenter_stub[];
extern const void *cb_next_instrumenter;

cb_hook_step cb_dispatch, cb_dispatch_end;
#pragma GCC visibility pop
#endif

#endif
