/* A thread that leaves by pthread_exit() or, given "c11", by thrd_exit(): in C, where no cleanup
 * reports it. Fails if its result is lost. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

static void *volatile kept;

static __attribute__((noinline)) void *leaves(void *way)
{
	kept = calloc(1, 8);
	if (!strcmp(way, "c11"))
		thrd_exit(-7);
	pthread_exit(way);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	void *way = argv[argc - 1], *result;
	pthread_create(&thread, NULL, leaves, way);
	pthread_join(thread, &result);
	kept = calloc(1, 8);
	return strcmp(way, "c11") ? result != way : (long)result != -7;
}
