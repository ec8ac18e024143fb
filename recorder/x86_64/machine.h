/* x86-64. See recorder/machine.h. */
#ifndef CALLBLAME_RECORDER_X86_64_MACHINE_H
#define CALLBLAME_RECORDER_X86_64_MACHINE_H

/* A hook is followed by this stub, and that by the instructions that its patch displaced:
 *	lea UNDO(%rsp), %rsp; call *HANDLER(%rip); jz 1f; ret; 1:
 * The handler clears ZF if it has itself run the function. Its address starts the plan's code. */
#define CB_STUB_CALL_END 14
#define CB_STUB_SIZE 17

#define CB_HANDLER_FRAME 192
#define CB_FRAME_RELEASED 128
#define CB_FRAME_BP 80
#define CB_FRAME_PRESERVED 72
#define CB_PRESERVED_WORDS 6
#define CB_COPY_SIZE 240

#define CB_REGISTER_ARGUMENTS 6
#define CB_CALL_REGISTERS                                                                          \
	uintptr_t arguments[CB_REGISTER_ARGUMENTS], result, scratch[2];                            \
	uintptr_t bx, bp, r12_to_r15[4], function

#define CB_REACH INT32_MAX
#define CB_LINKS false
#define CB_UNWIND_ABI cb_x86_64_unwind

#define CB_CONTEXT_IP gregs[REG_RIP]
#define CB_POINTER_MASK ((UINT64_C(1) << 47) - 1)
/* The thread pointer leads to the descriptor, which ends a stack. */
#define CB_ABOVE_DESCRIPTOR 4096
#define CB_TID_OFFSET 0x2d0
#define CB_DTV_WORD 1

#ifndef __ASSEMBLER__
static inline uintptr_t cb_thread_pointer(void)
{
	uintptr_t pointer;
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

static inline uintptr_t cb_code_address(uintptr_t word)
{
	return word;
}

static inline long cb_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long result;
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return result;
}
#endif

#endif
