/* Takes samples through the passes (unwind, symbolise, recover callers) and into a profile. */
#ifndef CALLBLAME_PASSES_COLLECT_H
#define CALLBLAME_PASSES_COLLECT_H

#include "passes/lifetimes.h"
#include "passes/recover/nesting.h"
#include "passes/unwind.h"

/* A cache entry: the node of a chain of addresses. */
struct cb_cached_stack {
	uint64_t hash;
	cb_node node;
	bool too_deep;
};

/* Zero is ready for cb_collector_init(). It points into itself, and so cannot be moved. */
struct cb_collector {
	struct cb_profile *profile;
	struct cb_symboliser symboliser;
	struct cb_dwarf_prefetch prefetch;
	struct cb_process_symboliser process;
	struct cb_unwinder unwinder;
	struct cb_recovery recovery;
	struct cb_stack_builder builder;
	struct cb_nesting nesting;
	struct cb_lifetimes lifetimes;
	const struct cb_settings *settings; /* for pools and for the peak of a focus, or NULL */
	bool follows_heap;		    /* some probe is for lifetimes */
	const char *lack; /* as for cb_lifetimes_finish(); the source's word, once it has ended */
	struct cb_sampled_stack stack; /* of the current sample */
	const char
		*advice;   /* how to record, if a stack ended before it reached a caller to blame */
	uint64_t too_deep; /* stacks that the kernel cut */
	struct cb_cached_stack *cache;		  /* or NULL */
	CB_ARRAY(struct cb_cached_stack) tickets; /* by number; `count` is unused */
};

/* `kernel` is the release that the recording was made under, or "". */
void cb_collector_init(struct cb_collector *collector, struct cb_profile *profile, bool recover,
		       const char *kernel);

struct cb_error *cb_collector_add(struct cb_collector *collector,
				  const struct cb_stack_sample *sample);

/* Completes the trees, and adds the notes. */
struct cb_error *cb_collector_finish(struct cb_collector *collector);

void cb_collector_deinit(struct cb_collector *collector);

#endif
