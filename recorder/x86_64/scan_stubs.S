#include <sys/syscall.h>

.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
.endm

	.text
/* If the load faults, the handler goes on at cb_probe_failed. */
function cb_probe
	movzbl (%rdi), %eax
	mov $1, %eax
	ret
function cb_probe_failed
	xor %eax, %eax
	ret

function cb_signal_return
	mov $SYS_rt_sigreturn, %eax
	syscall

/* The command sends a stopped thread here, with SP at a user_regs_struct that says how to go on.
 * That ends as the frame of an interrupt does. Its orig_rax is the signal mask. */
function cb_scan_entry
	cld
	mov 120(%rsp), %rdi
	mov %rsp, %rbx
	and $-16, %rsp
	call cb_scan_diverted
	mov %rbx, %rsp
	.irp register, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
	pop %\register
	.endr
	lea 8(%rsp), %rsp
	iretq

	.section .note.GNU-stack, "", @progbits
