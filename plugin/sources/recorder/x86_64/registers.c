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
#define GET_RSEQ_CONFIGURATION 0x420f

static bool is_in_call(const struct user_regs_struct *registers)
{
	return (long)registers->orig_rax >= 0;
}

/* The kernel aborts a restartable sequence only if it finds the thread there as it resumes. */
static void leave_rseq(pid_t tid, struct user_regs_struct *registers)
{
	uint64_t area[3] = { 0 }, section = 0, words[4] = { 0 }; /* flags, start, length, abort */
	if (CB_SYSCALL(ptrace, GET_RSEQ_CONFIGURATION, tid, sizeof(area), area) > 0 && area[0])
		CB_SYSCALL(ptrace, PTRACE_PEEKDATA, tid, area[0] + sizeof(*area), &section);
	for (size_t i = 1; section && i < 4; i++)
		CB_SYSCALL(ptrace, PTRACE_PEEKDATA, tid, section + i * sizeof(*words), &words[i]);
	if (registers->rip - words[1] < words[2])
		registers->rip = words[3];
}

bool cb_registers_read(pid_t tid, struct cb_held_thread *thread)
{
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers))
		return false;
	/* close() has had its effect even so. */
	if (is_in_call(&registers) && (long)registers.rax == -EINTR &&
	    registers.orig_rax != SYS_close)
		registers.rax = (uint64_t)-RESTART_WITHOUT_HANDLER;
	leave_rseq(tid, &registers);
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

#else
/* The portable recorder offers no scan. */
bool cb_registers_read(pid_t tid, struct cb_held_thread *thread)
{
	(void)tid, (void)thread;
	return false;
}

bool cb_registers_divert(pid_t tid, const struct cb_held_thread *thread,
			 const struct cb_scan_control *control, uint64_t *mask)
{
	(void)tid, (void)thread, (void)control, (void)mask;
	return false;
}

void cb_registers_restore(pid_t tid, const struct cb_held_thread *thread, uint64_t mask)
{
	(void)tid, (void)thread, (void)mask;
}
#endif
