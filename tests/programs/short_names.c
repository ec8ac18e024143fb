/* Wanders among a few functions with short names, for STEPS steps: many different shallow stacks
 * for a sampler, as a C program has. */
#include <stdlib.h>

static unsigned long long state = 1;
static void (*const steps[8])(int depth);

static inline __attribute__((always_inline)) unsigned choose(void)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	return state >> 62;
}

#define STEP(name, first)                                                                          \
	static void name(int depth)                                                                \
	{                                                                                          \
		for (volatile int i = 0; i < 20; i++)                                              \
			;                                                                          \
		/* The outer frames are always the same, and the inner ones vary. */               \
		if (depth < 14)                                                                    \
			steps[(first + (depth > 7 ? choose() : 1)) % 8](depth + 1);                \
	}

STEP(lex, 0)
STEP(parse, 1)
STEP(eval, 2)
STEP(apply, 3)
STEP(lookup, 4)
STEP(hash, 5)
STEP(emit, 6)
STEP(flush, 7)

static void (*const steps[8])(int depth) = { lex, parse, eval, apply, lookup, hash, emit, flush };

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--)
		lex(0);
	return 0;
}
