/* Allocates once from each of 2^DEPTH distinct stacks. Usage: many_stacks DEPTH */
#include <stdlib.h>

static void *volatile block;

static void descend(int depth);

__attribute__((noinline)) static void left(int depth)
{
	descend(depth);
	block = NULL;
}

__attribute__((noinline)) static void right(int depth)
{
	descend(depth);
	block = (void *)&block;
}

__attribute__((noinline)) static void descend(int depth)
{
	if (depth) {
		left(depth - 1);
		right(depth - 1);
	} else {
		block = malloc(24);
		free(block);
	}
	block = NULL;
}

int main(int argc, char **argv)
{
	descend(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0);
	return 0;
}
