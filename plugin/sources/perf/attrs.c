#include "sources/perf/attrs.h"

#include <inttypes.h>

/* Newer than some systems' headers. */
#define FORMAT_LOST (1u << 4)
#define BRANCH_HW_INDEX (1u << 17)
#define BRANCH_COUNTERS (1u << 19)
#define SAMPLE_WEIGHT_STRUCT (1u << 24)

/* For a recording that was cut before perf wrote the names. */
static struct cb_error *name_by_type(struct cb_attrs *attrs, struct cb_attr *event)
{
	const struct perf_event_attr *attr = &event->attr;
	char name[64];
	snprintf(name, sizeof(name), "event-%u-%" PRIu64, attr->type, (uint64_t)attr->config);
	if (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES)
		strcpy(name, "cycles");
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK)
		strcpy(name, "cpu-clock");
	return cb_map_text(&attrs->names, name, strlen(name), &event->name);
}

static inline unsigned count_bits(uint64_t bits)
{
	unsigned count = 0;
	for (; bits; bits &= bits - 1)
		count++;
	return count;
}

/* Returns where some fields start, and moves *at past those that were recorded. */
static uint8_t pass(uint8_t *at, uint64_t recorded)
{
	uint8_t start = *at;
	*at += count_bits(recorded) * sizeof(uint64_t);
	return start;
}

static void lay_out(struct cb_attr *event)
{
	const uint64_t type = event->attr.sample_type;
	uint8_t *at = &event->fixed_size;
	pass(at, type & PERF_SAMPLE_IDENTIFIER);
	event->ip_at = pass(at, type & PERF_SAMPLE_IP);
	event->tid_at = pass(at, type & PERF_SAMPLE_TID);
	event->time_at = pass(at, type & PERF_SAMPLE_TIME);
	pass(at, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	event->cpu_at = pass(at, type & PERF_SAMPLE_CPU);
	event->period_at = pass(at, type & PERF_SAMPLE_PERIOD);
}

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;
	memcpy(&word, bytes, sizeof(word));
	return word;
}

struct cb_error *cb_attrs_add(struct cb_attrs *attrs, struct cb_bytes attr, struct cb_bytes ids)
{
	struct cb_attr event = { 0 };
	memcpy(&event.attr, attr.at, MIN(attr.left, sizeof(event.attr)));
	lay_out(&event);
	CB_TRY(name_by_type(attrs, &event));
	CB_TRY(CB_PUSH(attrs, event));
	while (ids.left >= sizeof(uint64_t)) {
		uint64_t id = cb_take_u64(&ids);
		uint32_t counter;
		CB_TRY(CB_RESERVE(&attrs->counters, attrs->ids.count + 1));
		CB_TRY(cb_map_add(&attrs->ids, &id, sizeof(id), &counter));
		attrs->counters.items[counter].attr = (uint32_t)attrs->count - 1;
	}
	return NULL;
}

struct cb_counter *cb_attrs_counter(struct cb_attrs *attrs, uint64_t id)
{
	if (!id || id != attrs->latest.id) {
		uint32_t counter;
		if (!cb_map_find(&attrs->ids, &id, sizeof(id), &counter))
			return NULL;
		attrs->latest.id = id;
		attrs->latest.counter = counter;
	}
	return &attrs->counters.items[attrs->latest.counter];
}

struct cb_error *cb_attrs_name(struct cb_attrs *attrs, uint64_t id, struct cb_bytes name)
{
	const struct cb_counter *counter = cb_attrs_counter(attrs, id);
	return counter ? cb_map_text(&attrs->names, (const char *)name.at, cb_text_length(name),
				     &attrs->items[counter->attr].name)
		       : NULL;
}

static uint64_t word_after(struct cb_bytes body, uint64_t fields)
{
	cb_take_words(&body, count_bits(fields));
	return cb_take_u64(&body);
}

/* Records other than samples have these fields at their end. */
static uint64_t word_before(struct cb_bytes body, uint64_t fields)
{
	cb_take(&body, body.left - (count_bits(fields) + 1) * sizeof(uint64_t));
	return cb_take_u64(&body);
}

/* perf sees to it that the id is in one place for all events. */
const struct cb_attr *cb_attrs_of(struct cb_attrs *attrs, const struct cb_raw_record *record)
{
	if (attrs->count < 2)
		return attrs->items;
	const uint64_t type = attrs->items->attr.sample_type;
	const uint64_t moved = type & PERF_SAMPLE_IDENTIFIER ? 0 : type;
	uint64_t id = 0;
	if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return attrs->items;
	if (record->header.type == PERF_RECORD_SAMPLE)
		id = word_after(record->body, moved & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
	else if (attrs->items->attr.sample_id_all)
		id = word_before(record->body, moved & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	if (!id)
		return attrs->items;
	const struct cb_counter *counter = cb_attrs_counter(attrs, id);
	return counter ? &attrs->items[counter->attr] : NULL;
}

uint64_t cb_attrs_time(struct cb_attrs *attrs, const struct cb_raw_record *record)
{
	const struct cb_attr *event = cb_attrs_of(attrs, record);
	uint64_t type = event && event->attr.sample_id_all ? event->attr.sample_type : 0;
	if (!(type & PERF_SAMPLE_TIME))
		return 0;
	if (record->header.type == PERF_RECORD_SAMPLE)
		return record->body.left < event->time_at + sizeof(uint64_t)
			       ? 0
			       : word_at(record->body.at + event->time_at);
	return word_before(record->body, type & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
						 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
}

static void take_readings(struct cb_bytes *body, uint64_t format, struct cb_readings *ret)
{
	unsigned times = count_bits(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	uint64_t count = 1, before_id = 1 + times;
	if (format & PERF_FORMAT_GROUP) {
		count = cb_take_u64(body);
		cb_take_words(body, times);
		before_id = 1;
	}
	uint64_t words = before_id + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST));
	struct cb_bytes bytes = cb_take_words(body, MIN(count, UINT32_MAX) * words);
	if (format & PERF_FORMAT_ID)
		*ret = (struct cb_readings){ bytes, words * sizeof(uint64_t),
					     before_id * sizeof(uint64_t) };
}

static void take_branches(struct cb_bytes *body, uint64_t type, struct cb_perf_record *ret)
{
	ret->branch_count = cb_take_u64(body);
	cb_take_words(body, !!(type & BRANCH_HW_INDEX));
	ret->branches =
		(const void *)cb_take_words(body, MIN(ret->branch_count, UINT32_MAX) * 3).at;
	cb_take_words(body, type & BRANCH_COUNTERS ? ret->branch_count : 0);
}

static void skip_registers(struct cb_bytes *body, uint64_t mask)
{
	if (cb_take_u64(body) != PERF_SAMPLE_REGS_ABI_NONE)
		cb_take_words(body, count_bits(mask));
}

static void take_user_state(struct cb_bytes *body, const struct perf_event_attr *attr,
			    struct cb_perf_record *ret)
{
	const uint8_t *start = body->at;
	if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
		skip_registers(body, attr->sample_regs_user);
		ret->user_state = start;
	}
	if (attr->sample_type & PERF_SAMPLE_STACK_USER && cb_take(body, cb_take_u64(body)).left)
		cb_take_u64(body);
}

bool cb_attr_parse_sample(const struct cb_attr *event, const struct cb_raw_record *raw,
			  struct cb_perf_record *ret, struct cb_readings *readings)
{
	const struct perf_event_attr *attr = &event->attr;
	const uint64_t type = attr->sample_type;
	struct cb_bytes body = raw->body;
	ret->chain = NULL;
	ret->raw = ret->user_state = NULL;
	ret->branches = NULL;
	ret->chain_length = ret->raw_length = ret->branch_count = ret->physical_address = 0;
	ret->repeats = 0;
	ret->ticket = (struct cb_ticket){ 0 };
	ret->event_name = event->name;
	ret->attr = attr;
	ret->in_user_code =
		(raw->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	const uint8_t *fixed = cb_take(&body, event->fixed_size).at;
	if (body.overrun)
		return false;
	int32_t task[2] = { -1, -1 };
	if (type & PERF_SAMPLE_TID)
		memcpy(task, fixed + event->tid_at, sizeof(task));
	ret->pid = task[0];
	ret->tid = task[1];
	ret->ip = type & PERF_SAMPLE_IP ? word_at(fixed + event->ip_at) : 0;
	ret->time = type & PERF_SAMPLE_TIME ? word_at(fixed + event->time_at) : 0;
	ret->cpu = type & PERF_SAMPLE_CPU ? (int32_t)word_at(fixed + event->cpu_at) : -1;
	ret->period =
		type & PERF_SAMPLE_PERIOD ? word_at(fixed + event->period_at) : attr->sample_period;
	if (type & PERF_SAMPLE_READ)
		take_readings(&body, attr->read_format, readings);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		ret->chain_length = cb_take_u64(&body);
		ret->chain = (const void *)cb_take_words(&body, ret->chain_length).at;
	}
	if (type & PERF_SAMPLE_RAW) {
		ret->raw_length = cb_take_u32(&body);
		ret->raw = cb_take(&body, ret->raw_length).at;
	}
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		body.overrun |= (uintptr_t)body.at % sizeof(uint64_t);
		take_branches(&body, attr->branch_sample_type, ret);
	}
	take_user_state(&body, attr, ret);
	if (type & PERF_SAMPLE_PHYS_ADDR) {
		cb_take_words(&body,
			      count_bits(type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT |
						 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
		if (type & PERF_SAMPLE_REGS_INTR)
			skip_registers(&body, attr->sample_regs_intr);
		ret->physical_address = cb_take_u64(&body);
	}
	return !body.overrun;
}

void cb_attrs_deinit(struct cb_attrs *attrs)
{
	free(attrs->items);
	free(attrs->counters.items);
	cb_map_deinit(&attrs->names);
	cb_map_deinit(&attrs->ids);
}
