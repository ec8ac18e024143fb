/* Sizes that are the second argument in the source, but not in the second register. */
#include <cstddef>

#ifdef __clang__
#define APART static __attribute__((noinline, optnone))
#else
#define APART static __attribute__((noipa))
#endif

struct Large {
	long a, b, c;
};

struct Pair {
	long a, b;
};

APART void after_double(double, size_t)
{
}
APART void after_pair(Pair, size_t)
{
}
APART void after_large(Large, size_t)
{
}
APART void narrow(long, unsigned)
{
}

APART Large returns_large(long a, size_t)
{
	return { a, 1, 1 };
}

int main()
{
	after_double(1.5, 10);
	after_pair({ 1, 2 }, 20);
	after_large({ 1, 2, 3 }, 30);
	returns_large(7, 40);
	/* The ABI leaves the upper half of the register undefined. */
	void (*volatile wide)(long, long) = reinterpret_cast<void (*)(long, long)>(narrow);
	wide(1, 0x500000000 + 50);
}
