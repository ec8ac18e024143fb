#include "sources/perf/heap_steps.h"

static int compare_steps(const void *left, const void *right)
{
	const struct cb_heap_step *a = left, *b = right;
	return CB_ORDER(a->time, b->time);
}

/* The tasks' records are noted as the file is scanned, which is before the samples are ordered. */
static struct cb_heap_steps take_task_steps(struct cb_recording *header, uint64_t time)
{
	struct cb_heap_steps *steps = &header->task_steps;
	if (!steps->items)
		return *steps;
	size_t first = header->task_steps_taken;
	if (header->task_steps_sorted < steps->count)
		qsort(steps->items + first, steps->count - first, sizeof(*steps->items),
		      compare_steps);
	header->task_steps_sorted = steps->count;
	while (header->task_steps_taken < steps->count &&
	       steps->items[header->task_steps_taken].time <= time)
		header->task_steps_taken++;
	return (struct cb_heap_steps){ steps->items + first,
				       .count = header->task_steps_taken - first };
}

static uint64_t field(const struct cb_probe_format *format, enum cb_probe_field name,
		      const struct cb_perf_record *record, uint64_t absent)
{
	cb_probe_value(format, name, record->raw, record->raw_length, &absent);
	return absent;
}

void cb_perf_read_step(struct cb_recording *header, const struct cb_probe_format *format,
		       const struct cb_perf_record *record, struct cb_heap_step *step,
		       struct cb_stack_sample *ret)
{
	ret->step = step;
	/* A return probe fires once the return address has been popped. */
	uint64_t popped = format->fields[CB_FIELD_FUNCTION].width ? sizeof(uint64_t) : 0;
	*step = (struct cb_heap_step){
		cb_probe_step(format),
		.task = ret->task,
		.heap = (uint8_t)(field(format, CB_FIELD_POOL, record, 0) % (1 + CB_MOST_POOLS)),
		.spares_carved = !field(format, CB_FIELD_FORWARDS, record, 1),
		.time = record->time,
		.caller = ret->probe.caller,
		.level = (popped - field(format, CB_FIELD_FRAME, record, 0)) >> 1,
		.block = field(format, CB_FIELD_RESULT, record,
			       field(format, CB_FIELD_BLOCK, record, 0)),
		.place = field(format, CB_FIELD_PLACE, record, 0),
	};
	if (__builtin_mul_overflow(field(format, CB_FIELD_SIZE, record, 0),
				   field(format, CB_FIELD_COUNT, record, 1), &step->size))
		step->size = UINT64_MAX;
	if (step->kind == CB_STEP_RETURN && step->place)
		step->kind = CB_STEP_STORE;
	if (step->kind == CB_STEP_FREE && (step->size = field(format, CB_FIELD_LENGTH, record, 0)))
		step->kind = CB_STEP_UNMAP;
	header->thinned |= record->period != 1 || !record->time;
	ret->earlier_steps = take_task_steps(header, record->time);
}

const char *cb_perf_lacks_steps(const struct cb_recording *header)
{
	if (!header->attrs.count)
		return "perf tells a dlfilter nothing of a pipe's lost events; record to a file, "
		       "or "
		       "pipe the recording into `callblame -`";
	unsigned kinds = 0;
	CB_EACH (format, &header->formats)
		kinds |= 1u << cb_probe_step(format);
	if (~kinds & (1u << CB_STEP_ALLOCATE | 1u << CB_STEP_RETURN | 1u << CB_STEP_FREE) ||
	    header->thinned)
		return "it takes every allocation, return and free; " CB_PERF_RECIPE;
	if (header->lost_by_kernel || header->lost_by_perf || header->cut || header->damaged)
		return "it was left blank, since events were lost; record again with `callblame "
		       "run`, or with --call-graph fp or larger buffers";
	return NULL;
}
