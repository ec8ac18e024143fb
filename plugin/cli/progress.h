/* A line on standard error for work that takes over a second, on a terminal only. */
#ifndef CALLBLAME_PROGRESS_H
#define CALLBLAME_PROGRESS_H

#include <pthread.h>
#include <semaphore.h>

#include "callblame/profile.h"

/* Zero shows nothing. */
struct cb_progress {
	const struct cb_profile *profile;
	bool running;
	pthread_t thread;
	sem_t done;
};

void cb_progress_start(struct cb_progress *progress, const struct cb_profile *profile);

/* Wipes the line. */
void cb_progress_deinit(struct cb_progress *progress);

#endif
