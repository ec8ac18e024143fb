/* Chooses the code that executes a program without libc, where the children are not reaped through
 * libc either. callblame/reaping.h finds all other such execs. */
#ifndef CALLBLAME_RECORDER_RAW_EXECS_H
#define CALLBLAME_RECORDER_RAW_EXECS_H

#include "sources/recorder/targets.h"

/* Adds a target for each. Needs the symbols and unwind tables loaded. */
struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     const struct cb_binary *binary);

#endif
