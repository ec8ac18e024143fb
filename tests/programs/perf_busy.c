/* Burns time in known places, or touches fresh pages from known functions and CPUs.
 * With -DLIBRARY=NAME it is a library whose function NAME allocates. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *volatile sink;

#ifdef LIBRARY

static void LIBRARY(void)
{
	sink = malloc(1);
}

void entry(void);
void entry(void)
{
	LIBRARY();
}

#else

#if __has_attribute(optimize)
#define FRAMELESS __attribute__((noinline, optimize("O2", "omit-frame-pointer")))
#else
#define FRAMELESS
#endif

FRAMELESS static void spin(long rounds)
{
	for (; rounds; rounds--)
		sink = NULL;
}

static void heavy(void)
{
	spin(200000000);
}

static void recurse(int depth)
{
	for (long i = 0; i < 10000000; i++)
		sink = NULL;
	if (depth)
		recurse(depth - 1);
}

static volatile char *fresh(long pages)
{
	size_t length = (size_t)(pages * getpagesize());
	void *block =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (block == MAP_FAILED)
		abort();
	madvise(block, length, MADV_NOHUGEPAGE);
	return block;
}

static void write_pages(volatile char *block, long pages)
{
	for (long i = 0; i < pages; i++)
		block[i * getpagesize()] = 1;
}

/* Reading an untouched page gives perf no physical address. */
static void read_pages(volatile char *block, long pages)
{
	for (long i = 0; i < pages; i++)
		(void)block[i * getpagesize()];
}

/* The second library is loaded where the first was. */
static void call_library(const char *path, int times)
{
	void *library = dlopen(path, RTLD_NOW);
	if (!library)
		abort();
	void (*entry)(void) = (void (*)(void))dlsym(library, "entry");
	while (times--)
		entry();
	dlclose(library);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "pages")) {
		write_pages(fresh(300), 300);
		read_pages(fresh(200), 200);
	} else if (!strcmp(mode, "libraries")) {
		call_library("./first.so", 3);
		call_library("./other.so", 4);
	} else {
		heavy();
		recurse(3);
	}
	return 0;
}

#endif
