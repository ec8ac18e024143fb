/* arm64. See recorder/machine.h. */
#ifndef CALLBLAME_RECORDER_ARM64_MACHINE_H
#define CALLBLAME_RECORDER_ARM64_MACHINE_H

/* A hook is followed by this stub, and that by the instructions that its patch displaced:
 *	UNDO; stp xzr, x30, [sp, #-16]!; adrp x30, HANDLER; ldr x30, [x30]; blr x30
 *	ldp xzr, x30, [sp], #16; b.eq 1f; ret; 1:
 * The handler clears Z if it has itself run the function. Its address starts the plan's code. */
#define CB_STUB_CALL_END 20
#define CB_STUB_SIZE 32

#define CB_HANDLER_FRAME 320
#define CB_FRAME_RELEASED 256
#define CB_FRAME_BP 232
#define CB_FRAME_PRESERVED 152
#define CB_PRESERVED_WORDS 11
#define CB_COPY_SIZE 240

#define CB_REGISTER_ARGUMENTS 8
#define CB_CALL_REGISTERS                                                                          \
	union {                                                                                    \
		uintptr_t arguments[CB_REGISTER_ARGUMENTS], result;                                \
	};                                                                                         \
	uintptr_t x8_to_x18[11], x19_to_x28[10], bp, unused[2]

/* There is no such system call, and its number is unused. */
#define SYS_fork 1079

#define CB_REACH (128 << 20)
#define CB_LINKS true
#define CB_UNWIND_ABI cb_arm64_unwind

#define CB_CONTEXT_IP pc
#define CB_POINTER_MASK CB_ADDRESS_MASK
/* The descriptor ends at the thread pointer, and thread-local storage follows. */
#define CB_ABOVE_DESCRIPTOR (256 << 10)
#define CB_TID_OFFSET 0xd0
#define CB_DTV_WORD 0

#ifndef __ASSEMBLER__
static inline uintptr_t cb_thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

/* xpaclri, which is a nop where there is no pointer authentication. */
static inline uintptr_t cb_code_address(uintptr_t word)
{
	register uintptr_t link __asm__("x30") = word;
	__asm__("hint #7" : "+r"(link));
	return link;
}

static inline long cb_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
	register long x8 __asm__("x8") = number;
	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return x0;
}
#endif

#endif
