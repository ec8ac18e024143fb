/* Where code cannot be patched, the C allocators are replaced by name instead. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "recorder/call.h"
#include "recorder/modules.h"
#include "recorder/portable/loader.h"

typedef uintptr_t function(uintptr_t, uintptr_t, uintptr_t);

struct replaced {
	const char *name;
	struct cb_hook hook;
	function *next;
};

/* dlsym may itself call calloc, and copes with getting nothing. */
static function *find_next(struct replaced *replaced)
{
	static _Thread_local bool searching __attribute__((tls_model("initial-exec")));
	if (!replaced->next && !searching) {
		searching = true;
		replaced->next = (function *)dlsym(RTLD_NEXT, replaced->name);
		searching = false;
	}
	return replaced->next;
}

/* It never ends in a jump: the unwinder knows an outer call by this frame. */
static CB_APART uintptr_t forward(struct replaced *replaced, const void *caller, uintptr_t a,
				  uintptr_t b, uintptr_t c)
{
	function *next = find_next(replaced);
	if (!next)
		return 0;
	cb_loader_notice(caller);
	struct cb_hook hook = replaced->hook;
	hook.counted = hook.rule.gives;
	struct cb_call call = { .arguments = { a, b, c }, .function = (uintptr_t)forward };
	hook.key = cb_loaded_key(cb_modules_find((uintptr_t)next), CB_KEY_ENTRY, (uintptr_t)next);
	bool wants_end = cb_shared && cb_call_begin(&call, &hook);
	call.result = next(a, b, c);
	if (wants_end)
		cb_call_end(&call);
	return call.result;
}

/* The last arguments are the members of its cb_heap_rule. */
#define FORWARD(function, a, b, c, ...)                                                            \
	({                                                                                         \
		static struct replaced replaced = { #function, .hook.rule = { __VA_ARGS__ } };     \
		forward(&replaced, __builtin_return_address(0), (uintptr_t)(a), b, c);             \
	})

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
CB_EXPORT void *malloc(size_t size)
{
	return cb_pointer(FORWARD(malloc, size, 0, 0, CB_RETURNS_BLOCK, .size = 1));
}

CB_EXPORT void *calloc(size_t count, size_t size)
{
	return cb_pointer(FORWARD(calloc, count, size, 0, CB_RETURNS_BLOCK, .size = 2, .count = 1));
}

CB_EXPORT void *realloc(void *block, size_t size)
{
	return cb_pointer(
		FORWARD(realloc, block, size, 0, CB_RETURNS_BLOCK, .frees = 1, .size = 2));
}

CB_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	return cb_pointer(FORWARD(reallocarray, block, count, size, CB_RETURNS_BLOCK, .frees = 1,
				  .size = 3, .count = 2));
}

CB_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return cb_pointer(FORWARD(aligned_alloc, alignment, size, 0, CB_RETURNS_BLOCK, .size = 2));
}

CB_EXPORT void *memalign(size_t alignment, size_t size)
{
	return cb_pointer(FORWARD(memalign, alignment, size, 0, CB_RETURNS_BLOCK, .size = 2));
}

CB_EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
	return (int)FORWARD(posix_memalign, ret, alignment, size, CB_STORES_BLOCK, .size = 3);
}

CB_EXPORT void *valloc(size_t size)
{
	return cb_pointer(FORWARD(valloc, size, 0, 0, CB_RETURNS_BLOCK, .size = 1));
}

CB_EXPORT void *pvalloc(size_t size)
{
	return cb_pointer(FORWARD(pvalloc, size, 0, 0, CB_RETURNS_BLOCK, .size = 1));
}

CB_EXPORT void free(void *block)
{
	FORWARD(free, block, 0, 0, .frees = 1);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
