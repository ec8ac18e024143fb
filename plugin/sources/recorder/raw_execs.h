/* Hooks the execs that bypass libc, and warns of those whose programs were not recorded.
 * docs/recorder.md says how the ones with no hook are found. */
#ifndef CALLBLAME_RECORDER_RAW_EXECS_H
#define CALLBLAME_RECORDER_RAW_EXECS_H

#include "callblame/thread.h"
#include "sources/recorder/files.h"

/* A search of one file's code for system calls. Zero is empty, and it must not move. */
struct cb_call_search {
	const struct cb_binary *binary;
	enum cb_system_call kind;
	CB_ARRAY(struct cb_code) codes;
	CB_ARRAY(uint64_t) addresses; /* of the bytes that may be such a call */
	struct cb_side_thread thread;
	struct cb_error *err;
};

/* A large file is searched on another core, while the caller reads its symbols. */
struct cb_error *cb_call_search_start(struct cb_call_search *search, const struct cb_binary *binary,
				      enum cb_system_call kind);
void cb_call_search_deinit(struct cb_call_search *search);

/* Finishes a search for execs, and adds a target for each. Needs the symbols and unwind tables. */
struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     struct cb_call_search *search);

/* `explained` says that another warning accounts for a process that had no recorder. */
struct cb_error *cb_raw_execs_note(const struct cb_recorded_files *files,
				   const struct cb_shared *header, bool explained);

#endif
