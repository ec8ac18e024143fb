#include "recorder/services.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "recorder/children.h"
#include "recorder/exec.h"
#include "recorder/group_kill.h"
#include "recorder/handler.h"
#include "recorder/mappings.h"
#include "recorder/modules.h"
#include "recorder/rule.h"
#include "recorder/sampling.h"
#include "recorder/sandbox.h"
#include "recorder/scan_entry.h"
#include "recorder/start.h"
#include "recorder/unwind.h"

/* The system call behind a hooked call to syscall() or to one of libc's wrappers. */
struct system_call {
	long number;
	const uintptr_t *arguments;
};

/* fexecve has no system call of its own. */
#define FEXECVE (-2)
#define NONE (-1)

static bool changes_mappings(long number)
{
	return number == SYS_mmap || number == SYS_mremap || number == SYS_munmap ||
	       number == SYS_brk;
}

static struct system_call system_call_of(const struct cb_call *call, enum cb_service service)
{
	switch (service) {
	case CB_SERVICE_SYSCALL:
		return (struct system_call){ (long)call->arguments[0], call->arguments + 1 };
	case CB_SERVICE_EXECVE:
		return (struct system_call){ SYS_execve, call->arguments };
	case CB_SERVICE_EXECVEAT:
		return (struct system_call){ SYS_execveat, call->arguments };
	case CB_SERVICE_FEXECVE:
		return (struct system_call){ FEXECVE, call->arguments };
	case CB_SERVICE_FORK:
		return (struct system_call){ SYS_fork, call->arguments };
	case CB_SERVICE_PRCTL:
		return (struct system_call){ SYS_prctl, call->arguments };
	case CB_SERVICE_END:
		return (struct system_call){ SYS_exit_group, call->arguments };
	case CB_SERVICE_SIGALTSTACK:
		return (struct system_call){ SYS_sigaltstack, call->arguments };
	case CB_SERVICE_MMAP:
		return (struct system_call){ SYS_mmap, call->arguments };
	case CB_SERVICE_MREMAP:
		return (struct system_call){ SYS_mremap, call->arguments };
	case CB_SERVICE_MUNMAP:
		return (struct system_call){ SYS_munmap, call->arguments };
	case CB_SERVICE_BRK:
		return (struct system_call){ SYS_brk, call->arguments };
	case CB_SERVICE_KILL:
		return (struct system_call){ SYS_kill, call->arguments };
	case CB_SERVICE_WAIT4:
		return (struct system_call){ SYS_wait4, call->arguments };
	case CB_SERVICE_WAITID:
		return (struct system_call){ SYS_waitid, call->arguments };
	default:
		return (struct system_call){ NONE, call->arguments };
	}
}

bool cb_service_executes(const struct cb_call *call, const struct cb_hook *hook)
{
	long number = system_call_of(call, hook->service).number;
	return number == SYS_execve || number == SYS_execveat || number == FEXECVE;
}

typedef long function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* The hooked function, without its hook. */
static function *displaced(const struct cb_call *call)
{
	return (function *)(call->stub + CB_STUB_SIZE - CB_STUB_CALL_END);
}

/* An exec function, and the argument that is its environment. */
struct exec_call {
	const struct cb_call *call;
	const uintptr_t *environment;
};

static long execute(void *context, char *const *environment)
{
	const struct exec_call *exec = context;
	const uintptr_t *arguments = exec->call->arguments;
	uintptr_t with[6];
	for (unsigned i = 0; i < sizeof(with) / sizeof(*with); i++)
		with[i] =
			arguments + i == exec->environment ? (uintptr_t)environment : arguments[i];
	return displaced(exec->call)(with[0], with[1], with[2], with[3], with[4], with[5], 0);
}

static int run_exec(struct cb_call *call, struct system_call system)
{
	bool at = system.number == SYS_execveat;
	int folder = system.number == SYS_execve ? AT_FDCWD : (int)system.arguments[0];
	const char *path = system.number == FEXECVE ? "" : cb_pointer(system.arguments[at]);
	struct exec_call exec = { call, system.arguments + 2 + at };
	call->result = (uintptr_t)cb_exec(folder, path, cb_pointer(exec.environment[-1]),
					  cb_pointer(*exec.environment), execute, &exec);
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

/* Asks for cb_service_end(), which finds the system call's number in `size`, and `operand`. */
static int await_end(struct cb_call *call, long number, uintptr_t operand)
{
	call->thread = NULL;
	call->size = (uint64_t)number;
	call->operand = operand;
	return CB_RUN_AND_END;
}

/* Sets up the thread's state first, since the seccomp filter may forbid mmap. */
static int enter_sandbox(struct cb_call *call, const struct sock_fprog *filter)
{
	struct cb_thread *thread = cb_thread_enter(call);
	if (thread) {
		cb_mapping_reserve(thread);
		cb_thread_leave(thread);
	}
	return await_end(call, SYS_seccomp, (uintptr_t)cb_sandbox_add(filter));
}

/* syscall() may take mmap's offset from the stack, where the handler's frame would be in its way.
 * So that is called from here. */
static int run_mapping(struct cb_call *call, long number)
{
	if (number != SYS_mmap || call->hook->service != CB_SERVICE_SYSCALL)
		return await_end(call, number, call->operand);
	const uintptr_t *with = call->arguments;
	call->thread = NULL;
	call->result = (uintptr_t)displaced(call)(with[0], with[1], with[2], with[3], with[4],
						  with[5], cb_argument(call, 7));
	cb_mapping_end(call, number);
	return CB_HAS_RUN;
}

/* Not inlined: CB_SERVICE_RAW_EXEC may come on a goroutine's stack, which has little room. */
static CB_APART int begin_system_call(struct cb_call *call, struct system_call system)
{
	const uintptr_t *with = system.arguments;
	bool sets_filter = system.number == SYS_prctl ? (int)with[1] == SECCOMP_MODE_FILTER
						      : (int)with[0] == SECCOMP_SET_MODE_FILTER;
	bool is_strict = system.number == SYS_prctl
				 ? (int)with[1] == SECCOMP_MODE_STRICT
				 : (int)with[0] == SECCOMP_SET_MODE_STRICT && !(int)with[1];
	if (changes_mappings(system.number) && cb_mapping_begin(call, system.number, with))
		return run_mapping(call, system.number);
	switch (system.number) {
	case SYS_execve:
	case SYS_execveat:
	case FEXECVE:
		return run_exec(call, system);
	case SYS_clone:
		if (with[0] & CLONE_VM || with[1])
			break;
		/* fall through */
	case SYS_fork:
		return await_end(call, SYS_fork, cb_unwind_interrupted_hooks(call, false));
	case SYS_exit:
		cb_announce_exit();
		break;
	case SYS_exit_group:
		cb_announce_exit();
		cb_scan_at_exit(call);
		break;
	case SYS_wait4:
	case SYS_waitid:
		if (cb_wait_begin(call, system.number, call->arguments + (with - call->arguments)))
			return await_end(call, system.number, call->operand);
		break;
	case SYS_kill:
		cb_before_kill((int32_t)with[0], (int)with[1]);
		break;
	case SYS_sigaltstack:
		return await_end(call, SYS_sigaltstack, with[0]);
	case SYS_prctl:
		if ((int)with[0] != PR_SET_SECCOMP)
			break;
		/* fall through */
	case SYS_seccomp:
		/* libseccomp asks what the kernel can do with a NULL filter. */
		if (is_strict || (sets_filter && with[2]))
			return enter_sandbox(call, is_strict ? NULL : cb_pointer(with[2]));
	}
	return CB_RUN_FUNCTION;
}

/* Signals are blocked, since a handler that jumps out would leave code half patched. */
static CB_APART void update_modules(void)
{
	uint64_t mask = cb_signals_block();
	cb_modules_update();
	cb_signals_restore(mask);
}

CB_APART int cb_service_begin(struct cb_call *call, const struct cb_hook *hook)
{
	if (hook->service == CB_SERVICE_SAMPLE)
		return cb_sample_begin(call, hook) ? CB_RUN_AND_END : CB_RUN_FUNCTION;
	if (hook->counted)
		cb_call_begin(call, hook);
	call->hook = hook;
	switch (hook->service) {
	case CB_SERVICE_INSTRUMENTED:
		count_instrumented(call);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_LOADER:
		update_modules();
		return CB_RUN_FUNCTION;
	case CB_SERVICE_EXIT:
		cb_scan_note_exit(call);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_MAKECONTEXT:
		cb_scan_note_context(call);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_START:
		cb_exec_hide_variables(cb_first_environment);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_CLONE:
		cb_announce_clone(call);
		return CB_RUN_FUNCTION;
	case CB_SERVICE_RAW_EXIT:
		cb_announce_exit();
		return CB_RUN_FUNCTION;
	case CB_SERVICE_RAW_EXEC:
		cb_shared->raw_exec_file = cb_modules_program();
		cb_shared->raw_execs++;
		return CB_RUN_FUNCTION;
	default:
		return begin_system_call(call, system_call_of(call, hook->service));
	}
}

CB_APART void cb_service_end(struct cb_call *call)
{
	int result = (int)call->result;
	const stack_t *stack = cb_pointer(call->operand);
	if (call->hook->service == CB_SERVICE_SAMPLE) {
		cb_sample_end(call);
	} else if (changes_mappings((long)call->size)) {
		cb_mapping_end(call, (long)call->size);
	} else if (call->size == SYS_wait4 || call->size == SYS_waitid) {
		cb_wait_end(call, (long)call->size);
	} else if (call->size == SYS_fork && !result) {
		cb_threads_forked();
		if (call->operand)
			cb_unwind_interrupted_hooks(call, true);
	} else if (call->size == SYS_sigaltstack && !result && stack) {
		cb_local.signal_stack = (uintptr_t)stack->ss_sp;
		cb_local.signal_stack_size = stack->ss_flags & SS_DISABLE ? 0 : stack->ss_size;
	} else if (call->size == SYS_seccomp && result < 0) {
		cb_sandbox_withdraw(cb_pointer(call->operand));
	}
}
