/* Allocates as Lua does: through a pointer to a function that ends in a jump to realloc. */
#include <stdlib.h>

#ifndef CALLS
#define CALLS 30
#endif

static void *resize(void *block, size_t size)
{
	return realloc(block, size);
}

static void *(*volatile allocate)(void *, size_t) = resize;
static void *volatile kept;

int main(void)
{
	for (int i = 0; i < CALLS; i++)
		free(allocate(NULL, 100));
	kept = malloc(100);
	return 0;
}
