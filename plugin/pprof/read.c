/* Adds a pprof profile's samples to the trees of their events. */
#include "callblame/read_pprof.h"

#include <inttypes.h>

#include "callblame/limits.h"

#include "pprof/columns.h"
#include "pprof/read_location.h"

struct labels {
	bool has[CB_PPROF_LABELS];
	uint64_t number[CB_PPROF_LABELS];
	const char *command;
};

struct pprof_reader {
	struct cb_profile *profile;
	bool tasks;
	struct cb_pprof pprof;
	struct cb_pprof_columns columns;
	struct cb_pprof_locations locations;
	struct cb_chain *chains;  /* by location; zero until a sample uses it */
	struct cb_heap *peaks;	  /* by an event's first sample type: what its columns hold */
	CB_ARRAY(cb_frame) stack; /* of the current sample, outermost first */
	/* Inlined lines and many events can make much of a few bytes, so the work has limits. */
	uint64_t steps, contexts;
	bool other_labels;
	bool shrank; /* a gauge had a negative value */
};

static void pprof_reader_deinit(struct pprof_reader *reader)
{
	for (size_t i = 0; reader->peaks && i < reader->columns.count; i++)
		cb_heap_deinit(&reader->peaks[i]);
	free(reader->peaks);
	cb_pprof_deinit(&reader->pprof);
	cb_pprof_columns_deinit(&reader->columns);
	free(reader->chains);
	free(reader->stack.items);
}

static struct cb_error *read_stack(struct pprof_reader *reader, const CbPb__Sample *sample)
{
	reader->stack.count = 0;
	for (size_t i = sample->n_location_id; i-- > 0;) {
		size_t index;
		CB_TRY(CB_PPROF_FIND(&reader->pprof.locations, "location", sample->location_id[i],
				     &index));
		struct cb_chain *chain = &reader->chains[index];
		if (!chain->count)
			CB_TRY(cb_pprof_read_location(
				&reader->locations, &reader->pprof.locations.items[index], chain));
		if (reader->stack.count + chain->count > CB_MAX_DEPTH)
			return cb_error_new("the stack is over the limit of %u frames",
					    CB_MAX_DEPTH);
		CB_TRY(CB_RESERVE(&reader->stack, reader->stack.count + chain->count));
		for (uint32_t line = 0; line < chain->count; line++)
			reader->stack.items[reader->stack.count++] =
				reader->profile->chains.items[chain->first + line];
	}
	return NULL;
}

static struct cb_error *read_labels(struct pprof_reader *reader, const CbPb__Sample *sample,
				    struct labels *labels)
{
	for (size_t i = 0; i < sample->n_label; i++) {
		const CbPb__Label *label = sample->label[i];
		const char *key, *text;
		CB_TRY(cb_pprof_string(&reader->pprof, label->key, &key));
		CB_TRY(cb_pprof_string(&reader->pprof, label->str, &text));
		size_t which = 0;
		while (which < CB_PPROF_LABELS && strcmp(key, cb_pprof_labels[which]))
			which++;
		bool known = which < CB_PPROF_LABELS && (which == CB_PPROF_COMMAND) == !!*text;
		if (!known) {
			reader->other_labels = true;
			continue;
		}
		if (cb_pprof_label_is_size(which) && label->num < 0)
			return cb_error_new("a negative size, %" PRId64, label->num);
		labels->has[which] = true;
		labels->number[which] = (uint64_t)label->num;
		if (which == CB_PPROF_COMMAND)
			labels->command = text;
	}
	return NULL;
}

/* Sets *size to the size that the labels give, and returns it, or NULL if they give none. */
static const struct cb_size *labelled_size(const struct labels *labels, struct cb_size *size)
{
	bool exact = labels->has[CB_PPROF_BYTES];
	*size = (struct cb_size){ labels->number[exact ? CB_PPROF_BYTES : CB_PPROF_MIN_BYTES],
				  labels->number[exact ? CB_PPROF_BYTES : CB_PPROF_MAX_BYTES] };
	return exact || labels->has[CB_PPROF_MAX_BYTES] ? size : NULL;
}

static bool is_heap_profile(const struct cb_event *event)
{
	return event->allocates && event->kind == CB_EVENT_SAMPLED;
}

/* Sets *ret to the node where the current stack ends, or in a heap profile to its label. */
static struct cb_error *descend(struct pprof_reader *reader, struct cb_event *event,
				const struct labels *labels, cb_node *ret)
{
	size_t before = event->tree.count;
	*ret = CB_ROOT;
	if (reader->tasks && (labels->has[CB_PPROF_PID] || labels->has[CB_PPROF_TID])) {
		struct cb_task task = { labels->number[CB_PPROF_PID], labels->number[CB_PPROF_TID],
					labels->command };
		CB_TRY(cb_profile_task(reader->profile, event, &task, ret));
	}
	CB_EACH (frame, &reader->stack)
		CB_TRY(cb_tree_child(&event->tree, *ret, *frame, ret));
	struct cb_size size;
	if (is_heap_profile(event))
		CB_TRY(cb_profile_blocks(reader->profile, event, labelled_size(labels, &size),
					 ret));

	reader->contexts += event->tree.count - before;
	return NULL;
}

/* Moves *node to the label of its blocks' size, if they have one and it is not there yet. */
static struct cb_error *label_blocks(struct pprof_reader *reader, struct cb_event *event,
				     const struct labels *labels, cb_node *node)
{
	struct cb_size size;
	return reader->stack.count && !is_heap_profile(event) && labelled_size(labels, &size)
		       ? cb_profile_blocks(reader->profile, event, &size, node)
		       : NULL;
}

/* Adds an amount to a function's node, or to the label leaf under it that holds such values. */
static struct cb_error *add_value(struct pprof_reader *reader, struct cb_event *event, cb_node node,
				  const struct labels *labels, enum cb_value value, uint64_t amount)
{
	const uint64_t *number = labels->number;
	struct cb_size size;
	if (!reader->stack.count || is_heap_profile(event))
		return cb_tree_add(&event->tree, node, value, amount);
	if (cb_values[value].extent == CB_OF_SIZE && labelled_size(labels, &size))
		return cb_profile_bytes(reader->profile, event, node, &size,
					value == CB_SIZED ? amount : 0,
					value == CB_BYTES ? amount : 0);
	if (cb_value_is_of_blocks(value))
		CB_TRY(label_blocks(reader, event, labels, &node));
	if (value == CB_LOCATED && labels->has[CB_PPROF_MEMORY_NODE]) {
		struct cb_access access = { number[CB_PPROF_CPU_NODE],
					    number[CB_PPROF_MEMORY_NODE] };
		return cb_profile_access(reader->profile, event, node, access, amount);
	}
	return cb_tree_add(&event->tree, node, value, amount);
}

static struct cb_error *scale_value(const struct cb_pprof_column *column, int64_t value,
				    uint64_t *ret)
{
	if (value < 0)
		return cb_error_new("a negative value, %" PRId64 "; if this profile is the "
				    "difference of two, give those two to callblame diff",
				    value);
	if (__builtin_mul_overflow((uint64_t)value, column->scale, ret))
		return cb_error_new("the value %" PRId64 " is too large", value);
	return NULL;
}

static struct cb_error *check_work(const struct pprof_reader *reader)
{
	if (reader->steps > CB_MAX_UNPACKED)
		return cb_error_new("the profile is over the limit of %u frames in all",
				    CB_MAX_UNPACKED);
	if (reader->contexts > CB_MAX_CONTEXTS)
		return cb_error_new("the profile is over the limit of %u distinct contexts",
				    CB_MAX_CONTEXTS);
	return NULL;
}

/* NULL if the heap's sample type is no peak. */
static struct cb_event *heap_event(const struct pprof_reader *reader,
				   const struct cb_pprof_heap *kept)
{
	const struct cb_pprof_columns *columns = &reader->columns;
	bool valid = kept->sample_type < columns->count &&
		     cb_values[columns->items[kept->sample_type].value].merge == CB_MERGE_HIGHEST;
	return valid ? columns->items[kept->sample_type].event : NULL;
}

/* Adds what the current stack held to the heap that the sample names. */
static struct cb_error *add_to_heap(struct pprof_reader *reader, const CbPb__Sample *sample,
				    const struct labels *labels)
{
	if (sample->heap_id > reader->pprof.heaps.count)
		return cb_error_new("the profile is cut short or damaged: it has no heap %" PRIu64,
				    sample->heap_id);
	struct cb_pprof_heap *kept = &reader->pprof.heaps.items[sample->heap_id - 1];
	if (sample->n_live && sample->n_live != kept->heap.points.count)
		return cb_error_new("%zu values for %zu points", sample->n_live,
				    kept->heap.points.count);
	cb_node node;
	CB_TRY(descend(reader, heap_event(reader, kept), labels, &node));
	CB_TRY(label_blocks(reader, heap_event(reader, kept), labels, &node));
	const char *name;
	CB_TRY(cb_pprof_string(&reader->pprof, sample->share_of, &name));
	enum cb_value value = *name ? cb_value_find(name) : CB_PEAK;
	if (value < CB_VALUES && cb_values[value].merge == CB_MERGE_HIGHEST)
		CB_TRY(cb_heap_hold(&kept->heap, node, value, sample->share));
	return sample->n_live ? cb_heap_series(&kept->heap, node, sample->live) : NULL;
}

static struct cb_error *add_leak(struct pprof_reader *reader, struct cb_event *event,
				 const struct labels *labels, uint64_t bytes)
{
	cb_node node;
	reader->steps += reader->stack.count;
	CB_TRY(descend(reader, event, labels, &node));
	return cb_tree_add(&event->tree, node, CB_LEAKED, bytes);
}

static struct cb_error *add_sample(void *context, const CbPb__Sample *sample)
{
	struct pprof_reader *reader = context;
	struct labels labels = { 0 };
	if (sample->n_value != reader->columns.count || !sample->n_value)
		return cb_error_new("%zu values for %zu sample types", sample->n_value,
				    reader->columns.count);
	CB_TRY(read_labels(reader, sample, &labels));
	CB_TRY(read_stack(reader, sample));
	if (sample->heap_id && reader->columns.format)
		CB_TRY(add_to_heap(reader, sample, &labels));

	struct cb_event *event = NULL;
	cb_node node = CB_ROOT;
	for (size_t i = 0; i < sample->n_value; i++) {
		const struct cb_pprof_column *column = &reader->columns.items[i];
		uint64_t amount = 0;
		if (column->gauge && sample->value[i] < 0)
			reader->shrank = true;
		else if (column->event)
			CB_TRY(scale_value(column, sample->value[i], &amount));
		if (!amount)
			continue;
		if (column->event != event) {
			reader->steps += event ? reader->stack.count : 0;
			CB_TRY(check_work(reader));
			event = column->event;
			CB_TRY(descend(reader, event, &labels, &node));
		}
		if (cb_values[column->value].merge == CB_MERGE_HIGHEST)
			CB_TRY(cb_heap_hold(&reader->peaks[column->first], node, column->value,
					    amount));
		else
			CB_TRY(add_value(reader, event, node, &labels, column->value, amount));
		if (column->counts_size)
			CB_TRY(add_value(reader, event, node, &labels, CB_SIZED, amount));
		if (column->leaks)
			CB_TRY(add_leak(reader, column->leaks, &labels, amount));
	}
	reader->steps += reader->stack.count;
	return check_work(reader);
}

/* A column of zeros is not an absent column. */
static struct cb_error *declare_columns(const struct cb_pprof_columns *columns)
{
	CB_EACH (column, columns) {
		if (column->event)
			CB_TRY(cb_tree_add(&column->event->tree, CB_ROOT, column->value, 0));
		if (column->leaks)
			CB_TRY(cb_tree_add(&column->leaks->tree, CB_ROOT, CB_LEAKED, 0));
	}
	return NULL;
}

static struct cb_error *add_heaps(struct pprof_reader *reader)
{
	struct cb_profile *profile = reader->profile;
	CB_EACH (kept, &reader->pprof.heaps) {
		CB_TRY(cb_pprof_optional(&reader->pprof, kept->command, &kept->heap.task.command));
		CB_TRY(cb_profile_heap(profile, heap_event(reader, kept), &kept->heap));
	}
	/* The column repeats the highest heap, and is all that is left if a store rewrote the file.
	 */
	for (size_t i = 0; i < reader->columns.count && !reader->pprof.heaps.count; i++)
		if (reader->columns.items[i].value == CB_PEAK)
			CB_TRY(cb_profile_heap(profile, reader->columns.items[i].event,
					       &reader->peaks[reader->columns.items[i].first]));
	return NULL;
}

/* These name no file, so that a thousand alike make one note. */
static struct cb_error *note_omissions(const struct pprof_reader *reader)
{
	struct cb_profile *profile = reader->profile;
	if (reader->locations.unsymbolised)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "some pprof locations have no function name and show as "
				       "%s; `pprof -proto PROGRAM PROFILE` adds the names",
				       CB_UNKNOWN));
	if (reader->shrank)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "the pprof profile is a delta: of what is in use, it shows "
				       "the stacks that grew, and leaves out those that shrank"));
	if (reader->other_labels)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "pprof labels other than sizes and thread ids are left "
				       "out; their samples are counted"));
	if (reader->pprof.drops_frames)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "the pprof profile's drop_frames pattern is not applied; "
				       "SKIP does that job"));
	return NULL;
}

/* Several inputs cover the time from the first one's start to the last one's end. */
static struct cb_error *add_coverage(struct cb_profile *profile, const struct cb_pprof *pprof)
{
	if (pprof->period > 1)
		profile->sampling_period = MAX(profile->sampling_period, pprof->period);
	uint64_t duration = pprof->duration;
	CB_EACH (index, &pprof->comments) {
		const char *comment;
		CB_TRY(cb_pprof_string(pprof, *index, &comment));
		if (cb_starts_with(comment, CB_PPROF_DURATION) &&
		    !cb_parse_u64(comment + strlen(CB_PPROF_DURATION), &duration))
			return cb_error_new("a damaged comment: %s", comment);
	}
	if (!pprof->time)
		return NULL;
	uint64_t start = pprof->time - MIN(duration, pprof->time);
	if (profile->time)
		start = MIN(start, profile->time - profile->duration);
	profile->is_window = pprof->duration && (profile->is_window || !profile->time);
	profile->time = MAX(profile->time, pprof->time);
	profile->duration = profile->time - start;
	return NULL;
}

static struct cb_error *add_profile(struct pprof_reader *reader)
{
	CB_TRY(cb_pprof_columns_init(&reader->columns, &reader->pprof, reader->profile));
	reader->locations = (struct cb_pprof_locations){ reader->profile, &reader->pprof,
							 .saved = reader->columns.format != 0 };
	reader->chains = calloc(reader->pprof.locations.count + 1, sizeof(*reader->chains));
	reader->peaks = calloc(reader->columns.count + 1, sizeof(*reader->peaks));
	if (!reader->chains || !reader->peaks)
		return &cb_no_memory;
	CB_EACH (kept, &reader->pprof.heaps)
		if (reader->columns.format && !heap_event(reader, kept))
			return cb_error_new("a damaged heap: sample type %" PRIu64 " is no peak",
					    kept->sample_type);
	CB_TRY(cb_pprof_samples(&reader->pprof, add_sample, reader));
	CB_TRY(declare_columns(&reader->columns));
	if (reader->columns.format) {
		CB_TRY(add_coverage(reader->profile, &reader->pprof));
		CB_TRY(add_heaps(reader));
		const struct cb_module *module;
		CB_EACH (mapping, &reader->pprof.mappings)
			CB_TRY(cb_pprof_read_module(&reader->locations, mapping, &module));
	}
	return note_omissions(reader);
}

struct cb_error *cb_read_pprof(struct cb_profile *profile, struct cb_lines *lines, bool tasks)
{
	CB_SCOPED(pprof_reader, reader);
	reader.profile = profile;
	reader.tasks = tasks;
	CB_TRY(cb_pprof_load(&reader.pprof, lines));
	return cb_error_wrap(add_profile(&reader), "%s", lines->path);
}
