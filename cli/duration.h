/* Waiting for a length of time. */
#ifndef CALLBLAME_CLI_DURATION_H
#define CALLBLAME_CLI_DURATION_H

#include "cli/units.h"

enum cb_wait_end { CB_TIME_IS_UP, CB_SIGNAL_CAME, CB_OTHER_ENDED };

/* Waits for *seconds, or until `signals` or `other` is readable. Sets *seconds to the time taken.
 */
enum cb_wait_end cb_wait_for(double *seconds, int signals, int other);

#endif
