/* Allocations with known callers and sizes, on two threads: shop [ORDERS]. */
#include <pthread.h>
#include <stdlib.h>

static void *volatile last;

static void wrap(size_t size)
{
	free(last = malloc(size));
}

static void order(void)
{
	wrap(10);
}

static void gift(void)
{
	wrap(100);
}

static void *invoice(void *unused)
{
	for (int i = 0; i < 10; i++)
		free(last = malloc(5000));
	return unused;
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 60; left > 0; left--)
		order();
	for (int i = 0; i < 30; i++)
		gift();
	pthread_t thread;
	return pthread_create(&thread, NULL, invoice, NULL) || pthread_join(thread, NULL);
}
