#include "passes/recorded_window.h"

#include "passes/recorded_reading.h"

/* One process, or one of its pools, at the window's start. The arrays are by tally. */
struct baseline {
	struct cb_process_chunk shared; /* stands in for the real one once it is narrowed */
	struct cb_recorded_process *process;
	CB_ARRAY(struct cb_tally) tallies;
	CB_ARRAY(int64_t) live;
	CB_ARRAY(struct cb_mapping_count) mapped;
	/* What the live bytes have grown by: over time, and at the highest sample. */
	struct cb_timeline_sampler sampler;
	CB_ARRAY(int64_t) at_peak;
	uint64_t peak;
	uint32_t peak_tick;
};

/* One column of the profile at the window's start, which is of the processes that had ended. */
struct saved_column {
	struct cb_tree *tree;
	enum cb_value value;
	uint64_t *amounts; /* by sample */
	size_t count;
};

struct cb_window {
	struct cb_recorded *recorded;
	uint64_t began, next_sample; /* since the run began */
	CB_ARRAY(struct baseline *) baselines;
	CB_ARRAY(struct saved_column) columns;
};

struct cb_error *cb_recorded_read_heap(struct cb_recorded *recorded,
				       struct cb_recorded_process *heap)
{
	recorded->placer.event = recorded->events[heap->head.heap];
	struct cb_error *err = cb_recorded_read(recorded, heap);
	recorded->placer.event = recorded->events[0];
	return err;
}

static struct cb_error *save_column(struct cb_window *window, struct cb_tree *tree,
				    enum cb_value value)
{
	CB_TRY(CB_RESERVE(&window->columns, window->columns.count + 1));
	size_t size = tree->lengths[value] * sizeof(uint64_t);
	uint64_t *amounts = malloc(size);
	if (!amounts)
		return &cb_no_memory;
	window->columns.items[window->columns.count++] =
		(struct saved_column){ tree, value, memcpy(amounts, tree->values[value], size),
				       tree->lengths[value] };
	return NULL;
}

/* A tally that came after the window's start has zeros in these. */
static struct cb_error *make_room(struct baseline *baseline)
{
	size_t count = baseline->process->trees.tallies.count + 1;
	CB_TRY(CB_RESERVE(&baseline->tallies, count));
	CB_TRY(CB_RESERVE(&baseline->live, count));
	return CB_RESERVE(&baseline->at_peak, count);
}

static struct cb_error *add_baseline(struct cb_window *window, struct cb_recorded_process *process)
{
	CB_TRY(cb_recorded_read_heap(window->recorded, process));
	CB_TRY(CB_RESERVE(&window->baselines, window->baselines.count + 1));
	struct baseline *baseline = aligned_alloc(_Alignof(struct baseline), sizeof(*baseline));
	if (!baseline)
		return &cb_no_memory;
	*baseline = (struct baseline){ .process = process };
	window->baselines.items[window->baselines.count++] = baseline;
	((struct cb_reading *)process->reader)->windows++;
	CB_TRY(make_room(baseline));
	struct cb_trees *trees = &process->trees;
	CB_EACH (tally, &trees->tallies)
		CB_TRY(CB_PUSH(&baseline->tallies, *tally->shared));
	cb_trees_live(trees, CB_NOW, baseline->live.items);
	for (size_t i = 0; i < process->mappings.counts.capacity; i++)
		CB_TRY(CB_PUSH(&baseline->mapped, process->mappings.counts.items[i]));
	return cb_sampler_add(&baseline->sampler, (struct cb_point){ 0 },
			      (struct cb_live_bytes){ 0 }, false);
}

struct cb_error *cb_window_open(struct cb_recorded *recorded, uint32_t pid, struct cb_window **ret)
{
	struct cb_window *window = *ret = calloc(1, sizeof(*window));
	if (!window)
		return &cb_no_memory;
	window->recorded = recorded;
	window->began = recorded->elapsed;
	CB_TRY(cb_recorder_session_serve(&recorded->session));
	CB_EACH (process, &recorded->session.processes)
		if (!pid || cb_recorded_descends(*process, pid))
			for (struct cb_recorded_process *heap = *process; heap;
			     heap = heap->next_pool)
				CB_TRY(add_baseline(window, heap));
	CB_EACH (event, &recorded->profile->events)
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			if ((*event)->tree.values[value] && cb_values[value].merge == CB_MERGE_SUM)
				CB_TRY(save_column(window, &(*event)->tree, value));
	return NULL;
}

/* Sets recorded->live to what each tally has grown by, and *ret to the sum. Blocks have no times,
 * so this is the least that can be left of the window's own blocks. */
static struct cb_error *find_growth(struct cb_recorded *recorded, struct baseline *baseline,
				    uint64_t *ret)
{
	struct cb_trees *trees = &baseline->process->trees;
	int64_t *live = recorded->live.items;
	CB_TRY(make_room(baseline));
	cb_trees_live(trees, CB_NOW, live);
	*ret = 0;
	for (size_t i = 0; i < trees->tallies.count; i++) {
		live[i] -= MIN(live[i], baseline->live.items[i]);
		*ret += (uint64_t)live[i];
	}
	return NULL;
}

static struct cb_error *sample(const struct cb_window *window, struct baseline *baseline)
{
	struct cb_recorded *recorded = window->recorded;
	struct cb_recorded_process *process = baseline->process;
	struct cb_point point = { .time = recorded->elapsed - window->began };
	if (process->ended || !cb_sampler_is_due(&baseline->sampler, point.time))
		return NULL;
	CB_TRY(cb_recorded_read_heap(recorded, process));
	CB_TRY(find_growth(recorded, baseline, &point.live));
	point.resident = cb_recorded_resident(process);
	size_t count = process->trees.tallies.count;
	if (point.live > baseline->peak) {
		baseline->peak = point.live;
		baseline->peak_tick = recorded->session.file.header->tick;
		memcpy(baseline->at_peak.items, recorded->live.items, count * sizeof(int64_t));
	}
	const struct cb_reading *reading = process->reader;
	struct cb_live_bytes bytes = { recorded->live.items, reading->nodes.items, count };
	return cb_sampler_add(&baseline->sampler, point, bytes, true);
}

struct cb_error *cb_window_sample(struct cb_window *window)
{
	uint64_t began = cb_clock_now();
	if (window->recorded->elapsed < window->next_sample)
		return NULL;
	CB_EACH (baseline, &window->baselines)
		CB_TRY(sample(window, *baseline));
	window->next_sample = window->recorded->elapsed + CB_REST_FACTOR * (cb_clock_now() - began);
	return NULL;
}

static struct baseline *baseline_of(const struct cb_window *window,
				    const struct cb_recorded_process *process)
{
	for (size_t i = 0; window && i < window->baselines.count; i++)
		if (window->baselines.items[i]->process == process)
			return window->baselines.items[i];
	return NULL;
}

bool cb_window_has(const struct cb_window *window, const struct cb_recorded_process *process)
{
	return baseline_of(window, process);
}

void cb_window_subtract(const struct cb_window *window)
{
	CB_EACH (column, &window->columns) {
		for (size_t i = 0; i < MIN(column->count, column->tree->lengths[column->value]);
		     i++) {
			column->tree->values[column->value][i] -= column->amounts[i];
			column->tree->sums[column->value] -= column->amounts[i];
		}
	}
	window->recorded->profile->duration -= window->began;
	window->recorded->profile->is_window = true;
}

static uint64_t rise(uint64_t before, uint64_t now)
{
	return now - MIN(now, before);
}

struct cb_error *cb_window_narrow(struct cb_window *window, struct cb_recorded_process *process)
{
	struct baseline *baseline = baseline_of(window, process);
	if (!baseline)
		return NULL;
	struct cb_trees *trees = &process->trees;
	CB_TRY(find_growth(window->recorded, baseline, &(uint64_t){ 0 }));
	trees->shared = memcpy(&baseline->shared, trees->shared, sizeof(baseline->shared));
	baseline->shared.peak_tick = baseline->peak_tick;
	for (size_t i = 0; i < trees->tallies.count; i++) {
		struct cb_tally before, *tally = &baseline->tallies.items[i];
		memcpy(&before, tally, sizeof(before));
		memcpy(tally, trees->tallies.items[i].shared, sizeof(*tally));
		tally->calls = rise(before.calls, tally->calls);
		tally->bytes = rise(before.bytes, tally->bytes);
		tally->temporary = rise(before.temporary, tally->temporary);
		tally->regrown = rise(before.regrown, tally->regrown);
		tally->live = window->recorded->live.items[i];
		tally->share = baseline->at_peak.items[i];
		tally->peaks = baseline->shared.level.peaks;
		trees->tallies.items[i].shared = tally;
	}
	for (size_t i = 0; i < baseline->mapped.count; i++) {
		struct cb_mapping_count before = baseline->mapped.items[i],
					*count = &process->mappings.counts.items[i];
		count->calls = rise(before.calls, count->calls);
		count->bytes = rise(before.bytes, count->bytes);
		count->live = rise(before.live, count->live);
	}
	struct cb_reading *reading = process->reader;
	cb_accounts_begin_at(&reading->accounts, rise(reading->start, window->began));
	reading->start = window->began;
	cb_sampler_deinit(&reading->sampler);
	reading->sampler = baseline->sampler;
	baseline->sampler = (struct cb_timeline_sampler){ 0 };
	return NULL;
}

void cb_window_close(struct cb_window *window)
{
	if (!window)
		return;
	CB_EACH (item, &window->baselines) {
		struct baseline *baseline = *item;
		((struct cb_reading *)baseline->process->reader)->windows--;
		free(baseline->tallies.items);
		free(baseline->live.items);
		free(baseline->mapped.items);
		free(baseline->at_peak.items);
		cb_sampler_deinit(&baseline->sampler);
		free(baseline);
	}
	free(window->baselines.items);
	CB_EACH (column, &window->columns)
		free(column->amounts);
	free(window->columns.items);
	free(window);
}
