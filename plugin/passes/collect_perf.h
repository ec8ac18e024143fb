/* Reads a perf recording through the passes and into a profile. */
#ifndef CALLBLAME_PASSES_COLLECT_PERF_H
#define CALLBLAME_PASSES_COLLECT_PERF_H

#include "passes/collect.h"
#include "sources/perf/reader.h"

/* Feed `reader`, and then finish. */
struct cb_perf_collector {
	struct cb_perf_reader reader;
	struct cb_collector collector;
	bool sampling;
};

/* *ret is for cb_perf_collector_destroy(), even on failure. */
struct cb_error *cb_perf_collector_create(struct cb_profile *profile,
					  const struct cb_settings *settings,
					  struct cb_perf_collector **ret);

/* Flushes the samples that are queued for ordering, and adds the notes. */
struct cb_error *cb_perf_collector_finish(struct cb_perf_collector *perf);

/* For CB_AUTO_PERF_COLLECTOR. *perf may be NULL. */
void cb_perf_collector_destroy(struct cb_perf_collector **perf);

#define CB_AUTO_PERF_COLLECTOR __attribute__((cleanup(cb_perf_collector_destroy)))

#endif
