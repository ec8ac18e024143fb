/* Saves views as pprof: a sample type for each value of each event, a sample for each context.
 * For this report each event has one view, which keeps its task labels. */
#include "callblame/write_pprof.h"

#include <inttypes.h>

#include "callblame/limits.h"
#include "pprof/write_location.h"
#include "pprof/write_types.h"

struct writer {
	const struct cb_views *views;
	struct cb_records records;
	struct cb_sample_types columns;
	struct cb_location_writer locations;
	uint64_t heaps; /* how many were written */
	/* The current sample. */
	int64_t *values;
	CB_ARRAY(uint64_t) stack;
	CbPb__Label labels[CB_PPROF_LABELS];
	bool has_label[CB_PPROF_LABELS];
};

static void writer_deinit(struct writer *writer)
{
	cb_records_deinit(&writer->records);
	cb_sample_types_deinit(&writer->columns);
	cb_location_writer_deinit(&writer->locations);
	free(writer->values);
	free(writer->stack.items);
}

static struct cb_error *write_texts(struct writer *writer, const char *prefix,
				    const struct cb_map *texts)
{
	for (uint32_t id = 0; id < texts->count; id++)
		CB_TRY(cb_records_comment(&writer->records, "%s%s", prefix,
					  (const char *)cb_map_key(texts, id)));
	return NULL;
}

static struct cb_error *write_comments(struct writer *writer)
{
	const struct cb_profile *profile = writer->views->profile;
	CB_TRY(write_texts(writer, CB_PPROF_SCOPE, &profile->scopes));
	CB_TRY(write_texts(writer, CB_PPROF_WATCH, &profile->watches));
	CB_TRY(write_texts(writer, CB_PPROF_PROGRAM, &profile->programs));
	for (uint32_t id = 0; id < profile->advice.count; id++)
		CB_TRY(cb_records_comment(&writer->records, CB_PPROF_ADVICE "%s %s",
					  (const char *)cb_map_key(&profile->topics, id),
					  profile->advice.items[id]));
	CB_EACH (note, &profile->notes)
		CB_TRY(cb_records_comment(&writer->records, "%s%s", cb_pprof_notes[note->kind],
					  note->text));
	return NULL;
}

/* As in Go's heap profiles, where a period of 1 byte means that every allocation was recorded.
 * Parca takes any profile with duration_nanos for a delta, so only a window has that field. */
static struct cb_error *write_coverage(struct writer *writer)
{
	const struct cb_profile *profile = writer->views->profile;
	if (!profile->time && !profile->sampling_period)
		return NULL;
	if (profile->duration && !profile->is_window)
		CB_TRY(cb_records_comment(&writer->records, CB_PPROF_DURATION "%" PRIu64,
					  profile->duration));
	CbPb__ValueType type = CB_PB__VALUE_TYPE__INIT;
	CB_TRY(cb_records_string(&writer->records, "space", &type.type));
	CB_TRY(cb_records_string(&writer->records, "bytes", &type.unit));
	CbPb__Profile record = CB_PB__PROFILE__INIT;
	record.time_nanos = (int64_t)profile->time;
	record.duration_nanos = profile->is_window ? (int64_t)profile->duration : 0;
	record.period_type = &type;
	record.period = (int64_t)MAX(profile->sampling_period, 1);
	return cb_records_add(&writer->records, &record);
}

/* Sets *ret to the current sample's label of a kind, with only its key filled in. */
static struct cb_error *add_label(struct writer *writer, enum cb_pprof_label which,
				  CbPb__Label **ret)
{
	*ret = &writer->labels[which];
	cb_pb__label__init(*ret);
	writer->has_label[which] = true;
	return cb_records_string(&writer->records, cb_pprof_labels[which], &(*ret)->key);
}

/* A number has a unit, because pprof drops a bare 0. */
static struct cb_error *add_number(struct writer *writer, enum cb_pprof_label which,
				   uint64_t number)
{
	CbPb__Label *label;
	CB_TRY(add_label(writer, which, &label));
	label->num = (int64_t)number;
	return cb_records_string(&writer->records, cb_pprof_label_is_size(which) ? "bytes" : "id",
				 &label->num_unit);
}

static struct cb_error *add_labels(struct writer *writer, const struct cb_frame_info *info)
{
	if (info->kind == CB_FRAME_SIZE && info->size.least == info->size.most)
		return add_number(writer, CB_PPROF_BYTES, info->size.least);
	if (info->kind == CB_FRAME_SIZE) {
		CB_TRY(add_number(writer, CB_PPROF_MIN_BYTES, info->size.least));
		return add_number(writer, CB_PPROF_MAX_BYTES, info->size.most);
	}
	if (info->kind == CB_FRAME_BLOCKS)
		return NULL;
	if (info->kind == CB_FRAME_ACCESS) {
		CB_TRY(add_number(writer, CB_PPROF_CPU_NODE, info->access.cpu_node));
		return add_number(writer, CB_PPROF_MEMORY_NODE, info->access.memory_node);
	}
	CB_TRY(add_number(writer, CB_PPROF_PID, info->task.pid));
	CB_TRY(add_number(writer, CB_PPROF_TID, info->task.tid));
	if (!info->task.command || !*info->task.command)
		return NULL;
	CbPb__Label *label;
	CB_TRY(add_label(writer, CB_PPROF_COMMAND, &label));
	return cb_records_string(&writer->records, info->task.command, &label->str);
}

/* Writes `sample` with a node's stack and labels, and with writer->values. */
static struct cb_error *write_sample(struct writer *writer, const struct cb_tree *tree,
				     cb_node node, CbPb__Sample sample)
{
	memset(writer->has_label, 0, sizeof(writer->has_label));
	writer->stack.count = 0;
	while (node != CB_ROOT) {
		uint64_t id;
		CB_TRY(cb_location_writer_step(&writer->locations, tree, &node, &id));
		if (id) {
			CB_TRY(CB_PUSH(&writer->stack, id));
			continue;
		}
		CB_TRY(add_labels(
			writer, cb_profile_info(writer->views->profile, tree->links[node].frame)));
		node = tree->links[node].parent;
	}

	CbPb__Label *labels[CB_PPROF_LABELS];
	sample.n_location_id = writer->stack.count;
	sample.location_id = writer->stack.items;
	sample.n_value = writer->columns.count;
	sample.value = writer->values;
	sample.label = labels;
	for (size_t which = 0; which < CB_PPROF_LABELS; which++)
		if (writer->has_label[which])
			labels[sample.n_label++] = &writer->labels[which];
	return CB_RECORDS_ADD(&writer->records, sample, &sample);
}

static struct cb_error *write_values(struct writer *writer, const struct cb_heap_values *heap,
				     cb_node node)
{
	const struct cb_view *view = heap->view;
	bool zero = true, inner = view->roles[node] & CB_INNER_BYTES;
	for (size_t index = 0; index < writer->columns.count; index++) {
		const struct cb_sample_type *column = &writer->columns.items[index];
		bool own = column->event == view->event &&
			   (column->value != CB_BYTES || column->inner == inner);
		writer->values[index] =
			own ? (int64_t)cb_tree_self(&view->tree, node, column->value) : 0;
		if (!column->event)
			writer->values[index] =
				(int64_t)cb_heap_value(heap, node, column->heap_type);
		zero &= !writer->values[index];
	}
	return zero ? NULL
		    : write_sample(writer, &view->tree, node, (CbPb__Sample)CB_PB__SAMPLE__INIT);
}

static CbPb__Account account_record(const struct cb_account *account)
{
	CbPb__Account record = CB_PB__ACCOUNT__INIT;
	record.time = account->time;
	record.n_part = CB_MEMORY_PARTS;
	record.part = (uint64_t *)account->parts;
	record.recorder = account->recorder;
	return record;
}

/* Writes `record` with the heap's accounts. */
static struct cb_error *write_accounts(struct writer *writer, const struct cb_heap *heap,
				       CbPb__Heap record)
{
	CbPb__Account shown = account_record(&heap->account);
	CB_AUTO_FREE CbPb__Account *series = calloc(heap->accounts.count + 1, sizeof(*series));
	CB_AUTO_FREE CbPb__Account **list = calloc(heap->accounts.count + 1, sizeof(void *));
	if (!series || !list)
		return &cb_no_memory;
	for (size_t i = 0; i < heap->accounts.count; i++) {
		series[i] = account_record(&heap->accounts.items[i]);
		list[i] = &series[i];
	}
	record.account = cb_account_total(&heap->account) ? &shown : NULL;
	record.n_accounts = heap->accounts.count;
	record.accounts = list;
	record.high_water = heap->high_water;
	return CB_RECORDS_ADD(&writer->records, heap, &record);
}

static struct cb_error *write_timeline(struct writer *writer, const struct cb_view *view,
				       const struct cb_heap *heap)
{
	size_t count = heap->points.count;
	CB_AUTO_FREE uint64_t *numbers = calloc(3 * count + 1, sizeof(*numbers));
	if (!numbers)
		return &cb_no_memory;
	CbPb__Heap record = CB_PB__HEAP__INIT;
	CB_EACH (column, &writer->columns)
		if (column->event == view->event &&
		    column->value == (view->tree.values[CB_PEAK] ? CB_PEAK : CB_RESIDENT))
			record.sample_type = (uint64_t)(column - writer->columns.items);
	record.pid = heap->task.pid;
	record.tid = heap->task.tid;
	CB_TRY(cb_records_string(&writer->records, heap->task.command, &record.command));
	record.n_time = record.n_resident = record.n_live = count;
	record.time = numbers;
	record.resident = numbers + count;
	record.live = numbers + 2 * count;
	for (size_t i = 0; i < count; i++) {
		record.time[i] = heap->points.items[i].time;
		record.resident[i] = heap->points.items[i].resident;
		record.live[i] = heap->points.items[i].live;
	}
	return write_accounts(writer, heap, record);
}

static struct cb_error *write_heap(struct writer *writer, const struct cb_view *view,
				   const struct cb_heap *heap)
{
	CB_TRY(write_timeline(writer, view, heap));
	memset(writer->values, 0, writer->columns.count * sizeof(*writer->values));
	CbPb__Sample sample = CB_PB__SAMPLE__INIT;
	sample.heap_id = ++writer->heaps;
	CB_EACH (share, &heap->shares) {
		sample.share = share->bytes;
		CB_TRY(cb_records_string(&writer->records, cb_values[share->value].name,
					 &sample.share_of));
		CB_TRY(write_sample(writer, &view->tree, share->node, sample));
	}
	sample.share = sample.share_of = 0;
	sample.n_live = heap->points.count;
	CB_EACH (series, &heap->series) {
		sample.live = series->live;
		CB_TRY(write_sample(writer, &view->tree, series->node, sample));
	}
	return NULL;
}

/* pprof spells out every stack, so a recursion costs the square of its depth. This refuses one
 * that cannot fit before the time is spent. */
static struct cb_error *check_depths(const struct cb_views *views, const struct cb_view *view)
{
	const struct cb_tree *tree = &view->tree;
	CB_AUTO_FREE uint32_t *depths = calloc(tree->count + 1, sizeof(*depths));
	if (!depths)
		return &cb_no_memory;
	uint64_t frames = 0;
	for (cb_node node = 1; node < tree->count; node++) {
		bool label = cb_frame_is_label(cb_view_info(views, view, node));
		depths[node] = depths[tree->links[node].parent] + !label;
		if (depths[node] > CB_MAX_DEPTH)
			return cb_error_new("cannot save a stack of over %u frames", CB_MAX_DEPTH);
		if (cb_tree_self(tree, node, cb_event_count(view->event)))
			frames += depths[node];
	}
	return frames > CB_MAX_UNPACKED ? cb_records_too_large() : NULL;
}

struct cb_error *cb_write_pprof(FILE *out, const struct cb_views *views)
{
	CB_SCOPED(writer, writer);
	writer.views = views;
	CB_EACH (view, views)
		CB_TRY(check_depths(views, view));
	CB_TRY(cb_records_init(&writer.records, out));
	CB_TRY(cb_records_comment(&writer.records, CB_PPROF_FORMAT "%d", CB_PPROF_VERSION));
	CB_TRY(cb_sample_types_write(&writer.columns, views, &writer.records));
	CB_TRY(write_comments(&writer));
	CB_TRY(write_coverage(&writer));

	CB_TRY(cb_location_writer_init(&writer.locations, &writer.records, views->profile,
				       views->settings->names));
	if (!(writer.values = calloc(writer.columns.count + 1, sizeof(int64_t))))
		return &cb_no_memory;
	CB_EACH (view, views) {
		CB_SCOPED(cb_heap_values, values);
		CB_TRY(cb_heap_values_init(&values, views, view));
		for (cb_node node = 0; node < view->tree.count; node++)
			CB_TRY(write_values(&writer, &values, node));
		CB_EACH (heap, &view->heaps)
			CB_TRY(write_heap(&writer, view, heap));
	}
	CB_TRY(cb_location_writer_finish(&writer.locations));
	return cb_records_finish(&writer.records);
}
