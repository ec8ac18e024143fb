/* A caller may keep values in any register that it knows its callee to leave alone, so the handler
 * changes none but x30, which the stub has saved. The C code beneath it uses no vector registers. */
#include "recorder/handler.h"

/* `at` is how far above SP the frame lies. */
.macro each_scratch_pair do, at=0
	\do x0, x1, [sp, \at+0]
	\do x2, x3, [sp, \at+16]
	\do x4, x5, [sp, \at+32]
	\do x6, x7, [sp, \at+48]
	\do x8, x9, [sp, \at+64]
	\do x10, x11, [sp, \at+80]
	\do x12, x13, [sp, \at+96]
	\do x14, x15, [sp, \at+112]
	\do x16, x17, [sp, \at+128]
	\do x18, x19, [sp, \at+144]
.endm

.macro save_all
	each_scratch_pair stp
	stp x20, x21, [sp, 160]
	stp x22, x23, [sp, 176]
	stp x24, x25, [sp, 192]
	stp x26, x27, [sp, 208]
	stp x28, x29, [sp, 224]
.endm

/* Puts the function's address in x30, and gives the registers their arguments again. */
.macro prepare_call at
	ldr x30, [sp, \at+CB_HANDLER_FRAME]
	add x30, x30, CB_STUB_SIZE - CB_STUB_CALL_END
	each_scratch_pair ldp, \at
.endm

/* It leaves the flags alone. */
.macro leave_handler
	each_scratch_pair ldp
	ldr x30, [sp, CB_HANDLER_FRAME]
	.cfi_remember_state
	add sp, sp, CB_HANDLER_FRAME
	.cfi_def_cfa_offset 16
	ret
	.cfi_restore_state
.endm

	.text
	.globl cb_handler, cb_handler_return, cb_handler_copy_return, cb_handler_limit
	.hidden cb_handler, cb_handler_return, cb_handler_copy_return, cb_handler_limit
	.type cb_handler, %function
	.p2align 6
cb_handler:
	/* Unwinders step from here to the caller: the stub between has no tables. */
	.cfi_startproc
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	str x30, [sp]
	sub sp, sp, CB_HANDLER_FRAME
	.cfi_adjust_cfa_offset CB_HANDLER_FRAME
	save_all
	mov x0, sp
	bl cb_dispatch
	cmp w0, CB_RUN_AND_END
	b.eq 1f
	cmp w0, CB_COPY_RUN_AND_END
	b.eq 2f
	cmp w0, CB_RUN_FUNCTION
	leave_handler

2:	sub sp, sp, CB_COPY_SIZE
	.cfi_adjust_cfa_offset CB_COPY_SIZE
	mov x0, sp
	bl cb_copy_arguments
	prepare_call CB_COPY_SIZE
	blr x30
cb_handler_copy_return:
	add sp, sp, CB_COPY_SIZE
	.cfi_adjust_cfa_offset -CB_COPY_SIZE
	b 3f

1:	prepare_call 0
	add sp, sp, CB_FRAME_RELEASED
	.cfi_adjust_cfa_offset -CB_FRAME_RELEASED
	blr x30
cb_handler_return:
	sub sp, sp, CB_FRAME_RELEASED
	.cfi_adjust_cfa_offset CB_FRAME_RELEASED
3:	save_all
	mov x0, sp
	bl cb_dispatch_end
	cmp sp, 0
	leave_handler
cb_handler_limit:
	.cfi_endproc
	.size cb_handler, . - cb_handler

/* x16 has the address to call. */
	.globl cb_keeper, cb_keeper_return
	.hidden cb_keeper, cb_keeper_return
	.type cb_keeper, %function
cb_keeper:
	.cfi_startproc
	stp x16, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	blr x16
cb_keeper_return:
	ldp xzr, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	ret
	.cfi_endproc
	.size cb_keeper, . - cb_keeper

	.globl cb_call_on_stack
	.hidden cb_call_on_stack
	.type cb_call_on_stack, %function
cb_call_on_stack:
	.cfi_startproc
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	.cfi_def_cfa_register x29
	mov sp, x2
	blr x1
	mov sp, x29
	ldp x29, x30, [sp], 16
	.cfi_def_cfa sp, 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
	.size cb_call_on_stack, . - cb_call_on_stack

/* libc's own is one function with __cyg_profile_func_exit, so a patch could not tell them apart. */
	.globl __cyg_profile_func_enter
	.type __cyg_profile_func_enter, %function
__cyg_profile_func_enter:
	.cfi_startproc
	stp xzr, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	bl cb_handler
	.globl cb_instrumenter_stub
	.hidden cb_instrumenter_stub
cb_instrumenter_stub:
	ldp xzr, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	adrp x16, cb_next_instrumenter
	ldr x16, [x16, :lo12:cb_next_instrumenter]
	cbz x16, 1f
	br x16
1:	ret
	.cfi_endproc
	.size __cyg_profile_func_enter, . - __cyg_profile_func_enter

	.section .note.GNU-stack, "", %progbits
