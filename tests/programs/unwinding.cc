// Every way to unwind a stack, past cleanups that call only library code, which plain uftrace runs
// twice. Prints how many ran.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <locale>
#include <pthread.h>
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

static KEPT void throws_again(const std::exception_ptr &error)
{
	const Guard guard;
	std::rethrow_exception(error);
}

static KEPT int compare(const void *, const void *)
{
	thrower();
	return 0;
}

static inline __attribute__((always_inline)) void sorts()
{
	char items[2] = {};
	std::qsort(items, 2, 1, compare);
}

static inline __attribute__((always_inline)) void swallows()
{
	try {
		sorts();
	} catch (const std::exception &) {
	}
}

// Only the outermost call catches, and allocates.
static KEPT void recurses(int depth, bool catches)
{
	if (depth < 0)
		return;
	if (!catches)
		return depth ? recurses(depth - 1, false) : thrower();
	try {
		recurses(depth, false);
	} catch (const std::exception &) {
		kept = std::calloc(1, 8);
	}
}

static KEPT void leaves()
{
	const Guard guard;
	pthread_exit(nullptr);
}

static KEPT void *leaving_thread(void *)
{
	const Guard guard;
	kept = std::calloc(1, 8);
	leaves();
	return nullptr;
}

// Seven allocations of its own, each after an exception.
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
	try {
		throws_again(std::make_exception_ptr(1));
	} catch (int) {
		kept = std::calloc(1, 8);
	}
	for (int round = 0; round < 2; round++) {
		swallows();
		kept = std::calloc(1, 8);
	}
	recurses(3, true);
	kept = std::calloc(1, 8);
}

// NOLINTNEXTLINE(bugprone-exception-escape): catcher() catches them all
int main()
{
	catcher();
	std::thread(catcher).join();
	pthread_t thread;
	pthread_create(&thread, nullptr, leaving_thread, nullptr);
	pthread_join(thread, nullptr);
	kept = std::calloc(1, 8);
	std::printf("%d cleanups\n", cleanups);
}
