/* What only arm64 has. With -DLIBRARY, this is a library whose code BTI guards. */
#ifdef __aarch64__
#include <arm_sve.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "callers.h"

#define APART __attribute__((noipa))

void *signs(size_t size), *lands(size_t size);

#ifdef LIBRARY
APART void *signs(size_t size)
{
	void *volatile block = malloc(size);
	return block;
}

APART void *lands(size_t size)
{
	return signs(size);
}
#else
static void *volatile sink;
static volatile sig_atomic_t forks, failures, is_child;

/* It also prints whether the library's code is still guarded. */
static void guarded(void)
{
	void *(*volatile pointers[])(size_t) = { signs, lands };
	for (int i = 0; i < 1000; i++)
		free(pointers[i % 2](8));
	if (!fork()) {
		((void (*)(void))((char *)pointers[1] + 8))();
		_exit(0);
	}
	int status;
	say(wait(&status) > 0 && WTERMSIG(status) == SIGILL ? "guarded" : "open");
}

APART static double weighs(double a, double b, double c, double d, double e, double f, double g,
			   long double h)
{
	return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * (double)h;
}

APART static svint64_t doubles(svint64_t numbers)
{
	return svadd_x(svptrue_b64(), numbers, numbers);
}

static void vectors(void)
{
	char line[64];
	snprintf(line, sizeof(line), "%g %ld", weighs(1, 2, 3, 4, 5, 6, 7, 8),
		 svaddv(svptrue_b64(), doubles(svindex_s64(1, 1))));
	say(line);
}

/* A pool that tags its blocks' top byte, and takes them back with another tag. */
APART static void *tagged_take(size_t size)
{
	static char room[4096];
	static size_t used;
	return room + (used += size) + ((uintptr_t)0x5a << 56);
}

APART static void tagged_give(void *block)
{
	sink = block;
}

KEPT void keeps_tagged(void)
{
	static void *volatile kept;
	tagged_give((char *)tagged_take(100) + ((uintptr_t)1 << 56));
	tagged_take(10);
	kept = (char *)malloc(33) + ((uintptr_t)0xa5 << 56);
	(void)kept;
}

static void tags(void)
{
	keeps_tagged();
}

CALLER(in_child, 1, 11)
CALLER(in_loop, 1, 100)

static void fork_on_tick(int number)
{
	int status = 0;
	if (is_child || forks == 40)
		return;
	forks++;
	if (!(is_child = !_Fork()))
		failures += wait(&status) < 0 || status;
	ualarm(is_child ? 0 : 1000 + 10 * number, 0);
}

/* A program cannot step itself here, so a timer interrupts the hooks. */
static void forks_in_hooks(void)
{
	signal(SIGALRM, fork_on_tick);
	for (ualarm(1000, 0); forks < 40 && !is_child;)
		in_loop();
	if (is_child) {
		in_child();
		_exit(0);
	}
	say(failures ? "failed" : "lived");
}

static void *waits(void *unused)
{
	epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1);
	say("woken");
	return unused;
}

/* Counts in SVE registers, with no system call, while a snapshot sends this thread to scan. */
static void is_scanned(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, waits, NULL);
	sink = malloc(1);
	char pid[16];
	snprintf(pid, sizeof(pid), "%d", getpid());
	if (symlink(pid, "ready"))
		abort();
	while (access("stop", F_OK)) {
		svint64_t sums = svdup_s64(0), steps = svindex_s64(1, 1);
		for (long i = 0; i < 1000000; i++)
			sums = svadd_x(svptrue_b64(), sums, steps);
		if (svaddv(svptrue_b64(), sums) != 1000000 * svaddv(svptrue_b64(), steps))
			say("wrong");
	}
	say("done");
}

MAIN(MODE(guarded), MODE(vectors), MODE(tags), MODE(forks_in_hooks), MODE(is_scanned))
#endif
#endif
