// Cleanups that call only library code, which plain uftrace runs twice. Prints how many ran.
#include <cstdio>
#include <cstdlib>
#include <locale>
#include <stdexcept>
#include <thread>

#define KEPT __attribute__((noinline))

static int cleanups;
static void *volatile kept;

struct Guard {
	__attribute__((always_inline, no_instrument_function)) ~Guard()
	{
		if (__atomic_add_fetch(&cleanups, 1, __ATOMIC_RELAXED) > 1000)
			std::abort();
	}
};

static KEPT void thrower()
{
	throw std::runtime_error("thrown");
}

static KEPT void passes_through()
{
	const Guard guard;
	thrower();
}

static KEPT void rethrows()
{
	const Guard guard;
	try {
		passes_through();
	} catch (const std::exception &) {
		throw;
	}
}

// Three allocations of its own, each after an exception.
static KEPT void catcher()
{
	for (int round = 0; round < 2; round++) {
		try {
			rethrows();
		} catch (const std::exception &) {
			kept = std::calloc(1, 8);
		}
	}
	try {
		const std::locale missing(
			"no such locale"); // unwinds through libstdc++'s own cleanups
	} catch (const std::exception &) {
		kept = std::calloc(1, 8);
	}
}

// NOLINTNEXTLINE(bugprone-exception-escape): catcher() catches them all
int main()
{
	catcher();
	std::thread(catcher).join();
	std::printf("%d cleanups\n", cleanups);
}
