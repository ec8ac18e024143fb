/* Under -finstrument-functions, clang reports no exit from a function that an exception leaves.
 * uftrace would keep it on the stack, and charge it with later calls. So the hooks pass through
 * here, where each call's place on the stack is kept and the missing exits are made up. */
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/preload.h"

#ifdef __x86_64__

#define MOST_CALLS 65536 /* uftrace's limit */

typedef void hook(void *function, void *site);

struct call {
	void *function;
	uintptr_t stack;
	bool ended; /* for uftrace, though its own exit may yet come */
};

static PER_THREAD struct call *calls;
static PER_THREAD size_t depth;
static PER_THREAD bool all_ended; /* by pthread_exit() */
static hook *real_enter, *real_exit;
static pthread_key_t owner;

static void release(void *memory)
{
	calls = NULL;
	depth = 0;
	munmap(memory, MOST_CALLS * sizeof(*calls));
}

/* Not from malloc, which may itself be instrumented. */
static bool has_room(void)
{
	if (calls)
		return depth < MOST_CALLS;
	void *memory = mmap(NULL, MOST_CALLS * sizeof(*calls), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return false;
	calls = memory;
	pthread_setspecific(owner, memory);
	return true;
}

static void enter(void *function, void *site)
{
	uintptr_t stack = (uintptr_t)__builtin_dwarf_cfa();
	/* What lies deeper was left in another way, such as by a child of vfork(). */
	while (depth && calls[depth - 1].stack < stack)
		depth--;
	if (has_room()) {
		/* A signal handler must find the entry whole, and must not overwrite it. */
		size_t place = depth;
		calls[place].stack = stack;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		depth = place + 1;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		calls[place] = (struct call){ function, stack, false };
	}
	real_enter(function, site);
}

static void leave(void *function, void *site)
{
	while (depth && calls[depth - 1].ended && calls[depth - 1].function != function)
		depth--;
	bool known = depth && calls[depth - 1].function == function;
	if (known ? !calls[--depth].ended : !all_ended)
		real_exit(function, site);
}

void *cb_choose_hook(const struct cb_link *link)
{
	if (!real_enter && !pthread_key_create(&owner, release)) {
		real_enter = dlsym(RTLD_DEFAULT, "__cyg_profile_func_enter");
		real_exit = dlsym(RTLD_DEFAULT, "__cyg_profile_func_exit");
	}
	if (real_enter && !strcmp(link->name, "__cyg_profile_func_enter"))
		return enter;
	return real_enter && !strcmp(link->name, "__cyg_profile_func_exit") ? leave : NULL;
}

static bool has_twin(const struct call *call)
{
	for (const struct call *other = call; other > calls && other[-1].stack == call->stack;
	     other--)
		if (other[-1].ended && other[-1].function == call->function)
			return true;
	return false;
}

/* Nothing tells which of the functions inlined into the landing frame go on, so they all end, and
 * are part of their caller from here on. */
bool cb_end_hook(uintptr_t stack)
{
	if (!real_exit)
		return false;
	all_ended |= stack == UINTPTR_MAX;
	while (depth && calls[depth - 1].ended && calls[depth - 1].stack < stack)
		depth--;
	size_t live = depth;
	while (live && calls[live - 1].ended)
		live--;
	if (!live)
		return false;
	struct call *call = &calls[live - 1];
	if (call->stack >= stack && (live == 1 || call[-1].stack != call->stack))
		return false;
	call->ended = true;
	real_exit(call->function, NULL);
	/* One entry serves for every round of a loop that catches. */
	if (live == depth && has_twin(call))
		depth--;
	return true;
}

/* uftrace itself drops the calls that a jump leaves, and we cannot tell which those are. */
#define FORGETTING(jump)                                                                           \
	EXPORTED void cb_##jump(jmp_buf place, int value) __asm__(#jump);                          \
	void cb_##jump(jmp_buf place, int value)                                                   \
	{                                                                                          \
		depth = 0;                                                                         \
		((void (*)(jmp_buf, int))FOUND(RTLD_NEXT, #jump))(place, value);                   \
	}

FORGETTING(longjmp)
FORGETTING(siglongjmp)
FORGETTING(__longjmp_chk)

#endif
