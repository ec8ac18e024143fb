/* Loaded into the program that `callblame run` traces, so that exceptions survive uftrace. */
#include <dlfcn.h>
#include <stdint.h>
#include <unwind.h>

#ifdef __x86_64__

#define EXPORTED __attribute__((visibility("default")))

/* With -l, uftrace takes over this call's return address, the unwinder cannot get past it, and
 * `throw;` ends the program. It does give all addresses back at a PLT call to the function below,
 * which does the same for anything but a cancelled thread. */
EXPORTED _Unwind_Reason_Code _Unwind_Resume_or_Rethrow(struct _Unwind_Exception *exception)
{
	if (!exception->private_1)
		return _Unwind_RaiseException(exception);
	_Unwind_Reason_Code (*real)(struct _Unwind_Exception *) = dlsym(RTLD_NEXT, __func__);
	return real(exception);
}

/* uftrace drops the calls that an exception has unwound only when a traced function is next
 * entered. If a cleanup enters none, its _Unwind_Resume puts the return addresses of those dead
 * calls back on the stack, over its own, and the cleanup runs again: a double free, or a loop
 * without end. So every landing pad is reached through a traced function. */
__attribute__((visibility("hidden"))) void cb_land(void);
__attribute__((used, tls_model("initial-exec"))) _Thread_local uintptr_t cb_landing_pad;

/* Looks like a -pg function that the landing frame has called, and returns to the pad. In place of
 * a saved frame pointer it shows its own return slot, which is how far uftrace must unwind. The
 * exported name is for uftrace's symbols, should this file be stripped. */
__asm__(".text\n"
	".globl cb_land, callblame_landing\n"
	".hidden cb_land\n"
	".type callblame_landing, @function\n"
	"callblame_landing:\n"
	"cb_land:\n"
	"	endbr64\n"
	"	mov cb_landing_pad@gottpoff(%rip), %r11\n"
	"	push %fs:(%r11)\n"
	"	push %rsp\n"
	"	push %rbp\n"
	"	lea 8(%rsp), %rbp\n"
	"	push %rax\n"
	"	push %rdx\n"
	"	push %rdx\n" /* aligns the stack */
	"	call *mcount@GOTPCREL(%rip)\n"
	"	pop %rdx\n"
	"	pop %rdx\n"
	"	pop %rax\n"
	"	pop %rbp\n"
	"	add $8, %rsp\n"
	"	ret\n"
	".size callblame_landing, . - callblame_landing\n");

EXPORTED void _Unwind_SetIP(struct _Unwind_Context *context, _Unwind_Ptr pad)
{
	static void (*_Atomic real)(struct _Unwind_Context *, _Unwind_Ptr);
	if (!real)
		real = dlsym(RTLD_NEXT, __func__);
	cb_landing_pad = pad;
	real(context, (_Unwind_Ptr)cb_land);
}

#endif
