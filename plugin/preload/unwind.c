/* Lets exceptions and pthread_exit() survive uftrace, which replaces the return address of each
 * traced call. An unwinder needs the true ones. Afterwards uftrace must forget the unwound calls,
 * or it writes their addresses over live frames: a cleanup runs twice, or the program crashes. */
#include <pthread.h>
#include <string.h>
#include <unwind.h>

#include "preload/preload.h"

#ifdef __x86_64__

/* uftrace's _Unwind_Resume gives the addresses back, keeps its hands off until a traced function
 * is next entered, and calls ours, which returns at once from this. */
static struct _Unwind_Exception no_exception;

static void give_addresses_back(void)
{
	((void (*)(void *))FOUND(RTLD_DEFAULT, "_Unwind_Resume"))(&no_exception);
}

EXPORTED void _Unwind_Resume(struct _Unwind_Exception *exception)
{
	if (exception != &no_exception)
		REAL(_Unwind_Resume)(exception);
}

/* uftrace expects only `throw`, and not std::rethrow_exception() or a Rust panic. */
EXPORTED _Unwind_Reason_Code _Unwind_RaiseException(struct _Unwind_Exception *exception)
{
	give_addresses_back();
	return REAL(_Unwind_RaiseException)(exception);
}

EXPORTED _Unwind_Reason_Code _Unwind_Resume_or_Rethrow(struct _Unwind_Exception *exception)
{
	give_addresses_back();
	return REAL(_Unwind_Resume_or_Rethrow)(exception);
}

/* Looks like a -pg function, and shows `limit` where its caller's frame pointer should be. uftrace
 * then forgets the calls whose return addresses lie at or below that. The exported name is for
 * uftrace's symbols, should this file be stripped. */
HIDDEN void cb_enter_traced(uintptr_t limit);
__asm__(".text\n"
	".globl cb_enter_traced, callblame_landing\n"
	".hidden cb_enter_traced\n"
	".type callblame_landing, @function\n"
	"callblame_landing:\n"
	"cb_enter_traced:\n"
	"	endbr64\n"
	"	push %rdi\n"
	"	push %rbp\n"
	"	lea 8(%rsp), %rbp\n"
	"	push %rdi\n" /* aligns the stack */
	"	call mcount@PLT\n"
	"	pop %rdi\n"
	"	pop %rbp\n"
	"	pop %rdi\n"
	"	ret\n"
	".size callblame_landing, . - callblame_landing\n");

/* Ends the calls below the frame whose stack pointer is `stack`, but stops at one from
 * -finstrument-functions. */
static void end_calls(uintptr_t stack)
{
	give_addresses_back();
	cb_enter_traced(stack - sizeof(void *));
}

HIDDEN void cb_landed(uintptr_t stack);
void cb_landed(uintptr_t stack)
{
	do
		end_calls(stack);
	while (cb_end_hook(stack));
}

PER_THREAD struct {
	uintptr_t pad, depth;
} cb_landing;

/* Stands before every landing pad. It works from as deep as the unwinder did, since uftrace may
 * still write to the unwound frames. */
HIDDEN void cb_land(void);
__asm__(".text\n"
	".globl cb_land\n"
	".hidden cb_land\n"
	"cb_land:\n"
	"	endbr64\n"
	"	mov cb_landing@gottpoff(%rip), %r11\n"
	"	mov %rsp, %rdi\n"
	"	mov %fs:8(%r11), %rsp\n"
	"	and $-16, %rsp\n"
	"	push %fs:(%r11)\n"
	"	push %rdi\n"
	"	push %rax\n"
	"	push %rdx\n"
	"	call cb_landed\n"
	"	pop %rdx\n"
	"	pop %rax\n"
	"	mov 8(%rsp), %r11\n"
	"	mov (%rsp), %rsp\n"
	"	jmp *%r11\n");

EXPORTED void _Unwind_SetIP(struct _Unwind_Context *context, _Unwind_Ptr pad)
{
	cb_landing.pad = pad;
	cb_landing.depth = (uintptr_t)__builtin_frame_address(0);
	REAL(_Unwind_SetIP)(context, (_Unwind_Ptr)cb_land);
}

/* No landing follows the last cleanup, so every call ends here. */
static void exit_thread(void *result)
{
	cb_landed(UINTPTR_MAX);
	REAL(pthread_exit)(result);
}

static void exit_c11_thread(int result)
{
	exit_thread(cb_pointer((uintptr_t)result));
}

/* Under uftrace these lose their return address, and with it the destructors above. */
void *cb_choose_thread_exit(const struct cb_link *link)
{
	if (link->kind == CB_LINK_DATA)
		return NULL;
	if (!strcmp(link->name, "thrd_exit"))
		return exit_c11_thread;
	return !strcmp(link->name, "pthread_exit") ? exit_thread : NULL;
}

#endif
