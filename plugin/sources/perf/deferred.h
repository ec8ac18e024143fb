/* With `--call-graph fp,defer`, a sample's chain ends in a cookie. The user's part of it comes in a
 * record of its own, when the thread next leaves the kernel. */
#ifndef CALLBLAME_PERF_DEFERRED_H
#define CALLBLAME_PERF_DEFERRED_H

#include "sources/perf/attrs.h"

/* Newer than some systems' headers. */
#define CB_RECORD_CALLCHAIN_DEFERRED 22
#define CB_CONTEXT_DEFERRED ((uint64_t)-640)

static inline bool cb_awaits_chain(const struct cb_perf_record *record)
{
	return record->chain_length >= 2 &&
	       record->chain[record->chain_length - 2] == CB_CONTEXT_DEFERRED;
}

/* `chain` is NULL if the rest of the sample's chain never came. */
typedef struct cb_error *cb_deferred_handler(void *context, const struct cb_raw_record *sample,
					     const uint64_t *chain, size_t length);

struct cb_waiting_sample;

/* Zero, given the first two, is empty. */
struct cb_deferred {
	cb_deferred_handler *handle;
	void *context;
	CB_ARRAY(struct cb_waiting_sample) samples;
	CB_ARRAY(uint64_t) chain;
};

/* Keeps a copy of a sample that awaits its chain. `record` was parsed from `raw`. */
struct cb_error *cb_deferred_hold(struct cb_deferred *deferred, const struct cb_raw_record *raw,
				  const struct cb_perf_record *record);

/* Hands on the samples that a record completes: by their chain, or by their thread's exit. If it
 * is NULL, hands on all. */
struct cb_error *cb_deferred_release(struct cb_deferred *deferred,
				     const struct cb_raw_record *record);

void cb_deferred_deinit(struct cb_deferred *deferred);

#endif
