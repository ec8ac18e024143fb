/* A thread that leaves by pthread_exit(), in C, where no cleanup reports it. */
#include <pthread.h>
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) void *leaves(void *result)
{
	kept = calloc(1, 8);
	pthread_exit(result);
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, leaves, NULL);
	pthread_join(thread, NULL);
	kept = calloc(1, 8);
	return 0;
}
