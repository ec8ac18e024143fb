#include "passes/recorded_focus.h"

#include <linux/futex.h>

#include "passes/recorded_reading.h"
#include "sources/recorder/system.h"

static struct cb_stack_filter *filter_of(struct cb_recorded *recorded, unsigned heap)
{
	struct cb_stack_filter *filter = &recorded->focus.filters[heap];
	if (!filter->event)
		*filter = (struct cb_stack_filter){ recorded->profile, recorded->focus.settings,
						    .event = recorded->events[heap] };
	return filter;
}

/* A thread adds its tally before it asks, so every tally up to `asked` is read here. */
struct cb_error *cb_recorded_focus_answer(struct cb_recorded *recorded,
					  struct cb_recorded_process *heap)
{
	const struct cb_trees *trees = &heap->trees;
	struct cb_focus_level *shared = (struct cb_focus_level *)&trees->shared->focus;
	uint32_t asked = shared->asked;
	if (asked == shared->answered)
		return NULL;
	CB_TRY(cb_recorded_read(recorded, heap));
	struct cb_stack_filter *filter = filter_of(recorded, heap->head.heap);
	CB_TRY(cb_stack_filter_update(filter));
	struct cb_reading *reading = heap->reader;
	for (size_t i = reading->judged; i < trees->tallies.count; i++) {
		const struct cb_recorded_tally *tally = &trees->tallies.items[i];
		if (cb_key_is_in_focus(tally->key) && tally->freed_from != CB_NO_RECORD)
			((struct cb_tally *)tally->shared)->verdict =
				cb_stack_filter_keeps(filter,
						      reading->nodes.items[tally->freed_from])
					? CB_KEPT
					: CB_DROPPED;
	}
	reading->judged = trees->linked;
	shared->answered = asked;
	CB_SYSCALL(futex, &shared->answered, FUTEX_WAKE, INT32_MAX);
	return NULL;
}

struct cb_error *cb_recorded_focus_add(struct cb_recorded *recorded,
				       struct cb_recorded_process *heap)
{
	struct cb_trees *trees = &heap->trees;
	struct cb_reading *reading = heap->reader;
	struct cb_heaps *heaps = &recorded->placer.event->focus.heaps;
	if (!recorded->focus.settings)
		return NULL;
	recorded->focus.gave_up |= trees->shared->focus.gave_up;
	uint64_t live = cb_trees_live(trees, CB_FOCUS_NOW, recorded->live.items);
	uint64_t peak = cb_trees_live(trees, CB_FOCUS_AT_PEAK, recorded->at_peak.items);
	const int64_t *shares = live >= peak ? recorded->live.items : recorded->at_peak.items;
	CB_SCOPED(cb_heap, kept);
	for (size_t i = 0; i < reading->nodes.count; i++) {
		cb_node node = reading->nodes.items[i];
		if (!shares[i] || node == CB_ROOT)
			continue;
		CB_TRY(cb_recorded_label_size(recorded, cb_tally_key(trees, i), &node));
		CB_TRY(cb_heap_share(&kept, node, (uint64_t)shares[i]));
	}
	kept.task.pid = trees->task.pid;
	CB_TRY(cb_profile_text(recorded->profile, trees->command, strlen(trees->command),
			       &kept.task.command));
	CB_TRY(cb_recorded_timeline(recorded, heap, true, live, peak, &kept));
	return cb_heaps_add(heaps, &kept, recorded->profile->keep_tasks);
}

struct cb_error *cb_recorded_focus_finish(struct cb_recorded *recorded)
{
	const struct cb_recorded_focus *focus = &recorded->focus;
	for (unsigned heap = 0; heap <= CB_MOST_POOLS && recorded->events[heap]; heap++) {
		struct cb_event *event = recorded->events[heap];
		if (!(event->focus.known = focus->settings && !focus->gave_up))
			break;
		CB_TRY(cb_stack_filter_finish(filter_of(recorded, heap)));
	}
	return NULL;
}

void cb_recorded_focus_deinit(struct cb_recorded_focus *focus)
{
	for (size_t heap = 0; heap < CB_COUNT(focus->filters); heap++)
		cb_stack_filter_deinit(&focus->filters[heap]);
}
