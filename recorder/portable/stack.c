/* Unwinds with libgcc, of which the library has a private copy. */
#include <unwind.h>

#include "recorder/modules.h"
#include "recorder/thread.h"

struct libgcc_walk {
	struct cb_stack *stack;
	uintptr_t forwarder; /* the function that each allocator's call goes through */
	unsigned calls;
	size_t after_signal; /* the steps up to the last signal frame, or 0 */
	bool given_up;	     /* for lack of room, or because another allocator has made this call */
	bool complete;
};

bool cb_stack_start(struct cb_stack *stack, struct cb_record *root)
{
	(void)stack, (void)root;
	return true;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct libgcc_walk *walk = argument;
	struct cb_stack *stack = walk->stack;
	int interrupted;
	uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
	const struct cb_loaded *module = cb_modules_find(address - !interrupted);
	/* The outermost frame leads to address 0. The loader's entry point may have no tables. */
	walk->complete = !address || (module && module->is_loader);
	if (interrupted)
		walk->after_signal = stack->steps.count;
	if (!address)
		return _URC_NO_REASON;
	if (module && module->is_recorder) {
		walk->calls += _Unwind_GetRegionStart(context) == walk->forwarder;
		walk->given_up = walk->calls > 1 && !walk->after_signal;
		stack->steps.count = walk->after_signal;
	} else if (!(walk->given_up = !CB_POOL_RESERVE(stack->pool, &stack->steps, 1))) {
		stack->steps.items[stack->steps.count++].key =
			cb_loaded_key(module, interrupted ? CB_KEY_EXACT : CB_KEY_RETURN, address);
	}
	return walk->given_up ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

struct cb_record *cb_stack_find(struct cb_thread *thread, const struct cb_call *call,
				const struct cb_call **outer)
{
	(void)outer;
	struct libgcc_walk walk = { &thread->stack, .forwarder = call->function };
	walk.stack->steps.count = 0;
	_Unwind_Backtrace(add_frame, &walk);
	if (walk.given_up)
		return NULL;
	struct cb_record *node = thread->tree.root;
	if (!walk.complete)
		node = cb_child(&thread->tree, node, cb_key(CB_KEY_GAP, 0));
	return cb_stack_descend(&thread->tree, node, walk.stack->steps.items,
				walk.stack->steps.count, call->hook->key);
}
