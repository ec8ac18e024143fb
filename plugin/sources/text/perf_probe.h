/* Probe events in `perf script` text. */
#ifndef CALLBLAME_TEXT_PERF_PROBE_H
#define CALLBLAME_TEXT_PERF_PROBE_H

#include "sources/perf/delegation.h"
#include "sources/text/perf_header.h"
#include "sources/text/symbol.h"

/* Whether a sample is a hit on a function's entry or a kernel allocation, and so counts calls. */
bool cb_perf_is_probe(const struct cb_perf_header *header);

/* Whether a hit is of a free or a result, which are recorded for lifetimes and are no calls. */
bool cb_perf_is_uncounted(const struct cb_perf_header *header);

/* What the text says of one hit, beside its stack. */
struct cb_perf_hit {
	uint64_t caller, size, count; /* the probe's arguments */
	bool has_caller, has_size, has_count;
	uint64_t calls, tid;
	/* The leading frames that share the probe's address, and the address of the next. */
	size_t probed_frames;
	uint64_t address, next_address, next_offset;
	bool past_entry; /* the probe is not on the function's first instruction */
	bool unwound;	 /* an unwinder is known to have made the stack */
	/* For an allocation in the kernel: the allocator and its caller, as the header names them.
	 */
	bool allocates;
	cb_frame allocator, call_site;
};

/* Starts a hit from its header line. */
struct cb_error *cb_perf_hit_init(struct cb_text *text, struct cb_perf_hit *hit,
				  const struct cb_perf_header *header, uint64_t calls);

/* Whether an outermost frame shows that its stack was unwound from DWARF. */
bool cb_perf_is_unwound_root(const struct cb_text_symbol *symbol);

/* Takes note of a frame that came after `depth` others. */
void cb_perf_hit_see(struct cb_perf_hit *hit, const struct cb_cached *line, size_t depth);

/* Questions on which some stacks' being whole depends. Any later line may answer one. Zero is
 * empty. */
struct cb_perf_evidence {
	struct cb_map questions;
	CB_ARRAY(bool) answers;
};

void cb_perf_evidence_deinit(struct cb_perf_evidence *evidence);

/* The hits of one probe event. They wait here for those answers. Zero is empty. */
struct cb_perf_probe {
	struct cb_event hits;
	bool lacking;  /* a stack lacks its caller */
	bool nameless; /* a hit had no frame at all */
};

/* Ends the stack as a hit. */
struct cb_error *cb_perf_probe_add(struct cb_text *text, struct cb_perf_probe *probe,
				   struct cb_prior_hits *prior_hits,
				   struct cb_perf_evidence *evidence,
				   const struct cb_perf_hit *hit);

/* Moves the hits to `event`. */
struct cb_error *cb_perf_probe_finish(struct cb_text *text, const struct cb_perf_probe *probe,
				      const struct cb_perf_evidence *evidence,
				      struct cb_event *event);

void cb_perf_probe_deinit(struct cb_perf_probe *probe);

#endif
