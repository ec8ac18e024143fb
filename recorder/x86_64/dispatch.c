/* Does what a hook asks for. */
#include <fcntl.h>

#include "recorder/exec.h"
#include "recorder/modules.h"
#include "recorder/start.h"
#include "recorder/x86_64/handler.h"

_Static_assert(offsetof(struct cb_call, bx) == 72 && offsetof(struct cb_call, function) == 120 &&
		       offsetof(struct cb_call, stub) == CB_FRAME_SIZE,
	       "handler.S knows this layout");
_Static_assert(CB_FRAME_SIZE % 16 == 0, "a function must find the stack aligned as it was");

const void *cb_next_instrumenter;

/* An exec function, and which of its arguments is the environment. */
struct exec_call {
	const struct cb_call *call;
	unsigned environment;
};

static long execute(void *context, char *const *environment)
{
	typedef long function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
	const struct exec_call *exec = context;
	uintptr_t with[CB_REGISTER_ARGUMENTS];
	for (unsigned i = 0; i < CB_REGISTER_ARGUMENTS; i++)
		with[i] =
			i == exec->environment ? (uintptr_t)environment : exec->call->arguments[i];
	function *displaced = (function *)(exec->call->stub + CB_STUB_SIZE - CB_STUB_CALL_END);
	return displaced(with[0], with[1], with[2], with[3], with[4], with[5]);
}

static int run_exec(struct cb_call *call, enum cb_service service, unsigned first)
{
	const uintptr_t *arguments = call->arguments + first;
	int folder = service == CB_SERVICE_EXECVE ? AT_FDCWD : (int)arguments[0];
	const char *path = service == CB_SERVICE_FEXECVE
				   ? ""
				   : cb_pointer(arguments[service == CB_SERVICE_EXECVEAT]);
	struct exec_call exec = { call, first + 2 + (service == CB_SERVICE_EXECVEAT) };
	call->result = (uintptr_t)cb_exec(
		folder, path, cb_pointer(call->arguments[exec.environment]), execute, &exec);
	return CB_HAS_RUN;
}

static void count_instrumented(struct cb_call *call)
{
	const struct cb_loaded *module = cb_modules_find(call->arguments[0]);
	uint64_t key = cb_loaded_key(module, CB_KEY_INLINED, call->arguments[0]);
	for (size_t low = 0, high = module ? module->inlined_count : 0; low < high;) {
		const struct cb_hook *hook = &module->inlined[low + (high - low) / 2];
		if (hook->key == key) {
			cb_call_begin(call, hook);
			return;
		}
		if (hook->key < key)
			low = (size_t)(hook - module->inlined) + 1;
		else
			high = (size_t)(hook - module->inlined);
	}
}

static CB_APART int dispatch_rare(struct cb_call *call, const struct cb_hook *hook)
{
	if (hook->counted)
		cb_call_begin(call, hook);
	switch (hook->service) {
	case CB_SERVICE_INSTRUMENTED:
		count_instrumented(call);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_LOADER:
		cb_modules_update();
		return CB_RUN_FUNCTION;
	case CB_SERVICE_START:
		cb_exec_hide_variables(cb_first_environment);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_SYSCALL:
		if (call->arguments[0] == SYS_execve)
			return run_exec(call, CB_SERVICE_EXECVE, 1);
		return call->arguments[0] == SYS_execveat ? run_exec(call, CB_SERVICE_EXECVEAT, 1)
							  : CB_RUN_FUNCTION;
	case CB_SERVICE_EXECVE:
	case CB_SERVICE_EXECVEAT:
	case CB_SERVICE_FEXECVE:
		return run_exec(call, hook->service, 0);
	default:
		return CB_RUN_FUNCTION;
	}
}

int cb_dispatch(struct cb_call *call)
{
	static const struct cb_hook instrumenter = { .service = CB_SERVICE_INSTRUMENTED };
	const struct cb_hook *hook = (const struct cb_hook *)(call->stub - CB_STUB_CALL_END) - 1;
	if (CB_UNLIKELY(call->stub == cb_instrumenter_stub))
		hook = &instrumenter;
	if (CB_UNLIKELY(hook->service))
		return dispatch_rare(call, hook);
	return cb_call_begin(call, hook) ? CB_RUN_AND_END : CB_RUN_FUNCTION;
}
