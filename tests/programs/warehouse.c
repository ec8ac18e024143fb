/* A heap with a known life, for the page: a peak in the middle, a steady leak and temporaries. */
#include <stdlib.h>
#include <unistd.h>

#define DAYS 40

static void *volatile last;

static inline __attribute__((always_inline)) void print_label(void)
{
	last = malloc(16); /* label */
	free(last);
}

__attribute__((noinline)) static void lose_parcels(void)
{
	last = malloc(3000); /* large parcel */
	last = malloc(1000); /* small parcel */
}

__attribute__((noinline)) static void *rent_hall(void)
{
	return last = malloc(400000);
}

int main(int count, char **words)
{
	void *hall = NULL;
	for (int day = 0; day < DAYS; day++) {
		if (day == DAYS / 4)
			hall = rent_hall();
		if (day == 3 * DAYS / 4)
			free(hall);
		print_label();
		lose_parcels();
		/* Its argument is the milliseconds of each of these eight pauses. */
		if (count > 1 && day % 5 == 2)
			usleep(1000 * strtol(words[1], NULL, 10));
	}
	return 0;
}
