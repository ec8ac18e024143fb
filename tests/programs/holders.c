/* `keep` holds 1,000 bytes to the end, `batch` 4,000 for a while, and `scratch` 3 short-lived
 * blocks. Its argument is the number of times that `drip` then loses 10 bytes. With a second, it
 * pauses for so many milliseconds in each hundred, so that a timeline shows the growth.
 */
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

static void keep(void)
{
	kept = malloc(1000);
}

static void *batch(void)
{
	return malloc(4000);
}

static void scratch(void)
{
	free(malloc(8));
}

static void drip(void)
{
	kept = malloc(10);
}

int main(int argc, char **argv)
{
	void *block = batch();
	keep();
	free(block);
	for (int i = 0; i < 3; i++)
		scratch();
	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--) {
		if (argc > 2 && i % 100 == 50)
			usleep(1000 * strtol(argv[2], NULL, 10));
		drip();
	}
	return 0;
}
