/* Lengths of time on the command line, and waiting for one. */
#ifndef CALLBLAME_CLI_DURATION_H
#define CALLBLAME_CLI_DURATION_H

#include "callblame/util.h"

/* Sets *ret to seconds. `option` is for the error, as in "--for". */
struct cb_error *cb_parse_duration(const char *option, const char *text, double *ret);

enum cb_wait_end { CB_TIME_IS_UP, CB_SIGNAL_CAME, CB_OTHER_ENDED };

/* Waits for *seconds, or until `signals` or `other` is readable. Sets *seconds to the time taken.
 */
enum cb_wait_end cb_wait_for(double *seconds, int signals, int other);

#endif
