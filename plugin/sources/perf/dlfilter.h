/* The samples that `perf script` hands to a dlfilter. */
#ifndef CALLBLAME_PERF_DLFILTER_H
#define CALLBLAME_PERF_DLFILTER_H

#include "sources/perf/dlfilter_abi.h"
#include "sources/perf/replay.h"
#include "sources/perf/source.h"

/* The way back into perf, for the sample at hand. */
struct cb_dlfilter {
	struct cb_perf_source *source;
	const struct cb_dlfilter_calls *calls;
	void *context;
	const struct cb_map *rebuilt; /* the paths whose names perf takes from a later build */
	struct cb_replay *replay;     /* NULL to ask perf about every address */
	struct cb_address_space replayed;
};

/* Completes the header from an open recording, and adds to those paths. `replay` may be NULL. */
struct cb_error *cb_dlfilter_survey(struct cb_perf_source *source, int fd, struct cb_map *rebuilt,
				    struct cb_replay *replay);

/* As cb_perf_source_read(). *ret points to `dlfilter`, and lasts until perf's callback returns. */
struct cb_error *cb_dlfilter_read(struct cb_dlfilter *dlfilter,
				  const struct cb_dlfilter_sample *sample,
				  struct cb_stack_sample *ret);

#endif
