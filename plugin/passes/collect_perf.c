#include "passes/collect_perf.h"

#include "sources/perf/heap_steps.h"

static struct cb_error *add(void *context, const struct cb_stack_sample *sample)
{
	struct cb_perf_collector *perf = context;
	/* In a pipe the header comes as records, so the release is known only by the first sample.
	 */
	if (!perf->sampling)
		cb_stack_builder_set_kernel(&perf->collector.builder,
					    perf->reader.source.header.release);
	perf->sampling = true;
	return cb_collector_add(&perf->collector, sample);
}

struct cb_error *cb_perf_collector_create(struct cb_profile *profile,
					  const struct cb_settings *settings,
					  struct cb_perf_collector **ret)
{
	struct cb_perf_collector *perf = *ret = calloc(1, sizeof(*perf));
	if (!perf)
		return &cb_no_memory;
	cb_collector_init(&perf->collector, profile, settings->recover, "");
	perf->collector.settings = settings;
	return cb_perf_reader_init(&perf->reader, profile, settings, add, perf);
}

struct cb_error *cb_perf_collector_finish(struct cb_perf_collector *perf)
{
	CB_TRY(cb_perf_reader_finish(&perf->reader));
	perf->collector.lack = cb_perf_lacks_steps(&perf->reader.source.header);
	return cb_collector_finish(&perf->collector);
}

void cb_perf_collector_destroy(struct cb_perf_collector **perf)
{
	if (!*perf)
		return;
	cb_collector_deinit(&(*perf)->collector);
	cb_perf_reader_deinit(&(*perf)->reader);
	free(*perf);
}
