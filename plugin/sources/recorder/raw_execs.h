/* Chooses the code that executes a program without libc, and so without the recorder's help. */
#ifndef CALLBLAME_RECORDER_RAW_EXECS_H
#define CALLBLAME_RECORDER_RAW_EXECS_H

#include "sources/recorder/targets.h"

/* Adds a target with CB_SERVICE_RAW_EXEC for each. Needs the symbols and unwind tables loaded. */
struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     const struct cb_binary *binary);

#endif
