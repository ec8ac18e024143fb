#include "cli/duration.h"

#include <poll.h>
#include <strings.h>
#include <time.h>

#define LONGEST_SECONDS 1e6

struct cb_error *cb_parse_duration(const char *option, const char *text, double *ret)
{
	static const struct {
		const char *unit;
		double seconds;
	} units[] = { { "", 1 },   { "ms", 1e-3 }, { "s", 1 },	 { "sec", 1 },
		      { "m", 60 }, { "min", 60 },  { "h", 3600 } };
	char *unit;
	double number = strtod(text, &unit);
	for (size_t i = 0; i < CB_COUNT(units); i++) {
		*ret = number * units[i].seconds;
		if (!strcasecmp(unit + strspn(unit, " "), units[i].unit) && *ret > 0 &&
		    *ret <= LONGEST_SECONDS)
			return NULL;
	}
	return cb_error_new("%s takes a time such as 500ms, 5s or 2m, not \"%s\"", option, text);
}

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
