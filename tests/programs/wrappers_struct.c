/* Wrappers that return their block in a struct, and functions that only look like them. */
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct first {
	char *block;
	size_t size;
};

struct second {
	size_t size;
	char *block;
};

struct large {
	char *block, *end;
	size_t size;
};

void *volatile sink;
volatile size_t length = 24;

APART struct first get_first(size_t size)
{
	return (struct first){ malloc(size), size };
}

APART struct second get_second(size_t size)
{
	return (struct second){ size, malloc(size) };
}

APART struct large get_large(size_t size)
{
	char *block = malloc(size);
	return (struct large){ block, block + size, size };
}

APART struct large get_larger(size_t size)
{
	return get_large(2 * size);
}

APART size_t keeps(size_t size)
{
	struct second second = get_second(size);
	sink = second.block;
	return second.size;
}

APART void initialises(struct large *large, size_t size)
{
	large->block = malloc(size);
}

APART struct large *grows(struct large *large, size_t size)
{
	large->block = realloc(large->block, size);
	return large;
}

APART void by_first(void)
{
	sink = get_first(length).block;
}

APART void by_second(void)
{
	sink = get_second(length).block;
}

APART void by_memory(void)
{
	sink = get_large(length).block;
	sink = get_larger(length).block;
}

int main(void)
{
	struct large large;
	for (int i = 0; i < 16; i++) {
		by_memory();
		by_second();
		if (i < 8)
			by_first();
		if (i < 4)
			length = keeps(length);
		if (i < 2)
			initialises(&large, length);
	}
	return !grows(&large, 2 * length);
}
