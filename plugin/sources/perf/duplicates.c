#include "sources/perf/duplicates.h"

#include <xxhash.h>

/* Half of the shortest jiffy, in nanoseconds. */
#define FINE_STEP 500000

static void see_step(struct cb_duplicates *duplicates, uint64_t from, uint64_t to)
{
	duplicates->fine_clock |= from && from < to && to - from < FINE_STEP;
}

void cb_duplicates_see_mapping(struct cb_duplicates *duplicates, uint64_t time)
{
	see_step(duplicates, duplicates->last_mapping, time);
	duplicates->last_mapping = time;
}

/* Enough to tell most samples apart. A hash of the whole chain would slow the reader by 4%. */
static uint64_t hash_content(const struct cb_perf_record *record)
{
	uint64_t hash = record->ip ^ cb_mix(record->period) ^ record->chain_length << 48;
	return record->raw_length ? hash ^ XXH3_64bits(record->raw, record->raw_length) : hash;
}

bool cb_is_duplicate(struct cb_duplicates *duplicates, size_t event,
		     const struct cb_perf_record *record)
{
	if (!(record->attr->sample_type & PERF_SAMPLE_TIME))
		return false;
	/* Each CPU's idle task has the tid 0. */
	return cb_repeats_last(duplicates, event, record->tid > 0 ? record->tid : ~record->cpu,
			       record->time, hash_content(record));
}

bool cb_repeats_last(struct cb_duplicates *duplicates, size_t event, int32_t thread, uint64_t time,
		     uint64_t content)
{
	if (duplicates->none)
		return false;
	const struct cb_last_sample now = { (uint64_t)(event + 1) << 32 | (uint32_t)thread, time,
					    .content = content };
	struct cb_last_sample *last =
		&duplicates->last[cb_mix(now.owner) % CB_COUNT(duplicates->last)];
	if (last->owner != now.owner || last->time != now.time) {
		see_step(duplicates, last->owner == now.owner ? last->time : 0, now.time);
		*last = now;
		return false;
	}
	/* perf writes no record three times. */
	duplicates->none = last->repeated || last->content != now.content;
	last->repeated = true;
	return duplicates->fine_clock && !duplicates->none;
}
