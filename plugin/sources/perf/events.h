/* The recorded events: what kind each is, and whether it has what the reports need. */
#ifndef CALLBLAME_PERF_EVENTS_H
#define CALLBLAME_PERF_EVENTS_H

#include "callblame/settings.h"
#include "sources/perf/header.h"
#include "sources/perf/record.h"

struct cb_perf_event {
	const char *name;	/* perf's */
	const char *given_name; /* where the source keeps it; only to compare with */
	struct perf_event_attr attr;
	struct cb_probe_format format; /* it has no fields unless this is a probe */
	struct cb_event *event;	       /* NULL if it is left out for its lack of stacks */
	enum cb_step_kind step;
	bool probe;
	bool allocates; /* it is kmem:kmalloc or one of its kin */
	bool own;	/* a probe of `callblame run --perf`, or one like it */
	bool copies;	/* it has DWARF stacks that are ours to unwind */
	bool has_stacks, branch_stack;
	bool numa; /* it has CPUs and physical addresses */
};

/* Zero, given the first three, is ready. */
struct cb_perf_events {
	struct cb_profile *profile;
	const struct cb_settings *settings;
	struct cb_recording *header;
	struct cb_perf_event *items;
	size_t count, capacity;
};

/* *ret lasts until the next call. */
struct cb_error *cb_perf_events_get(struct cb_perf_events *events,
				    const struct cb_perf_record *record,
				    const struct cb_perf_event **ret);

/* Notes the events that lack stacks, or fails if they were all left out. */
struct cb_error *cb_perf_events_finish(const struct cb_perf_events *events);

#endif
