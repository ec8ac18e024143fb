#include "recorder/scan_entry.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <ucontext.h>

#include "recorder/exit.h"
#include "recorder/handler.h"
#include "recorder/lost/machine.h"
#include "recorder/lost/scan.h"
#include "recorder/modules.h"
#include "recorder/sandbox.h"

/* Room for the scan, and for a signal's frame with AMX or SVE registers. */
#define STACK_SIZE (40 << 10)
#define RESTORER_FLAG 0x04000000
#define FAULTS (UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1))

#pragma GCC visibility push(hidden)
extern const char cb_probe_failed[], cb_scan_entry[], cb_signal_return[];
void cb_scan_diverted(uint64_t mask);
#pragma GCC visibility pop

/* The recorder's own data is no root. */
static _Alignas(16) char stack[STACK_SIZE];

/* The frames below exit() hold only stale words by the time that it calls _exit(). */
static struct {
	_Atomic(const struct cb_local *) thread;
	const struct cb_call *call;
	uintptr_t registers[CB_PRESERVED_WORDS];
} exiting;

/* As the kernel has it. */
struct action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	const void *restorer;
	uint64_t mask;
};

static const int faults[] = { SIGSEGV, SIGBUS };
static struct action old_actions[2];
static uint64_t old_mask;

/* Any other fault happens again, and goes to the program's own action. */
static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	__auto_type ip = &((ucontext_t *)context)->uc_mcontext.CB_CONTEXT_IP;
	if ((uintptr_t)*ip == (uintptr_t)cb_probe)
		*ip = (intptr_t)cb_probe_failed;
	else
		cb_probes_end();
}

long cb_probes_begin(void)
{
	const struct action action = { on_fault, SA_SIGINFO | RESTORER_FLAG, cb_signal_return, 0 };
	if (!cb_sandbox_allows(SYS_rt_sigreturn, (const long[6]){ 0 }) ||
	    !cb_sandbox_allows(SYS_rt_sigprocmask, (const long[6]){ SIG_UNBLOCK }))
		return -CB_FORBIDDEN;
	long result = 0;
	for (unsigned i = 0; i < 2 && !result; i++)
		result = CB_SYSCALL(rt_sigaction, faults[i], &action, &old_actions[i],
				    sizeof(uint64_t));
	return result ? result
		      : CB_SYSCALL(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){ FAULTS }, &old_mask,
				   sizeof(uint64_t));
}

void cb_probes_end(void)
{
	if (old_mask & FAULTS)
		cb_signals_restore(old_mask);
	for (unsigned i = 0; i < 2; i++)
		CB_SYSCALL(rt_sigaction, faults[i], &old_actions[i], NULL, sizeof(uint64_t));
}

static const void *preserved_of(const struct cb_call *call)
{
	return (const char *)call + CB_FRAME_PRESERVED;
}

void cb_scan_note_exit(const struct cb_call *call)
{
	if (!cb_own_process() ||
	    !atomic_compare_exchange_strong(&exiting.thread, &(const struct cb_local *){ NULL },
					    &cb_local))
		return;
	exiting.call = call;
	memcpy(exiting.registers, preserved_of(call), sizeof(exiting.registers));
}

/* Only a stack above the present frame, and below the top of the thread's, lies within that. */
void cb_scan_note_context(const struct cb_call *call)
{
	const stack_t *lent = &((const ucontext_t *)cb_pointer(call->arguments[0]))->uc_stack;
	uintptr_t start = (uintptr_t)lent->ss_sp, tp = cb_thread_pointer();
	struct cb_addresses *all = &cb_local.lent_stacks;
	if (start > (uintptr_t)call && (start < tp || tp < (uintptr_t)call))
		*all = (struct cb_addresses){ all->end ? MIN(all->start, start) : start,
					      MAX(all->end, start + lent->ss_size) };
}

static int scan_as_own(struct cb_call *call)
{
	const struct cb_loaded *caller = cb_modules_find(call->return_address);
	bool from_exit = exiting.thread == &cb_local && exiting.call > call && caller &&
			 caller->file == cb_key_file(call->hook->key);
	struct cb_held_thread own = {
		.sp = (uintptr_t)(from_exit ? exiting.call : call)->stack_arguments,
		.tp = cb_thread_pointer(),
		.is_main = CB_SYSCALL(gettid) == CB_SYSCALL(getpid),
	};
	memcpy(own.registers, from_exit ? exiting.registers : preserved_of(call),
	       sizeof(exiting.registers));
	cb_scan(cb_own_process(), call, &own);
	return 0;
}

void cb_scan_at_exit(struct cb_call *call)
{
	if (cb_exit())
		cb_call_on_stack(call, scan_as_own, stack + STACK_SIZE);
}

const struct cb_scan_control cb_scan_offer = { .entry = (uintptr_t)cb_scan_entry,
					       .stack = (uintptr_t)(stack + STACK_SIZE) };

/* The command puts the thread back itself, so that the kernel can restart its system call or
 * deliver a signal. This returns only if the command has died, with the mask to restore. */
__attribute__((used)) void cb_scan_diverted(uint64_t mask)
{
	struct cb_process *process = cb_own_process();
	if (process)
		cb_scan(process, &(const struct cb_call){ 0 }, NULL);
	/* A timed wait would overwrite the kernel's record of a sleep that is to be restarted. */
	while (cb_command_is_alive())
		CB_SYSCALL(sched_yield);
	cb_signals_restore(mask);
}
