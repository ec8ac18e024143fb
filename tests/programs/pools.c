/* Pools and arenas whose lifetimes are known by construction. Its argument chooses one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __clang__
#define APART __attribute__((noinline, optnone))
#else
#define APART __attribute__((noipa))
#endif
#define ARENA_SIZE (1 << 20)

struct arena {
	char *start, *next;
};

static void *volatile sink;
static char store[ARENA_SIZE];

static APART void *get(struct arena *arena, size_t size)
{
	return (arena->next += size) - size;
}

static APART void put(struct arena *arena, void *block)
{
	sink = arena;
	sink = block;
}

static APART void *get_zeroed(struct arena *arena, size_t size)
{
	void *block = get(arena, size);
	memset(block, 0, size);
	sink = block;
	return block;
}

static APART void *get_large(size_t size)
{
	return sink = malloc(size);
}

/* The last two arguments come on the stack. */
static APART void *get_far(long a, long b, long c, long d, long e, long f, struct arena *arena,
			   size_t size)
{
	printf("%ld %zu\n", a + b + c + d + e + f, size);
	return (arena->next += size) - size;
}

static APART void *get_inner(struct arena *arena, size_t size)
{
	sink = arena;
	return (arena->next += size) - size;
}

#define CALLER(name)                                                                               \
	static APART void *name(struct arena *arena, size_t size)                                  \
	{                                                                                          \
		return sink = get(arena, size);                                                    \
	}
CALLER(first)
CALLER(second)
CALLER(third)

static struct arena over(void *start)
{
	return (struct arena){ start, start };
}

static APART void frees(void)
{
	struct arena arena = over(store);
	for (int i = 0; i < 100; i++) {
		put(&arena, first(&arena, 512));
		second(&arena, 7);
	}
}

/* Small, middling and large blocks, at odd addresses too. */
static void fill(struct arena *arena, void *(*caller)(struct arena *, size_t))
{
	for (size_t size = 1; size < 200000; size *= 3)
		caller(arena, size);
}

static APART void containers(void)
{
	struct arena freed = over(malloc(ARENA_SIZE)), kept = over(malloc(ARENA_SIZE));
	struct arena mapped =
		over(mmap(NULL, ARENA_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	fill(&freed, first);
	fill(&mapped, second);
	third(&kept, 1000);
	free(freed.start);
	munmap(mapped.start, ARENA_SIZE);
	free(get_large(300));
}

static APART void reuses(void)
{
	struct arena arena = over(store);
	fill(&arena, first);
	size_t used = (size_t)(arena.next - store);
	/* This lies in the middle of the last block, and then comes one over all the others. */
	arena.next -= 1000;
	second(&arena, 10);
	arena.next = store;
	third(&arena, used - 177147);
}

static APART void nests(void)
{
	struct arena arena = over(store), inner = over(get_zeroed(&arena, 4000));
	sink = get_inner(&inner, 30);
	put(&arena, inner.start);
	inner = over(first(&arena, 100));
	sink = get_inner(&inner, 40);
	sink = get_far(1, 2, 3, 4, 5, 6, &arena, 9);
}

int main(int count, char **words)
{
	const char *mode = count > 1 ? words[1] : "";
	if (!strcmp(mode, "frees"))
		frees();
	if (!strcmp(mode, "containers"))
		containers();
	if (!strcmp(mode, "reuses"))
		reuses();
	if (!strcmp(mode, "nests"))
		nests();
	return 0;
}
