/* malloc_loop THREADS ROUNDS [watched|hold|fiber]: each thread allocates and frees, 15 frames deep.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define DEPTH 12
#define MOST_THREADS 256
#define FIBER_STACK (1 << 16)

static long rounds;
static const char *mode = "";

static __attribute__((noinline)) long watched(long value)
{
	__asm__ volatile("" : "+r"(value));
	return value * 3 + 1;
}

static __attribute__((noinline)) void allocate(void)
{
	int holds = !strcmp(mode, "hold");
	for (long i = 0; i < rounds; i++) {
		void *volatile block = malloc(16 + 8 * (size_t)(i % 4));
		if (!holds)
			free(block);
	}
}

static __attribute__((noinline)) void call(void)
{
	for (long i = 0; i < rounds; i++)
		rounds += !watched(i);
}

static __attribute__((noinline)) void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else if (!strcmp(mode, "watched"))
		call();
	else
		allocate();
	__asm__ volatile("");
}

static void start_fiber(void)
{
	descend(DEPTH);
}

static void run_on_fiber(void)
{
	ucontext_t scheduler, fiber;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ malloc(FIBER_STACK), 0, FIBER_STACK };
	fiber.uc_link = &scheduler;
	makecontext(&fiber, start_fiber, 0);
	swapcontext(&scheduler, &fiber);
	free(fiber.uc_stack.ss_sp);
}

static void *work(void *result)
{
	if (!strcmp(mode, "fiber"))
		run_on_fiber();
	else
		descend(DEPTH);
	return result;
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_THREADS];
	long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	if (count < 1 || count > MOST_THREADS)
		return 2;
	rounds = strtol(argv[2], NULL, 10);
	mode = argc > 3 ? argv[3] : mode;
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
