/* The calls of one thread that may give or free a block, kept until they can be merged by time with
 * those of the other threads. */
#ifndef CALLBLAME_UFTRACE_STEP_LOG_H
#define CALLBLAME_UFTRACE_STEP_LOG_H

#include <stdio.h>

#include "callblame/profile.h"

/* An entry or an exit. */
struct cb_uf_step {
	const struct cb_uf_function *function;
	const struct cb_uf_space *space;
	uint64_t time, block, size;
	cb_node node;
	uint32_t level : 31, exit : 1;
};

struct cb_uf_steps {
	struct cb_uf_step *items;
	size_t count, capacity;
};

/* How many steps go to the file at once. */
#define CB_UF_STEP_CHUNK 1024

/* Zero is empty. Full chunks wait in a temporary file that all logs share, so memory stays flat. */
struct cb_uf_step_log {
	CB_ARRAY(off_t) chunks;
	struct cb_uf_steps latest;
};

/* Moves log->latest, which is full, to *file. Makes the file if that is NULL. */
struct cb_error *cb_uf_step_log_spill(struct cb_uf_step_log *log, FILE **file);

/* Replaces the steps in *ret with a chunk's. The one after the last is log->latest, which is moved,
 * and any after that is empty. */
struct cb_error *cb_uf_step_log_take(struct cb_uf_step_log *log, FILE *file, size_t chunk,
				     struct cb_uf_steps *ret);

void cb_uf_step_log_deinit(struct cb_uf_step_log *log);

#endif
