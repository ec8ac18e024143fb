/* Does one thing very many times: crowd WHAT COUNT [MORE]. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static void *volatile sink;
static char **words;
static long count, more;
static pthread_barrier_t barrier;

static APART void once(void)
{
	sink = malloc(10);
}

static void forks(void)
{
	while (count--) {
		if (!fork()) {
			once();
			_exit(0);
		}
		wait(NULL);
	}
}

static void execs(void)
{
	char left[32];
	snprintf(left, sizeof(left), "%ld", count - 1);
	once();
	if (count > 1)
		execl(words[0], words[0], words[1], left, NULL);
}

static void dlopens(void)
{
	while (count--) {
		dlclose(dlopen(words[3], RTLD_NOW));
		once();
	}
}

static void run_threads(long threads, void *(*work)(void *))
{
	pthread_t *ids = calloc(threads, sizeof(*ids));
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 10);
	pthread_barrier_init(&barrier, NULL, threads);
	for (long i = 0; i < threads; i++)
		if (pthread_create(&ids[i], &attributes, work, NULL))
			abort();
	for (long i = 0; i < threads; i++)
		pthread_join(ids[i], NULL);
	free(ids);
}

static void *holds_one(void *unused)
{
	void *volatile block = malloc(100);
	pthread_barrier_wait(&barrier);
	free(block);
	return unused;
}

static void live_threads(void)
{
	run_threads(count, holds_one);
}

static void threads_in_turn(void)
{
	while (count--)
		run_threads(1, holds_one);
}

static void *churns(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (long i = 0; i < more / count; i++) {
		void *volatile block = malloc(8192);
		free(block);
	}
	return unused;
}

/* MORE allocations in all. */
static void busy_threads(void)
{
	run_threads(count, churns);
}

/* The bits of `path` choose the call sites, so each number has its own stack. */
static APART void branch(unsigned long path, int depth) /* NOLINT(misc-no-recursion) */
{
	if (!depth) {
		free(sink = malloc(8));
	} else if (path & 1) {
		branch(path >> 1, depth - 1);
		__asm__ volatile("nop");
	} else {
		branch(path >> 1, depth - 1);
		__asm__ volatile("nop; nop");
	}
}

static void stacks(void)
{
	for (long i = 0; i < count; i++)
		branch(i, 26);
	puts("done");
}

/* Until its input ends. */
static void holds_stacks(void)
{
	stacks();
	fflush(stdout);
	getchar();
}

static void locks_memory(void)
{
	if (mlockall(MCL_CURRENT | MCL_FUTURE))
		abort();
	stacks();
}

int main(int word_count, char **given)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "forks", forks },
		{ "execs", execs },
		{ "dlopens", dlopens },
		{ "live_threads", live_threads },
		{ "threads_in_turn", threads_in_turn },
		{ "busy_threads", busy_threads },
		{ "stacks", stacks },
		{ "holds_stacks", holds_stacks },
		{ "locks_memory", locks_memory },
	};
	words = given;
	for (size_t i = 0; word_count > 2 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (!strcmp(words[1], modes[i].name)) {
			count = strtol(words[2], NULL, 10);
			more = word_count > 3 ? strtol(words[3], NULL, 10) : 0;
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
