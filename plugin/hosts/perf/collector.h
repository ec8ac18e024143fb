/* Adds perf's samples to a profile. */
#ifndef CALLBLAME_PERF_COLLECTOR_H
#define CALLBLAME_PERF_COLLECTOR_H

#include "hosts/perf/nesting.h"
#include "hosts/perf/sources.h"

/* Zero is ready for cb_collector_init(). It points into itself, and so cannot be moved. */
struct cb_collector {
	struct cb_profile *profile;
	const struct cb_settings *settings;
	struct cb_recording header;
	struct cb_perf_sources sources;
	struct cb_symbols symbols;
	struct cb_code code;
	struct cb_dumps dumps;
	struct cb_unwinder unwinder;
	struct cb_nesting nesting;
	struct cb_stack stack;
	const char *advice; /* for the hits whose stacks end before there is anyone to blame */
	uint64_t too_deep;  /* stacks that the kernel cut */
	uint64_t unplaced;  /* accesses that the topology does not cover */
};

/* `recording` is the file that perf is reading, or -1 for a pipe. */
struct cb_error *cb_collector_init(struct cb_collector *collector, struct cb_profile *profile,
				   const struct cb_settings *settings, int recording);

struct cb_error *cb_collector_add(struct cb_collector *collector, struct cb_perf perf,
				  const struct cb_perf_sample *sample);

/* Adds the notes, or fails if the recording is of no use for the chosen reports. */
struct cb_error *cb_collector_finish(struct cb_collector *collector);

void cb_collector_deinit(struct cb_collector *collector);

#endif
