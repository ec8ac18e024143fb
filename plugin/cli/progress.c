#include "cli/progress.h"

#include <signal.h>
#include <time.h>

static void *tick(void *context)
{
	struct cb_progress *progress = context;
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	unsigned seconds = 0;
	for (deadline.tv_sec++; sem_clockwait(&progress->done, CLOCK_MONOTONIC, &deadline);
	     deadline.tv_sec++) {
		unsigned long long megabytes = progress->profile->progress >> 20;
		fprintf(stderr, "\rcallblame: reading... %u s", ++seconds);
		if (megabytes)
			fprintf(stderr, ", %llu MB", megabytes);
	}
	if (seconds)
		fprintf(stderr, "\r%50s\r", "");
	return NULL;
}

void cb_progress_start(struct cb_progress *progress, const struct cb_profile *profile)
{
	if (!isatty(STDERR_FILENO) || sem_init(&progress->done, 0, 0))
		return;
	progress->profile = profile;
	/* Signals are the main thread's business. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	progress->running = !pthread_create(&progress->thread, NULL, tick, progress);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void cb_progress_deinit(struct cb_progress *progress)
{
	if (!progress->running)
		return;
	sem_post(&progress->done);
	pthread_join(progress->thread, NULL);
}
