#include <sys/syscall.h>

.macro function name
	.globl \name
	.hidden \name
	.type \name, %function
\name:
.endm

	.text
	.p2align 2
/* If the load faults, the handler goes on at cb_probe_failed. */
function cb_probe
	ldrb w0, [x0]
	mov w0, 1
	ret
function cb_probe_failed
	mov w0, 0
	ret

/* The command sends a stopped thread here, with SP at a signal's frame that says how to go on:
 * nothing else can restore every register. That has the signal mask too. */
function cb_scan_entry
	mov x0, -1
	bl cb_scan_diverted
function cb_signal_return
	mov x8, SYS_rt_sigreturn
	svc 0

	.section .note.GNU-stack, "", %progbits
