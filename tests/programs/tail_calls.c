/* Ways in which a call reaches malloc, for the unit tests to read. Each `by_` function makes one
 * call. It is built by gcc at -O2, with no optimisation across functions, and never run. */
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline, used))

static void *volatile kept;

KEEP static void *wrapper(size_t size)
{
	return malloc(size + 1);
}

KEEP static void *outer_wrapper(size_t size)
{
	return wrapper(size + 1);
}

KEEP static void *copier(size_t size)
{
	return strndup(kept, size);
}

static void *(*volatile pointers[])(size_t) = { wrapper, copier };

#define BY(name, call)                                                                             \
	KEEP static void by_##name(void)                                                           \
	{                                                                                          \
		kept = call;                                                                       \
	}

BY(malloc, malloc(1))
BY(wrapper, wrapper(1))
BY(two_wrappers, outer_wrapper(1))
BY(pointer, pointers[0](1))

int main(void)
{
	return 0;
}

/* What clang makes of a function that is unreachable: a symbol with no code. */
__asm__(".text; .balign 64; .globl none; .type none, %function; none:");

int after_none(void);
KEEP int after_none(void)
{
	return 7;
}

/* One function with three names. */
void *internal(void) __asm__("__internal");
KEEP void *internal(void)
{
	return kept;
}
void *public_name(void) __attribute__((weak, alias("__internal")));
static void *local(void) __attribute__((used, alias("__internal")));
