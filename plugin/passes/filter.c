#include "passes/filter.h"

#include "callblame/advice.h"

#define PEAK_ADVICE                                                                                \
	"this input lacks the peak of what FOCUS or EXCLUDE keeps; give `callblame run` the same"

enum match { FOCUSED = 1, EXCLUDED = 2, KNOWN = 4 };

uint8_t cb_filter_match(const struct cb_settings *settings, const struct cb_function *function)
{
	if (!function->name)
		return KNOWN;
	return KNOWN | (cb_patterns_match(&settings->focus, function) ? FOCUSED : 0) |
	       (cb_patterns_match(&settings->exclude, function) ? EXCLUDED : 0);
}

bool cb_filter_keeps(const struct cb_settings *settings, uint8_t match)
{
	return !(match & EXCLUDED) && (match & FOCUSED || !settings->focus.count);
}

struct cb_error *cb_filter(const struct cb_views *views, const struct cb_event *event,
			   uint8_t *marks)
{
	const struct cb_settings *settings = views->settings;
	const struct cb_tree *tree = &event->tree;
	if (!cb_settings_filter(settings))
		return NULL;
	CB_AUTO_FREE uint8_t *of_frame = calloc(views->profile->frames.count + 1, 1);
	CB_AUTO_FREE uint8_t *of_stack = calloc(tree->count, 1);
	if (!of_frame || !of_stack)
		return &cb_no_memory;
	for (cb_node node = 1; node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		if (!of_frame[link.frame])
			of_frame[link.frame] = cb_filter_match(
				settings, &cb_profile_info(views->profile, link.frame)->function);
		of_stack[node] = of_stack[link.parent] | of_frame[link.frame];
	}
	for (cb_node node = 0; node < tree->count; node++)
		marks[node] |= cb_filter_keeps(settings, of_stack[node]) ? 0 : CB_FILTERED;
	return NULL;
}

/* The source judged each stack while it recorded. If a name has changed since, as a JIT's does,
 * it kept other calls than the filter does. */
static bool has_own_peak(const struct cb_event *event, const uint8_t *marks)
{
	uint64_t calls = 0;
	for (cb_node node = 1; event->focus.known && node < event->tree.count; node++)
		calls += marks[node] & CB_FILTERED ? 0 : cb_tree_self(&event->tree, node, CB_CALLS);
	return event->focus.known && calls == event->focus.calls;
}

/* A part of a heap is never larger than the whole, so if it holds all of the peak, that is its. */
static bool keeps_whole_peaks(const struct cb_event *event, const uint8_t *marks)
{
	CB_EACH (heap, &event->heaps)
		CB_EACH (share, &heap->shares)
			if (share->value == CB_PEAK && marks[share->node] & CB_FILTERED)
				return false;
	return true;
}

static struct cb_error *add_part(struct cb_heaps *parts, struct cb_heap heap, bool with_peak)
{
	const struct cb_heap whole = heap;
	memset(&heap.shares, 0, sizeof(heap.shares));
	CB_TRY(CB_PUSH(parts, heap));
	CB_EACH (share, &whole.shares)
		if (with_peak || share->value != CB_PEAK)
			CB_TRY(CB_PUSH(&parts->items[parts->count - 1].shares, *share));
	return NULL;
}

/* The whole heaps come last, for their accounts of resident memory alone. */
static struct cb_error *add_own_peaks(struct cb_heaps *parts, const struct cb_event *event)
{
	CB_EACH (heap, &event->focus.heaps)
		CB_TRY(add_part(parts, *heap, true));
	CB_EACH (heap, &event->heaps) {
		struct cb_heap part = *heap;
		part.peak = part.points.count = part.series.count = 0;
		if (cb_account_total(&heap->account))
			CB_TRY(add_part(parts, part, false));
	}
	return NULL;
}

struct cb_error *cb_filtered_heaps_init(struct cb_filtered_heaps *filtered,
					const struct cb_views *views, const struct cb_event *event,
					const uint8_t *marks)
{
	const struct cb_settings *settings = views->settings;
	filtered->heaps = &event->heaps;
	if (!cb_settings_filter(settings) || settings->share_of_peak ||
	    !event->tree.values[CB_PEAK])
		return NULL;
	bool own = has_own_peak(event, marks);
	if (!own && keeps_whole_peaks(event, marks))
		return NULL;
	filtered->heaps = &filtered->parts;
	if (own)
		return add_own_peaks(&filtered->parts, event);
	filtered->blank = true;
	/* A saved heap would give the profile a peak again. */
	CB_EACH (heap, &event->heaps)
		if (!cb_settings_report(settings, CB_REPORT_PPROF))
			CB_TRY(add_part(&filtered->parts, *heap, false));
	const char *advice =
		views->profile->sampling_period ? PEAK_ADVICE ", without --sample" : PEAK_ADVICE;
	CB_TRY(cb_advice_set(views->profile, cb_values[CB_PEAK].name, advice));
	return cb_profile_note(views->profile, CB_NOTE, "peak is blank: %s", advice);
}

void cb_filtered_heaps_deinit(struct cb_filtered_heaps *filtered)
{
	CB_EACH (heap, &filtered->parts)
		free(heap->shares.items);
	free(filtered->parts.items);
}
