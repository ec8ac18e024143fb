// One function for each allocator that hands its work to another. Each allocates 64 bytes once,
// but for the last two.
#include <cstdlib>
#include <malloc.h>
#include <new>

struct Plain {
	char bytes[32];
};

struct alignas(64) Aligned {
	char bytes[64];
};

static void *volatile sink;
static void *volatile null;

#define CASE(name, expression)                                                                     \
	static void name()                                                                         \
	{                                                                                          \
		sink = expression;                                                                 \
	}

CASE(use_malloc, malloc(64))
CASE(use_calloc, calloc(16, 4))
CASE(use_realloc, realloc(null, 64))
CASE(use_reallocarray, reallocarray(null, 16, 4))
CASE(use_memalign, memalign(8, 64))
CASE(use_aligned_alloc, aligned_alloc(64, 64))
CASE(use_new, operator new(64))
CASE(use_array, new Plain[2])
CASE(use_nothrow, operator new(64, std::nothrow))
CASE(use_nothrow_array, new (std::nothrow) Plain[2])
CASE(use_aligned, new Aligned)
CASE(use_aligned_nothrow_array, new (std::nothrow) Aligned[1])

static void use_posix_memalign()
{
	void *block = nullptr;
	if (!posix_memalign(&block, 8, 64))
		sink = block;
}

static void use_placement()
{
	sink = new (sink) Plain;
}

static void use_two()
{
	sink = realloc(sink, 64);
	sink = malloc(64);
}

int main()
{
	use_malloc();
	use_calloc();
	use_realloc();
	use_reallocarray();
	use_two();
	use_memalign();
	use_aligned_alloc();
	use_new();
	use_array();
	use_nothrow();
	use_nothrow_array();
	use_aligned();
	use_aligned_nothrow_array();
	use_posix_memalign();
	use_placement();
	return 0;
}
