/* Takes a call from the handler to the code for its hook, on a stack that has room for that. */
#include <sys/mman.h>

#include "recorder/handler.h"
#include "recorder/services.h"
#include "recorder/thread.h"

#define SPARE_STACK_SIZE (64 << 10)

_Static_assert(offsetof(struct cb_call, bp) == CB_FRAME_BP &&
		       offsetof(struct cb_call, hook) == CB_FRAME_RELEASED &&
		       offsetof(struct cb_call, stub) == CB_HANDLER_FRAME,
	       "handler.S knows this layout");
_Static_assert(CB_HANDLER_FRAME % 16 == 0 && CB_FRAME_RELEASED % 16 == 0,
	       "a function must find the stack aligned as it was");

const void *cb_next_instrumenter;

static const struct cb_hook *hook_of(const struct cb_call *call)
{
	static const struct cb_hook instrumenter = { .service = CB_SERVICE_INSTRUMENTED };
	return CB_UNLIKELY(call->stub == cb_instrumenter_stub)
		       ? &instrumenter
		       : (const struct cb_hook *)(call->stub - CB_STUB_CALL_END) - 1;
}

static CB_APART int begin(struct cb_call *call)
{
	const struct cb_hook *hook = hook_of(call);
	if (CB_UNLIKELY(hook->service))
		return cb_service_begin(call, hook);
	if (!cb_call_begin(call, hook))
		return CB_RUN_FUNCTION;
	return CB_UNLIKELY(hook->heap) ? CB_COPY_RUN_AND_END : CB_RUN_AND_END;
}

/* The top of a fiber's stack may be nearer than the copy's size. */
__attribute__((used)) void cb_copy_arguments(uintptr_t *copy)
{
	const size_t count = CB_COPY_SIZE / sizeof(*copy), page = 4096;
	const uintptr_t *words = ((const struct cb_call *)(copy + count))->stack_arguments;
	for (size_t i = 0; i < count; i++) {
		if ((uintptr_t)&words[i] % page == 0 && !cb_is_readable((uintptr_t)&words[i]))
			break;
		copy[i] = words[i];
	}
}

static CB_APART int end(struct cb_call *call)
{
	if (CB_LIKELY(call->thread))
		cb_call_end(call);
	else
		cb_service_end(call);
	return 0;
}

/* While SP is off the alternate stack, a second signal would start at its top and overwrite the
 * first one's frames. So signals are blocked, except for an exec, which would inherit the mask. */
static CB_COLD int on_spare_stack(struct cb_call *call, cb_hook_step *step)
{
	uint64_t mask = cb_signals_block();
	if (step == begin && cb_service_executes(call, hook_of(call)))
		cb_signals_restore(mask);
	char *stack = cb_mapped(CB_SYSCALL(mmap, NULL, SPARE_STACK_SIZE, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	int next = stack ? cb_call_on_stack(call, step, stack + SPARE_STACK_SIZE) : step(call);
	if (stack)
		CB_SYSCALL(munmap, stack, SPARE_STACK_SIZE);
	cb_signals_restore(mask);
	return next;
}

/* A program sizes its alternate stack for its own handlers. */
static bool is_on_signal_stack(const struct cb_call *call)
{
	return CB_UNLIKELY((uintptr_t)call - cb_local.signal_stack < cb_local.signal_stack_size);
}

int cb_dispatch(struct cb_call *call)
{
	return is_on_signal_stack(call) ? on_spare_stack(call, begin) : begin(call);
}

int cb_dispatch_end(struct cb_call *call)
{
	return is_on_signal_stack(call) ? on_spare_stack(call, end) : end(call);
}
