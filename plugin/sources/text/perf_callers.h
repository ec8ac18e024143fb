/* Puts back the callers that sampled frame-pointer stacks in `perf script` text skip.
 *
 * The text does not say how its stacks were taken, so each one's frames vote. A frame pointer leads
 * to the address after a call. An unwinder prints one less, and LBR prints the call's own. */
#ifndef CALLBLAME_TEXT_PERF_CALLERS_H
#define CALLBLAME_TEXT_PERF_CALLERS_H

#include "sources/perf/delegation.h"
#include "sources/text/text.h"

/* The flags of a cb_cached_code. */
enum {
	CB_CODE_PLAIN = 1 << 0, /* it is examined, and not frameless */
	CB_CODE_FRAMELESS = 1 << 1,
	CB_CODE_UNCHECKED = 1 << 2, /* its file is not at hand, or is another build */
	CB_CODE_UNWOUND = 1 << 3,   /* only an unwinder prints it */
};

/* What is known of the stack being read. Zero is before its first frame. */
struct cb_perf_verdict {
	int votes; /* for frame pointers */
	unsigned flags;
	const void *frameless; /* the site of the latest frame, if it is */
};

/* Zero is empty. */
struct cb_perf_callers {
	uint64_t owner;
	bool whole; /* the stack needs no examining */
	struct cb_perf_verdict verdict;
	struct cb_frames skipped; /* by the stack being read, if it is of frame pointers */
	CB_ARRAY(size_t) depths;  /* for each of those, the frames of the text before it */
	uint64_t doubtful;	  /* stacks that could not be checked */
	uint64_t unwinders[256];  /* a direct-mapped cache of the owners of whole stacks */
};

/* The CPU was at a stack's first address, and at the first one after the kernel's. */
static inline bool cb_perf_is_exact(const struct cb_cached *line, size_t depth,
				    uint64_t previous_address)
{
	return !depth || (int64_t)(previous_address & ~line->address) < 0;
}

static inline void cb_perf_count_vote(struct cb_perf_verdict *verdict,
				      const struct cb_cached_code *code)
{
	verdict->votes += code->vote;
	verdict->flags |= code->flags;
}

/* Takes a frame that comes after `depth` others. A plain one after a plain one need only vote. */
struct cb_error *cb_perf_callers_see(struct cb_text *text, struct cb_perf_callers *callers,
				     struct cb_cached *line, size_t depth,
				     uint64_t previous_address);

static inline uint64_t *cb_perf_unwinder_slot(struct cb_perf_callers *callers)
{
	return &callers->unwinders[cb_mix(callers->owner) % CB_COUNT(callers->unwinders)];
}

/* Starts a stack. `owner` tells its thread and event from others, and is not 0. */
static inline void cb_perf_callers_begin(struct cb_perf_callers *callers, uint64_t owner,
					 bool unwound)
{
	callers->owner = owner;
	callers->whole = unwound || *cb_perf_unwinder_slot(callers) == owner;
	callers->verdict = (struct cb_perf_verdict){ 0 };
	callers->skipped.count = callers->depths.count = 0;
}

/* Completes it. */
struct cb_error *cb_perf_callers_apply(struct cb_text *text, struct cb_perf_callers *callers);

/* Tells the user of the stacks that could not be checked. */
struct cb_error *cb_perf_callers_finish(struct cb_text *text,
					const struct cb_perf_callers *callers);

void cb_perf_callers_deinit(struct cb_perf_callers *callers);

#endif
