#include "callblame/thread.h"

static void *begin(void *context)
{
	struct cb_side_thread *thread = context;
	sched_setaffinity(0, sizeof(thread->cpus), &thread->cpus);
	thread->work(thread->context);
	return NULL;
}

/* The kernel often queues a new thread behind its maker, for longer than its work takes. So it is
 * made on another core, and then frees itself to move. */
bool cb_side_thread_start(struct cb_side_thread *thread, void (*work)(void *context), void *context)
{
	*thread = (struct cb_side_thread){ .work = work, .context = context };
	pthread_attr_t attributes;
	if (sched_getaffinity(0, sizeof(thread->cpus), &thread->cpus) ||
	    pthread_attr_init(&attributes))
		return false;
	cpu_set_t others = thread->cpus;
	CPU_CLR(sched_getcpu(), &others);
	if (CPU_COUNT(&others))
		pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);
	thread->running = !pthread_create(&thread->id, &attributes, begin, thread);
	pthread_attr_destroy(&attributes);
	return thread->running;
}

void cb_side_thread_join(struct cb_side_thread *thread)
{
	if (thread->running)
		pthread_join(thread->id, NULL);
	thread->running = false;
}
