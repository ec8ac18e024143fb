#include "cli/duration.h"

#include <poll.h>
#include <time.h>

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

enum cb_wait_end cb_wait_for(double *seconds, int signals, int other)
{
	struct pollfd waits[] = { { signals, POLLIN, 0 }, { other, POLLIN, 0 } };
	double start = now(), limit = *seconds;
	for (*seconds = 0; *seconds < limit && !waits[0].revents && !waits[1].revents;
	     *seconds = now() - start)
		poll(waits, CB_COUNT(waits), (int)((limit - *seconds) * 1000) + 1);
	return waits[0].revents	  ? CB_SIGNAL_CAME
	       : waits[1].revents ? CB_OTHER_ENDED
				  : CB_TIME_IS_UP;
}
