#include "passes/recorded_focus.h"

#include <linux/futex.h>

#include "passes/filter.h"
#include "passes/invokers.h"
#include "passes/locate.h"
#include "passes/recorded_reading.h"
#include "sources/recorder/system.h"

/* Matches the functions that the frame will stand for after locate.c and invokers.c. */
static struct cb_error *match_frame(struct cb_recorded *recorded, const struct cb_event *event,
				    cb_frame frame, uint8_t *ret)
{
	const struct cb_settings *settings = recorded->focus.settings;
	struct cb_profile *profile = recorded->profile;
	struct cb_chain chain;
	CB_TRY(cb_locate_frame(profile, settings, event, frame, &chain));
	for (uint32_t i = 0; i < MAX(chain.count, 1); i++) {
		const struct cb_frame_info *info = cb_profile_info(
			profile, chain.count ? profile->chains.items[chain.first + i] : frame);
		const struct cb_function invoked = { settings->inlined ? cb_invoked_by(info) : NULL,
						     .module = info->function.module };
		*ret |= cb_filter_match(settings, &info->function) |
			cb_filter_match(settings, &invoked);
	}
	return NULL;
}

static struct cb_error *match_new_nodes(struct cb_recorded *recorded, unsigned heap)
{
	struct cb_recorded_focus *focus = &recorded->focus;
	const struct cb_tree *tree = &recorded->events[heap]->tree;
	CB_TRY(CB_RESERVE(&focus->of_node[heap], tree->count + 1));
	CB_TRY(CB_RESERVE(&focus->of_frame, recorded->profile->frames.count + 1));
	uint8_t *of_node = focus->of_node[heap].items;
	for (size_t node = MAX(focus->of_node[heap].count, 1); node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		uint8_t *match = &focus->of_frame.items[link.frame];
		if (!*match)
			CB_TRY(match_frame(recorded, recorded->events[heap], link.frame, match));
		of_node[node] = of_node[link.parent] | *match;
	}
	focus->of_node[heap].count = tree->count;
	return NULL;
}

static bool keeps(const struct cb_recorded_focus *focus, unsigned heap, cb_node node)
{
	return node != CB_ROOT &&
	       cb_filter_keeps(focus->settings, focus->of_node[heap].items[node]);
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
	CB_TRY(match_new_nodes(recorded, heap->head.heap));
	struct cb_reading *reading = heap->reader;
	for (size_t i = reading->judged; i < trees->tallies.count; i++) {
		const struct cb_recorded_tally *tally = &trees->tallies.items[i];
		if (cb_key_is_in_focus(trees->nodes.items[tally->node].key) &&
		    tally->freed_from != CB_NO_RECORD)
			((struct cb_tally *)tally->shared)->verdict =
				keeps(&recorded->focus, heap->head.heap,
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
		CB_TRY(cb_recorded_label_size(
			recorded, trees->nodes.items[trees->tallies.items[i].node].key, &node));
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
		CB_TRY(match_new_nodes(recorded, heap));
		for (cb_node node = 1; node < event->tree.count; node++)
			if (keeps(focus, heap, node))
				event->focus.calls += cb_tree_self(&event->tree, node, CB_CALLS);
	}
	return NULL;
}

void cb_recorded_focus_deinit(struct cb_recorded_focus *focus)
{
	free(focus->of_frame.items);
	for (size_t heap = 0; heap < CB_COUNT(focus->of_node); heap++)
		free(focus->of_node[heap].items);
}
