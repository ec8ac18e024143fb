/* Allocations that are left by an exception or a longjmp, and then others, deeper in the stack. */
#include <csetjmp>
#include <cstddef>
#include <new>

#ifdef __clang__
#define APART static __attribute__((noinline, optnone))
#else
#define APART static __attribute__((noipa))
#endif

static char *volatile sink;
static volatile size_t huge = size_t(1) << 55;
static std::jmp_buf landing;

APART void refused()
{
	sink = new char[huge];
}

APART void keeps()
{
	sink = new char[300];
}

APART void drops()
{
	sink = new char[5000];
	delete[] sink;
}

APART void deeper(int levels)
{
	volatile char room[200];
	room[0] = 0;
	if (levels)
		deeper(levels - 1);
	else
		keeps(), drops();
	room[1] = room[0];
}

int main()
{
	try {
		refused();
		return 1;
	} catch (const std::bad_alloc &) {
	}
	deeper(5);
	std::set_new_handler([] { std::longjmp(landing, 1); }); // NOLINT(cert-err52-cpp): the point
	if (!setjmp(landing)) {					// NOLINT(cert-err52-cpp)
		refused();
		return 1;
	}
	deeper(9);
}
