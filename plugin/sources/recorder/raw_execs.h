/* Finds the execs that bypass libc. Those in a program's own file are hooked. callblame/reaping.h
 * gives signs of any others, and only then are the libraries searched. */
#ifndef CALLBLAME_RECORDER_RAW_EXECS_H
#define CALLBLAME_RECORDER_RAW_EXECS_H

#include "sources/recorder/files.h"

/* Adds a target for each. Needs the symbols and unwind tables loaded. */
struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     const struct cb_binary *binary);

/* Warns if there was one whose program is not recorded. `vanished` is the command of a process that
 * was seen to live on without the recorder, or "". Without `final`, children may still be running.
 */
struct cb_error *cb_raw_execs_note(const struct cb_recorded_files *files,
				   const struct cb_shared *header, const char *vanished,
				   bool final);

#endif
