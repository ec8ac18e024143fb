/* A shared library for puppet.c. */
#include <stdlib.h>

void library_entry(void);

static void *volatile kept;

static __attribute__((noinline)) void in_library(void)
{
	for (int i = 0; i < 6; i++)
		kept = malloc(10);
}

void library_entry(void)
{
	in_library();
	kept = NULL;
}
