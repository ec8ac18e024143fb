/* Chooses the code of a program that executes another without libc. callblame/reaping.h finds such
 * execs in any code, but not if the process is killed, or is not reaped through libc. */
#ifndef CALLBLAME_RECORDER_RAW_EXECS_H
#define CALLBLAME_RECORDER_RAW_EXECS_H

#include "sources/recorder/targets.h"

/* Adds a target for each. Needs the symbols and unwind tables loaded. */
struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     const struct cb_binary *binary);

#endif
