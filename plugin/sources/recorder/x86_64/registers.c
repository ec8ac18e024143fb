#include "sources/recorder/registers.h"

#ifdef __x86_64__
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "sources/recorder/system.h"

#define RED_ZONE 128
#define SYSCALL_LENGTH 2
/* The kernel's own results for a call that it will restart. */
#define RESTART_FIRST 512
#define RESTART_WITHOUT_HANDLER 514
#define RESTART_BLOCK 516

static bool is_in_call(const struct user_regs_struct *registers)
{
	return (long)registers->orig_rax >= 0;
}

void cb_registers_note_call(pid_t tid, struct cb_blocked_call *ret)
{
	(void)tid, (void)ret;
}

bool cb_registers_read(pid_t tid, const struct cb_blocked_call *call, struct cb_held_thread *thread)
{
	(void)call;
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers))
		return false;
	/* close() has had its effect even so. */
	if (is_in_call(&registers) && (long)registers.rax == -EINTR &&
	    registers.orig_rax != SYS_close)
		registers.rax = (uint64_t)-RESTART_WITHOUT_HANDLER;
	registers.rip = cb_leave_rseq(tid, registers.rip);
	*thread = (struct cb_held_thread){
		registers.rsp - RED_ZONE, registers.fs_base, false, { 0 }
	};
	memcpy(thread->registers, &registers, sizeof(registers));
	/* No vector register lives across a call, so there they hold only stale pointers. */
	struct iovec vectors = { thread->registers + CB_GENERAL_WORDS,
				 (CB_REGISTER_WORDS - CB_GENERAL_WORDS) * sizeof(uintptr_t) };
	if (!is_in_call(&registers) &&
	    CB_SYSCALL(ptrace, PTRACE_GETREGSET, tid, NT_X86_XSTATE, &vectors))
		return false;
	return !ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

/* The registers with which the thread can go on without the kernel's help. */
static struct user_regs_struct way_back(struct user_regs_struct registers, uint64_t mask)
{
	uint64_t error = -registers.rax;
	if (is_in_call(&registers) && error >= RESTART_FIRST && error <= RESTART_BLOCK) {
		registers.rax = error == RESTART_BLOCK ? SYS_restart_syscall : registers.orig_rax;
		registers.rip -= SYSCALL_LENGTH;
	}
	registers.orig_rax = mask;
	return registers;
}

bool cb_registers_divert(pid_t tid, const struct cb_held_thread *thread,
			 const struct cb_scan_control *control, uint64_t *mask)
{
	struct user_regs_struct registers;
	memcpy(&registers, thread->registers, sizeof(registers));
	if (CB_SYSCALL(ptrace, PTRACE_GETSIGMASK, tid, sizeof(*mask), mask))
		return false;
	struct user_regs_struct back = way_back(registers, *mask);
	registers.rip = control->entry;
	registers.rsp = control->stack - sizeof(back);
	registers.orig_rax = UINT64_MAX;
	struct iovec from = { &back, sizeof(back) },
		     to = { cb_pointer(registers.rsp), sizeof(back) };
	return process_vm_writev(tid, &from, 1, &to, 1, 0) == sizeof(back) &&
	       !ptrace(PTRACE_SETREGS, tid, NULL, &registers) &&
	       !CB_SYSCALL(ptrace, PTRACE_SETSIGMASK, tid, sizeof(*mask),
			   &(uint64_t){ UINT64_MAX });
}

void cb_registers_restore(pid_t tid, const struct cb_held_thread *thread, uint64_t mask)
{
	ptrace(PTRACE_SETREGS, tid, NULL, thread->registers);
	CB_SYSCALL(ptrace, PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
}
#endif
