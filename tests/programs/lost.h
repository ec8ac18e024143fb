/* For programs that lose blocks whose sizes are known, and keep others in ways that a scan could
 * miss. Only functions named lose_* allocate what is lost. */
#ifndef CALLBLAME_TEST_LOST_H
#define CALLBLAME_TEST_LOST_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "callers.h"

#define APART static __attribute__((noinline))
#define PAGE 4096

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,performance-no-int-to-ptr): the leaks are the point */
struct node {
	struct node *next;
	char payload[32];
};

static void *volatile sink;
static __thread void *volatile kept_by_thread;
static atomic_int ready;

/* The compiler must not see that a block goes unused. */
#define block(size)                                                                                \
	({                                                                                         \
		void *made = sink = calloc(1, size);                                               \
		sink = NULL;                                                                       \
		made;                                                                              \
	})

#if __has_attribute(zero_call_used_regs)
#define WIPES_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define WIPES_REGISTERS
#endif

/* Calls that have returned leave words behind, in frames and registers. Whether later ones
 * overwrite them depends on the code that glibc chooses for the processor. */
APART WIPES_REGISTERS void wipe_stack(void)
{
	volatile char room[16384];
	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 0;
}

APART struct node *lose_tail(int count)
{
	struct node *first = NULL;
	while (count--) {
		struct node *node = block(sizeof(*node));
		node->next = first;
		first = node;
	}
	return first;
}

APART void lose_head(void)
{
	struct node *tail = lose_tail(100), *volatile *head = block(16);
	*head = tail;
}

/* All that leads to it is a block that was freed. */
APART void lose_by_free(size_t holder_size)
{
	void *volatile *holder = block(holder_size);
	holder[5] = block(77);
	free((void *)holder);
}

APART void *lose_in_thread(void *argument)
{
	(void)argument;
	kept_by_thread = block(21);
	void *volatile local = block(22);
	(void)local;
	return NULL;
}

static void *keep_on_stack(void *argument)
{
	void *volatile local = block(31);
	kept_by_thread = block(32);
	ready++;
	if (epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1))
		abort();
	return local ? argument : NULL;
}

/* The only pointer to each child moves about in registers, and through realloc. */
static void *keep_moving(void *argument)
{
	void **array = block(64 * sizeof(*array));
	for (int i = 0; i < 64; i++)
		array[i] = block(33);
	ready++;
	for (unsigned round = 0; array; round++) {
		void *first = array[0];
		memmove(array, array + 1, 63 * sizeof(*array));
		array[63] = first;
		array = realloc(array, 64 * sizeof(*array) << round % 12);
	}
	return argument;
}

APART void lose_argument(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, lose_in_thread, block(23));
	pthread_join(thread, NULL);
}

static void threads(void)
{
	pthread_t thread;
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, i ? keep_moving : keep_on_stack, NULL);
	while (ready < 4)
		sched_yield();
	lose_argument();
}

static void freed(void)
{
	lose_by_free(64);
	lose_by_free(2000);
}

/* Loses a list for each line, and fails if a call is interrupted. */
static void serve(void)
{
	threads();
	int events = epoll_create1(0);
	epoll_ctl(events, EPOLL_CTL_ADD, 0, &(struct epoll_event){ .events = EPOLLIN });
	for (char line[16];;) {
		wipe_stack();
		printf("%d\n", getpid());
		fflush(stdout);
		if (epoll_wait(events, &(struct epoll_event){ 0 }, 1, -1) != 1)
			abort();
		if (read(0, line, sizeof(line)) <= 0)
			return;
		lose_head();
	}
}

/* NOLINTEND(clang-analyzer-unix.Malloc,performance-no-int-to-ptr) */

/* main(), which runs the mode that each argument names, in turn. */
#define EACH_MODE(...)                                                                             \
	int main(int count, char **words)                                                          \
	{                                                                                          \
		static const struct mode modes[] = { MODE(threads),                                \
						     MODE(freed),                                  \
						     MODE(serve),                                  \
						     { "wipe", wipe_stack },                       \
						     __VA_ARGS__ };                                \
		for (int word = 1; word < count; word++)                                           \
			for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)                \
				if (!strcmp(words[word], modes[i].name))                           \
					modes[i].run();                                            \
		return 0;                                                                          \
	}

#endif
