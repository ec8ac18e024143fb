/* The execs whose programs have not started the recorder. */
#ifndef CALLBLAME_RECORDER_EXECS_H
#define CALLBLAME_RECORDER_EXECS_H

#include "callblame/profile.h"
#include "callblame/recorder.h"

/* Zero is empty. */
struct cb_execs {
	struct cb_open_exec *items;
	size_t count, capacity;
};

struct cb_error *cb_execs_add(struct cb_execs *execs, const struct cb_exec_chunk *chunk);

/* For an exec that has failed, or whose program has started the recorder. */
void cb_execs_settle(struct cb_execs *execs, uint64_t id);

/* Warns of each. One with no skip reason may be under way, and counts only if `final` is set. */
struct cb_error *cb_execs_note(const struct cb_execs *execs, struct cb_profile *profile,
			       bool final);

/* Whether that gives a warning. */
bool cb_execs_any_skipped(const struct cb_execs *execs, bool final);

void cb_execs_deinit(struct cb_execs *execs);

/* "it is statically linked" and the like. */
const char *cb_skip_reason_text(enum cb_skip_reason skip_reason);

#endif
