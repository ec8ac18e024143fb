/* A caller may keep values in any register that it knows its callee to leave alone, so the handler
 * changes none. The C code beneath it uses no vector registers. */
#include "recorder/handler.h"

/* `at` is how far above SP the frame lies. */
.macro each_scratch_register do, at=0
	\do %rdi, \at+0
	\do %rsi, \at+8
	\do %rdx, \at+16
	\do %rcx, \at+24
	\do %r8, \at+32
	\do %r9, \at+40
	\do %rax, \at+48
	\do %r10, \at+56
	\do %r11, \at+64
.endm

.macro save register, offset
	mov \register, \offset(%rsp)
.endm

.macro restore register, offset
	mov \offset(%rsp), \register
.endm

.macro save_all
	each_scratch_register save
	save %rbx, 72
	save %rbp, 80
	save %r12, 88
	save %r13, 96
	save %r14, 104
	save %r15, 112
.endm

/* Sets the call's `function`, and gives the registers their arguments again. */
.macro prepare_call at
	mov \at+CB_HANDLER_FRAME(%rsp), %rax
	add $3, %rax			/* past jz and ret */
	save %rax, \at+120
	each_scratch_register restore, \at
.endm

/* It leaves the flags alone. */
.macro leave_handler
	each_scratch_register restore
	.cfi_remember_state
	lea CB_HANDLER_FRAME(%rsp), %rsp
	.cfi_def_cfa_offset 16
	ret
	.cfi_restore_state
.endm

	.text
	.globl cb_handler, cb_handler_return, cb_handler_copy_return, cb_handler_limit
	.hidden cb_handler, cb_handler_return, cb_handler_copy_return, cb_handler_limit
	.type cb_handler, @function
	.p2align 6
cb_handler:
	/* Unwinders step from here to the caller: the stub between has no tables. */
	.cfi_startproc
	.cfi_def_cfa_offset 16
	sub $CB_HANDLER_FRAME, %rsp
	.cfi_adjust_cfa_offset CB_HANDLER_FRAME
	save_all
	mov %rsp, %rdi
	call cb_dispatch
	cmp $CB_RUN_AND_END, %eax
	je 1f
	cmp $CB_COPY_RUN_AND_END, %eax
	je 2f
	test %eax, %eax
	leave_handler

2:	sub $CB_COPY_SIZE, %rsp
	.cfi_adjust_cfa_offset CB_COPY_SIZE
	mov %rsp, %rdi
	call cb_copy_arguments
	prepare_call CB_COPY_SIZE
	call *CB_COPY_SIZE + 120(%rsp)
cb_handler_copy_return:
	lea CB_COPY_SIZE(%rsp), %rsp
	.cfi_adjust_cfa_offset -CB_COPY_SIZE
	jmp 3f

1:	prepare_call 0
	lea CB_FRAME_RELEASED(%rsp), %rsp
	.cfi_adjust_cfa_offset -CB_FRAME_RELEASED
	call *120 - CB_FRAME_RELEASED(%rsp)	/* the red zone keeps it from signals */
cb_handler_return:
	lea -CB_FRAME_RELEASED(%rsp), %rsp
	.cfi_adjust_cfa_offset CB_FRAME_RELEASED
3:	save_all
	mov %rsp, %rdi
	call cb_dispatch_end
	test %rsp, %rsp
	leave_handler
cb_handler_limit:
	.cfi_endproc
	.size cb_handler, . - cb_handler

/* The stub has pushed the address to call. */
	.globl cb_keeper, cb_keeper_return
	.hidden cb_keeper, cb_keeper_return
	.type cb_keeper, @function
	.p2align 4
cb_keeper:
	.cfi_startproc
	.cfi_def_cfa_offset 16
	call *(%rsp)
cb_keeper_return:
	add $8, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
	.size cb_keeper, . - cb_keeper

	.globl cb_call_on_stack
	.hidden cb_call_on_stack
	.type cb_call_on_stack, @function
cb_call_on_stack:
	.cfi_startproc
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rdx, %rsp
	call *%rsi
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
	.cfi_endproc
	.size cb_call_on_stack, . - cb_call_on_stack

/* libc's own is one function with __cyg_profile_func_exit, so a patch could not tell them apart. */
	.globl __cyg_profile_func_enter
	.type __cyg_profile_func_enter, @function
__cyg_profile_func_enter:
	.cfi_startproc
	call cb_handler
	.globl cb_instrumenter_stub
	.hidden cb_instrumenter_stub
cb_instrumenter_stub:
	cmpq $0, cb_next_instrumenter(%rip)
	je 1f
	jmp *cb_next_instrumenter(%rip)
1:	ret
	.cfi_endproc
	.size __cyg_profile_func_enter, . - __cyg_profile_func_enter

	.section .note.GNU-stack, "", @progbits
