/* Each mode has a part whose own peak is known, and is not at the moment of the whole heap's. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define THREADS 4

static void *volatile blocks[THREADS + 2];
static pthread_barrier_t barrier;

static APART void big(void)
{
	free(blocks[0] = malloc(1000000));
	blocks[0] = NULL;
}

static APART void take(int index, size_t size)
{
	blocks[index] = malloc(size);
}

/* Its peak is 700 + `size`. Its frame exists only in the debug information. */
static inline __attribute__((always_inline)) void parse(size_t size)
{
	take(0, 700);
	blocks[1] = malloc(size);
	free(blocks[1]);
	blocks[0] = realloc(blocks[0], 750);
	free(blocks[0]);
}

static APART void *work(void *index)
{
	take(*(int *)index, 100);
	pthread_barrier_wait(&barrier);
	return NULL;
}

/* The threads hold their blocks at once, and another frees them. */
static void threads(void)
{
	pthread_t all[THREADS];
	pthread_barrier_init(&barrier, NULL, THREADS);
	static int indexes[THREADS] = { 0, 1, 2, 3 };
	for (int i = 0; i < THREADS; i++)
		pthread_create(&all[i], NULL, work, &indexes[i]);
	for (int i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
	for (int i = 0; i < THREADS; i++)
		free(blocks[i]);
}

int main(int count, char **words)
{
	big();
	if (count > 1 && !strcmp(words[1], "threads")) {
		threads();
		threads();
	} else if (count > 1 && !strcmp(words[1], "child")) {
		parse(100);
		if (!fork())
			parse(5000);
		wait(NULL);
	} else {
		parse(count > 1 ? strtoul(words[1], NULL, 10) : 100);
	}
	return 0;
}
