/* A process's live bytes over time, in bounded memory: it thins its points as the run goes on. */
#ifndef CALLBLAME_PASSES_RECORDED_TIMELINE_H
#define CALLBLAME_PASSES_RECORDED_TIMELINE_H

#include "callblame/heap.h"

struct cb_moment_sample;

/* Zero is empty. */
struct cb_timeline_sampler {
	CB_ARRAY(struct cb_moment_sample) samples;
	uint64_t interval; /* nanoseconds that a sample is due after the last */
};

/* The live bytes of each of `count` tallies, and their nodes. */
struct cb_live_bytes {
	const int64_t *live;
	const cb_node *nodes;
	size_t count;
};

bool cb_sampler_is_due(const struct cb_timeline_sampler *sampler, uint64_t time);

/* Adds a sample after those that are no later. With `thin`, it may first drop every second one. */
struct cb_error *cb_sampler_add(struct cb_timeline_sampler *sampler, struct cb_point point,
				struct cb_live_bytes bytes, bool thin);

/* Moves all samples to other nodes, which are by tally as in cb_live_bytes. */
void cb_sampler_move(struct cb_timeline_sampler *sampler, const cb_node *nodes);

/* Gives a heap the points, and the series of the contexts that were largest. */
struct cb_error *cb_sampler_fill(const struct cb_timeline_sampler *sampler, struct cb_heap *heap);

void cb_sampler_deinit(struct cb_timeline_sampler *sampler);

#endif
