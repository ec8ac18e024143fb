#include "recorder/children.h"

#include <linux/sched.h>
#include <sys/wait.h>

#include "recorder/modules.h"

/* A child of vfork() or clone() runs this near to the stack that it was given. */
#define STACK_REACH (UINT64_C(1) << 20)

/* The pid of this process, if it is the child of a fork. */
static _Atomic long forked;

/* What a thread's last vfork() or clone() has left, for the child to know itself by. */
static _Thread_local struct {
	long parent;
	uintptr_t stack;
} lent __attribute__((tls_model("initial-exec")));

static void count(int change)
{
	cb_shared->reaping.children[cb_modules_program() % CB_PROGRAM_SLOTS] += change;
}

/* fork() calls _Fork(), and both have the hook. */
CB_COLD void cb_children_forked(void)
{
	long pid = CB_SYSCALL(getpid);
	lent.stack = 0;
	count(atomic_exchange(&forked, pid) != pid);
}

CB_COLD void cb_children_expect(uintptr_t stack)
{
	lent.parent = CB_SYSCALL(getpid);
	lent.stack = stack;
	count(1);
}

CB_COLD void cb_children_count_self(int change)
{
	if (!forked && !lent.stack)
		return;
	long pid = CB_SYSCALL(getpid);
	uintptr_t distance = lent.stack - (uintptr_t)__builtin_frame_address(0);
	if (pid == forked || (pid != lent.parent && distance + STACK_REACH < 2 * STACK_REACH))
		count(change);
}

/* A parent in another PID namespace knows the process by another pid. */
CB_COLD void cb_announce_exit(void)
{
	long pid = CB_SYSCALL(getppid) > 0 ? CB_SYSCALL(getpid) : 0;
	cb_exit_announce(&cb_shared->reaping, pid > 0 ? (uint32_t)pid : 0);
}

/* With CLONE_VFORK it is posix_spawn's, which executes a program or calls _exit(). */
void cb_announce_clone(uintptr_t stack, uintptr_t flags)
{
	if (!(flags & CLONE_THREAD))
		cb_children_expect(stack);
	if (!(flags & (CLONE_THREAD | CLONE_VFORK)))
		cb_exit_announce(&cb_shared->reaping, 0);
}

/* A debugger waits with __WALL, and so also for threads and for others' children. */
bool cb_wait_begin(struct cb_call *call, long number, uintptr_t *arguments)
{
	uintptr_t *result = &arguments[number == SYS_wait4 ? 1 : 2];
	if (number == SYS_wait4 && !*result)
		*result = (uintptr_t)&call->wait_status;
	call->operand = *result;
	return *result && !(arguments[number == SYS_wait4 ? 2 : 3] & (WNOWAIT | __WALL | __WCLONE));
}

void cb_wait_end(const struct cb_call *call, long number)
{
	const siginfo_t *info = cb_pointer(call->operand);
	const int *status = cb_pointer(call->operand), result = (int)call->result;
	if (number == SYS_wait4 && result > 0 && WIFEXITED(*status))
		cb_exit_reaped(&cb_shared->reaping, (uint32_t)result, WEXITSTATUS(*status),
			       cb_modules_program());
	else if (number == SYS_waitid && !result && info->si_pid && info->si_code == CLD_EXITED)
		cb_exit_reaped(&cb_shared->reaping, (uint32_t)info->si_pid, info->si_status,
			       cb_modules_program());
}
