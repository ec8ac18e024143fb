/* What the probes that have a `frame` field, and the records of tasks, say about the heap. */
#ifndef CALLBLAME_PERF_HEAP_STEPS_H
#define CALLBLAME_PERF_HEAP_STEPS_H

#include "sources/perf/header.h"

/* Fills in *step, but for its node, and sets ret->step and ret->earlier_steps. Needs ret->task. */
void cb_perf_read_step(struct cb_recording *header, const struct cb_probe_format *format,
		       const struct cb_perf_record *record, struct cb_heap_step *step,
		       struct cb_stack_sample *ret);

/* For a recording that has been read. Returns why it cannot tell which blocks were live, with what
 * to do about that, or else NULL. */
const char *cb_perf_lacks_steps(const struct cb_recording *header);

#define CB_PERF_RECIPE                                                                             \
	"record with `callblame run`, or with the probes that `callblame run --perf --dry-run` "   \
	"lists"

#endif
