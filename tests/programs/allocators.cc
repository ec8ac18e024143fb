// Calls each allocator three times, from a function named after it.
#include <cstdlib>
#include <malloc.h>
#include <new>

#define CALLER(name, ...)                                                                          \
	static __attribute__((noinline)) void by_##name()                                          \
	{                                                                                          \
		kept = __VA_ARGS__;                                                                \
	}

static void *volatile kept;
static void *volatile nothing;
static void *aligned;
static constexpr std::align_val_t line{ 64 };

CALLER(malloc, malloc(1))
CALLER(calloc, calloc(2, 5))
CALLER(realloc, realloc(nothing, 11))
CALLER(regrow, realloc(kept, 12))
CALLER(reallocarray, reallocarray(nothing, 2, 7))
CALLER(aligned_alloc, aligned_alloc(64, 128))
CALLER(posix_memalign, posix_memalign(&aligned, 64, 15) ? nullptr : aligned)
CALLER(memalign, memalign(64, 16))
CALLER(valloc, valloc(17))
CALLER(pvalloc, pvalloc(18))
CALLER(new, operator new(19))
CALLER(array, operator new[](20))
CALLER(nothrow, operator new(21, std::nothrow))
CALLER(nothrow_array, operator new[](22, std::nothrow))
CALLER(aligned_new, operator new(23, line))
CALLER(aligned_array, operator new[](24, line))
CALLER(aligned_nothrow, operator new(25, line, std::nothrow))
CALLER(aligned_nothrow_array, operator new[](26, line, std::nothrow))
CALLER(placement, new (&aligned) int)

int main()
{
	for (int round = 0; round < 3; round++) {
		by_malloc();
		by_calloc();
		by_realloc();
		by_regrow();
		by_reallocarray();
		by_aligned_alloc();
		by_posix_memalign();
		by_memalign();
		by_valloc();
		by_pvalloc();
		by_new();
		by_array();
		by_nothrow();
		by_nothrow_array();
		by_aligned_new();
		by_aligned_array();
		by_aligned_nothrow();
		by_aligned_nothrow_array();
		by_placement();
	}
}
