#include "sources/recorder/registers.h"

#ifdef __aarch64__
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "binary/arm64/encoding.h"
#include "sources/recorder/system.h"

#define VECTORS_SIZE ((CB_REGISTER_WORDS - CB_GENERAL_WORDS) * sizeof(uintptr_t))

/* The start of NT_ARM_SVE. */
struct sve_header {
	uint32_t size, most_size;
	uint16_t length, most_length, flags;
};

static bool transfer(int request, pid_t tid, int set, const void *registers, size_t size)
{
	struct iovec place = { (void *)registers, size };
	return !CB_SYSCALL(ptrace, request, tid, set, &place);
}

static bool is_system_call(pid_t tid, uint64_t address)
{
	uint64_t word;
	return !CB_SYSCALL(ptrace, PTRACE_PEEKTEXT, tid, address, &word) &&
	       (uint32_t)word == A64_SVC_0;
}

void cb_registers_note_call(pid_t tid, struct cb_blocked_call *ret)
{
	char path[32], line[256] = "", *at = line;
	uint64_t fields[9]; /* the number, six arguments, SP and PC */
	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	CB_AUTO_CLOSE FILE *file = fopen(path, "re");
	if (!file || !fgets(line, sizeof(line), file))
		return;
	for (size_t i = 0; i < CB_COUNT(fields); i++)
		fields[i] = strtoull(at, &at, 0);
	*ret = (struct cb_blocked_call){ fields[0], fields[1], fields[7], fields[8] };
}

/* The size of the SVE registers if the thread is using them, or 0. */
static size_t live_sve_size(pid_t tid)
{
	uint64_t room[2] = { 0 };
	struct sve_header header;
	transfer(PTRACE_GETREGSET, tid, NT_ARM_SVE, room, sizeof(room));
	memcpy(&header, room, sizeof(header));
	return header.flags & 1 ? header.size : 0;
}

/* Only v8 to v15 live across a call, so there the others hold only stale pointers. */
static bool read_vectors(pid_t tid, bool in_call, uintptr_t *to)
{
	struct user_fpsimd_struct simd;
	if (!in_call && live_sve_size(tid))
		return transfer(PTRACE_GETREGSET, tid, NT_ARM_SVE, to, VECTORS_SIZE);
	if (!transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, &simd, sizeof(simd)))
		return false;
	/* They go after an empty sve_header. */
	memcpy(to + 2, simd.vregs + (in_call ? 8 : 0), (in_call ? 8 : 32) * sizeof(*simd.vregs));
	return true;
}

/* The kernel has already moved PC back to any call that it will restart. */
bool cb_registers_read(pid_t tid, const struct cb_blocked_call *call, struct cb_held_thread *thread)
{
	struct user_regs_struct registers;
	*thread = (struct cb_held_thread){ 0 };
	if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers, sizeof(registers)) ||
	    !transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &thread->tp, sizeof(thread->tp)))
		return false;
	/* close() has had its effect even so. */
	if ((long)registers.regs[0] == -EINTR && registers.pc == call->ip &&
	    registers.sp == call->sp && registers.regs[A64_X8] == call->number &&
	    call->number != SYS_close) {
		registers.regs[0] = call->first_argument;
		registers.pc -= A64_SIZE;
	}
	registers.pc = cb_leave_rseq(tid, registers.pc);
	thread->sp = registers.sp;
	memcpy(thread->registers, &registers, sizeof(registers));
	return read_vectors(tid, is_system_call(tid, registers.pc),
			    thread->registers + CB_GENERAL_WORDS) &&
	       transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers, sizeof(registers));
}

static size_t saved_sve_size(const struct cb_held_thread *thread)
{
	struct sve_header header;
	memcpy(&header, thread->registers + CB_GENERAL_WORDS, sizeof(header));
	return header.size;
}

/* What rt_sigreturn takes, so that the thread can go on without the command's help. */
struct way_back {
	siginfo_t info;
	ucontext_t context;
};

static bool find_way_back(pid_t tid, const struct user_regs_struct *registers, uint64_t mask,
			  struct way_back *ret)
{
	struct user_fpsimd_struct simd;
	if (!transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, &simd, sizeof(simd)))
		return false;
	struct fpsimd_context record = { { FPSIMD_MAGIC, sizeof(record) },
					 simd.fpsr,
					 .fpcr = simd.fpcr };
	memcpy(record.vregs, simd.vregs, sizeof(record.vregs));
	/* With invalid flags, the alternate stack stays as it is. */
	*ret = (struct way_back){ .context.uc_stack.ss_flags = -1 };
	mcontext_t *saved = &ret->context.uc_mcontext;
	memcpy(&ret->context.uc_sigmask, &mask, sizeof(mask));
	memcpy(saved->regs, registers->regs, sizeof(saved->regs));
	memcpy(saved->__reserved, &record, sizeof(record));
	saved->sp = registers->sp;
	saved->pc = registers->pc;
	saved->pstate = registers->pstate;
	return true;
}

bool cb_registers_divert(pid_t tid, const struct cb_held_thread *thread,
			 const struct cb_scan_control *control, uint64_t *mask)
{
	struct user_regs_struct registers;
	struct way_back back;
	memcpy(&registers, thread->registers, sizeof(registers));
	if (saved_sve_size(thread) > VECTORS_SIZE ||
	    CB_SYSCALL(ptrace, PTRACE_GETSIGMASK, tid, sizeof(*mask), mask) ||
	    !find_way_back(tid, &registers, *mask, &back))
		return false;
	registers.pc = control->entry;
	registers.sp = control->stack - sizeof(back);
	struct iovec from = { &back, sizeof(back) },
		     to = { cb_pointer(registers.sp), sizeof(back) };
	return process_vm_writev(tid, &from, 1, &to, 1, 0) == sizeof(back) &&
	       transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers, sizeof(registers)) &&
	       !CB_SYSCALL(ptrace, PTRACE_SETSIGMASK, tid, sizeof(*mask),
			   &(uint64_t){ UINT64_MAX });
}

/* The scan's system calls have cut the SVE registers to 128 bits. */
void cb_registers_restore(pid_t tid, const struct cb_held_thread *thread, uint64_t mask)
{
	transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, thread->registers,
		 sizeof(struct user_regs_struct));
	if (saved_sve_size(thread) && saved_sve_size(thread) <= VECTORS_SIZE)
		transfer(PTRACE_SETREGSET, tid, NT_ARM_SVE, thread->registers + CB_GENERAL_WORDS,
			 saved_sve_size(thread));
	CB_SYSCALL(ptrace, PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
}
#endif
