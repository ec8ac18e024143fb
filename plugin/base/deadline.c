#include "callblame/deadline.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigjmp_buf escape;
static volatile sig_atomic_t working;

static void on_deadline(int number)
{
	(void)number;
	if (working)
		siglongjmp(escape, 1);
}

static bool call(timer_t timer, long nanoseconds, void (*work)(void *), void *context)
{
	if (sigsetjmp(escape, 0))
		return false;
	working = true;
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = nanoseconds }, NULL);
	work(context);
	working = false;
	return true;
}

/* The signal is borrowed only for the call, since the process may be a host's. */
bool cb_with_deadline(long nanoseconds, void (*work)(void *context), void *context)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX - 1 };
	event._sigev_un._tid = gettid();
	timer_t timer;
	if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer)) {
		work(context);
		return true;
	}

	struct sigaction before;
	sigset_t wanted, mask;
	sigemptyset(&wanted);
	sigaddset(&wanted, event.sigev_signo);
	pthread_mutex_lock(&lock);
	sigaction(event.sigev_signo, &(struct sigaction){ .sa_handler = on_deadline }, &before);
	pthread_sigmask(SIG_UNBLOCK, &wanted, &mask);
	bool finished = call(timer, nanoseconds, work, context);
	working = false;
	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	sigaction(event.sigev_signo, &before, NULL);
	pthread_mutex_unlock(&lock);
	return finished;
}
