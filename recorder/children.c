#include "recorder/children.h"

#include <linux/sched.h>
#include <sys/wait.h>

#include "recorder/modules.h"

/* A parent in another PID namespace knows the process by another pid. */
CB_COLD void cb_announce_exit(void)
{
	long pid = CB_SYSCALL(getppid) > 0 ? CB_SYSCALL(getpid) : 0;
	cb_exit_announce(&cb_shared->reaping, pid > 0 ? (uint32_t)pid : 0);
}

/* libc itself clones only threads and posix_spawn's children, which execute or call _exit(). */
void cb_announce_clone(const struct cb_call *call)
{
	const struct cb_loaded *caller = cb_modules_find(call->return_address);
	if (!(call->arguments[2] & CLONE_THREAD) &&
	    !(caller && caller->file == cb_key_file(call->hook->key)))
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
