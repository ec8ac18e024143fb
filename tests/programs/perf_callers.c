/* Each way for a call to malloc or probed() to lose its caller in a frame-pointer chain.
 * Build it at -O0; the functions marked FRAMELESS are optimised on their own. */
#include <stdlib.h>

#if __has_attribute(optimize)
#define FRAMELESS __attribute__((noinline, optimize("O2", "omit-frame-pointer")))
#else
#define FRAMELESS
#endif

static void *volatile sink;

static void direct(void)
{
	sink = malloc(10);
}

static void by_pointer(void)
{
	sink = malloc(20);
}

FRAMELESS static void helper(void)
{
	sink = malloc(30);
}

static void above_helper(void)
{
	helper();
}

FRAMELESS static void *wrapper(size_t size)
{
	return malloc(size);
}

static void above_wrapper(void)
{
	sink = wrapper(40);
}

/* Starts with `push %rbp`, so a recent kernel adds its caller. */
static void probed(int depth)
{
	if (depth)
		probed(depth - 1);
}

static void above_probed(void)
{
	probed(2);
}

int main(void)
{
	void (*volatile pointer)(void) = by_pointer;
	for (int i = 0; i < 7; i++)
		direct();
	for (int i = 0; i < 5; i++)
		pointer();
	for (int i = 0; i < 3; i++)
		above_helper();
	for (int i = 0; i < 2; i++)
		above_wrapper();
	above_probed();
	return 0;
}
