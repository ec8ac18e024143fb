/* The events that a recording was made with, and the records' fields that their flags select. */
#ifndef CALLBLAME_PERF_ATTRS_H
#define CALLBLAME_PERF_ATTRS_H

#include "callblame/map.h"
#include "sources/perf/bytes.h"
#include "sources/perf/record.h"

struct cb_attr {
	struct perf_event_attr attr;
	const char *name;
	/* Where a sample's first fields start, in bytes. Each sample is parsed more than once. */
	uint8_t ip_at, tid_at, time_at, cpu_at, period_at, fixed_size;
};

/* One event on one CPU or thread. */
struct cb_counter {
	uint32_t attr;
	uint64_t value; /* as a sample last read it */
};

/* Zero is empty. */
struct cb_attrs {
	struct cb_attr *items;
	size_t count, capacity;
	struct cb_map names, ids;
	CB_ARRAY(struct cb_counter) counters; /* by the id's place in `ids` */
	struct {
		uint64_t id;
		uint32_t counter;
	} latest;
};

/* Adds an event with its ids, under a name made from its type. */
struct cb_error *cb_attrs_add(struct cb_attrs *attrs, struct cb_bytes attr, struct cb_bytes ids);

/* Does nothing for an id that no event has. */
struct cb_error *cb_attrs_name(struct cb_attrs *attrs, uint64_t id, struct cb_bytes name);

/* NULL if no event has the id. The result lasts until the next event is added. */
struct cb_counter *cb_attrs_counter(struct cb_attrs *attrs, uint64_t id);

/* The event of one of the kernel's records, or NULL. */
const struct cb_attr *cb_attrs_of(struct cb_attrs *attrs, const struct cb_raw_record *record);

/* When the kernel wrote a record; 0 if it does not say, or if perf made it up. */
uint64_t cb_attrs_time(struct cb_attrs *attrs, const struct cb_raw_record *record);

/* A sample's readings of counters: pairs of a value and an id, `stride` bytes apart. */
struct cb_readings {
	struct cb_bytes bytes;
	size_t stride, id_offset;
};

/* Fills in all but the record's space and command. The body must be aligned to 8 bytes. False if
 * it is too short for its fields. `readings` is needed only with PERF_SAMPLE_READ. */
bool cb_attr_parse_sample(const struct cb_attr *attr, const struct cb_raw_record *raw,
			  struct cb_perf_record *ret, struct cb_readings *readings);

void cb_attrs_deinit(struct cb_attrs *attrs);

/* Whether an event was recorded with --call-graph dwarf. */
static inline bool cb_perf_is_dwarf(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER &&
	       (attr->exclude_callchain_user || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN));
}

#endif
