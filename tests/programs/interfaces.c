/* Uses each function of one allocator's own interface: -DJEMALLOC, -DMIMALLOC or -DTCMALLOC.
 * Each by_* function keeps one block and frees another. main prints what the tables must say. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The address space has no such room. */
#define TOO_MUCH ((1L << 47) - 4096)

/* Each entry is X(name, calls, bytes asked for, bytes of the block, how to take it, how to free
 * it). The last two may use `p`. */
#if defined JEMALLOC
#include <jemalloc/jemalloc.h>
#define CASES(X)                                                                                   \
	X(calloc, 1, 30, 30, calloc(3, 10), free(p))                                               \
	X(failure, 2, 15 + TOO_MUCH, 15, (p = mallocx(15, 0), rallocx(p, TOO_MUCH, 0) ? NULL : p), \
	  free(p))                                                                                 \
	X(malloc, 1, 11, 11, malloc(11), sdallocx(p, 11, 0))                                       \
	X(mallocx, 1, 12, 12, mallocx(12, MALLOCX_ALIGN(64)), dallocx(p, 0))                       \
	X(posix_memalign, 1, 13, 13, posix_memalign(&p, 64, 13) ? NULL : p, free(p))               \
	X(rallocx, 2, 5001, 5000, rallocx(malloc(1), 5000, 0), free(p))                            \
	X(realloc, 2, 6001, 6000, realloc(mallocx(1, 0), 6000), free(p))                           \
	X(xallocx, 2, 210, 110, (p = mallocx(100, 0), xallocx(p, 110, 0, 0), p), free(p))          \
	X(xallocx_failure, 2, 9100, 100, (p = mallocx(100, 0), xallocx(p, 9000, 0, 0), p), free(p))

static void start(void)
{
	size_t size = sizeof(unsigned);
	unsigned count;
	mallctl("arenas.narenas", &count, &size, NULL, 0);
}

static void free_many(void)
{
	unsigned arena;
	size_t size = sizeof(arena);
	char name[64];
	mallctl("arenas.create", &arena, &size, NULL, 0);
	if (!mallocx(100, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE))
		abort();
	snprintf(name, sizeof(name), "arena.%u.reset", arena);
	mallctl(name, NULL, NULL, NULL, 0);
}
#elif defined MIMALLOC
#include <mimalloc.h>
static mi_heap_t *heap;
static char buffer[4096];
#define CASES(X)                                                                                   \
	X(aligned, 1, 11, 11, mi_malloc_aligned(11, 64), mi_free_aligned(p, 64))                   \
	X(aligned_at, 1, 24, 24, mi_calloc_aligned_at(2, 12, 64, 8), mi_free(p))                   \
	X(expand, 2, 210, 110, mi_expand(mi_malloc(100), 110), mi_free(p))                         \
	X(heap_calloc, 1, 39, 39, mi_heap_calloc(heap, 3, 13), mi_free_size(p, 39))                \
	X(heap_malloc, 1, 14, 14, mi_heap_malloc(heap, 14), mi_cfree(p))                           \
	X(heap_realloc, 2, 5001, 5000, mi_heap_realloc_aligned(heap, mi_malloc(1), 5000, 64),      \
	  mi_free(p))                                                                              \
	X(heap_recalloc, 2, 6001, 6000, mi_heap_recalloc(heap, mi_zalloc(1), 2, 3000), mi_free(p)) \
	X(new, 1, 60, 60, mi_new_n(4, 15), mi_free(p))                                             \
	X(posix_memalign, 1, 16, 16, mi_posix_memalign(&p, 64, 16) ? NULL : p, mi_free(p))         \
	X(reallocarr, 2, 7001, 7000, (p = mi_malloc(1), mi_reallocarr(&p, 7, 1000) ? NULL : p),    \
	  mi_free(p))                                                                              \
	X(reallocf, 3, 35 + TOO_MUCH, 18,                                                          \
	  (p = mi_reallocf(mi_malloc(17), TOO_MUCH)) ? NULL : mi_malloc(18), mi_free(p))           \
	X(realpath, 1, 2, 2, mi_realpath(mi_realpath("/.", buffer), NULL), mi_free(p))             \
	X(small, 1, 19, 19, mi_zalloc_small(19), mi_free(p))                                       \
	X(strdup, 1, 6, 6, mi_strdup("hello"), mi_free(p))                                         \
	X(strndup, 1, 4, 4, mi_heap_strndup(heap, "hello", 3), mi_free(p))

static void start(void)
{
	mi_heap_delete(mi_heap_new());
	heap = mi_heap_new();
}

static void free_many(void)
{
	if (!mi_heap_malloc(heap, 100))
		abort();
	mi_heap_destroy(heap);
}
#else
#include <gperftools/tcmalloc.h>
void *tc_new(size_t size);
void *tc_newarray(size_t size);
void tc_delete(void *block);
void tc_deletearray_sized(void *block, size_t size);
#define CASES(X)                                                                                   \
	X(array, 1, 11, 11, tc_newarray(11), tc_deletearray_sized(p, 11))                          \
	X(calloc, 1, 24, 24, tc_calloc(2, 12), tc_cfree(p))                                        \
	X(memalign, 1, 13, 13, tc_memalign(64, 13), tc_free(p))                                    \
	X(new, 1, 14, 14, tc_new(14), tc_delete(p))                                                \
	X(no_handler, 1, 15, 15, tc_malloc_skip_new_handler(15), tc_free_sized(p, 15))             \
	X(realloc, 2, 5001, 5000, tc_realloc(tc_malloc(1), 5000), tc_free(p))

static void start(void)
{
}

static void free_many(void)
{
}
#endif

static void *volatile kept;

#define DEFINE(name, calls, bytes, block, take, give)                                              \
	static __attribute__((noinline)) void by_##name(void)                                      \
	{                                                                                          \
		void *p;                                                                           \
		kept = (take);                                                                     \
		kept = p = (take);                                                                 \
		give;                                                                              \
		kept = NULL;                                                                       \
	}
CASES(DEFINE)

#define RUN(name, ...) by_##name();
#define CALLS(name, calls, ...) printf(" by_" #name "=%d", 2 * (calls));
#define BYTES(name, calls, bytes, ...) printf(" by_" #name "=%ld", 2L * (bytes));
#define LEAKED(name, calls, bytes, block, ...) printf(" by_" #name "=%d", block);

int main(int argc, char **argv)
{
	start();
	CASES(RUN)
	if (argc > 1 && !strcmp(argv[1], "many"))
		free_many();
	CASES(CALLS)
	CASES(BYTES)
	CASES(LEAKED)
	return 0;
}
