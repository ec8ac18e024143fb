/* A thread for work that is over in milliseconds. */
#ifndef CALLBLAME_THREAD_H
#define CALLBLAME_THREAD_H

#include <pthread.h>
#include <sched.h>

#include "callblame/util.h"

/* Zero is not running. It must not move while it runs. */
struct cb_side_thread {
	pthread_t id;
	bool running;	/* it is not joined yet */
	cpu_set_t cpus; /* those that its maker may use */
	void (*work)(void *context);
	void *context;
};

/* Starts it on another core than the caller's, if there is one. False if it cannot be made. */
bool cb_side_thread_start(struct cb_side_thread *thread, void (*work)(void *context),
			  void *context);

/* Does nothing if it is not running. */
void cb_side_thread_join(struct cb_side_thread *thread);

#endif
