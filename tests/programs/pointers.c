/* Reaches malloc through a table, through a pointer taken at run time, and by name. */
#include <stdlib.h>

#define KEPT static __attribute__((noinline))

static void *volatile kept;
static void *(*volatile table[])(size_t) = { malloc };
static void *(*volatile taken)(size_t);

KEPT void by_table(void)
{
	kept = table[0](1);
}

KEPT void by_pointer(void)
{
	taken = malloc;
	kept = taken(2);
}

KEPT void by_name(void)
{
	kept = malloc(4);
}

int main(void)
{
	by_table();
	by_pointer();
	by_name();
	return table[0] != taken;
}
