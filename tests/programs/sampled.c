/* Allocates amounts that are known by construction, for estimates to be held against. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define SLOTS 4000

static void *volatile sink;
/* A call through these hides that glibc's realloc jumps to its malloc. */
static void *(*volatile resize)(void *, size_t) = realloc;

static APART void tiny(void)
{
	for (int i = 0; i < 1000000; i++)
		/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): 0 is a case */
		free(sink = malloc(i % 2 ? 8 : 0));
}

static APART void huge(void)
{
	for (int i = 0; i < 50; i++)
		sink = calloc(1 << 10, 1 << 10);
}

/* Each round is as long as the test's period. A fixed interval would pick only one of the two. */
static APART void periodic_small(void)
{
	sink = malloc(1023);
}

static APART void periodic_large(void)
{
	free(sink = malloc(16384 - 1024 - 1));
}

static APART void regrows(void)
{
	for (int i = 0; i < 10000; i++) {
		void *block = resize(NULL, 100);
		sink = resize(block, 1000);
		free(sink);
	}
}

/* The heap is level for long, and the highest of its estimates would be too high. */
static APART void *churns(void *unused)
{
	static void *slots[SLOTS];
	for (int i = 0; i < 100 * SLOTS; i++) {
		free(slots[i % SLOTS]);
		slots[i % SLOTS] = malloc(500);
	}
	for (int i = 0; i < SLOTS; i++)
		free(slots[i]);
	return unused;
}

int main(int count, char **words)
{
	pthread_t thread;
	if (count > 1 && !strcmp(words[1], "churns"))
		return pthread_create(&thread, NULL, churns, NULL) || pthread_join(thread, NULL);
	tiny();
	huge();
	for (int i = 0; i < 5000; i++) {
		periodic_small();
		periodic_large();
	}
	regrows();
	return 0;
}
