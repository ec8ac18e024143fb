#include "callblame/timeline.h"

#include "reports/blame.h"

/* Work in progress comes and goes, so growth is judged by the lowest point in each part of the run.
 * It must rise several times, and must not have stopped, as a table does once it is full. It has
 * stopped if it rests for over twice its longest pause: a vector that doubles rests that long. */
#define PARTS 16
#define FEWEST_RISES 3
#define PAUSE_FACTOR 2

size_t cb_timeline_part(const struct cb_heap *heap, size_t point, size_t parts)
{
	double end = (double)heap->points.items[heap->points.count - 1].time + 1;
	double share = MIN((double)heap->points.items[point].time / end, 1);
	return MIN((size_t)(share * (double)parts), parts - 1);
}

static bool only_grows(const struct cb_heap *heap, const uint64_t *live)
{
	size_t rises = 0, rest = 0, longest_pause = 0; /* the last two in parts */
	uint64_t before = 0;
	for (size_t at = 0; at < heap->points.count;) {
		size_t first = at, part = cb_timeline_part(heap, at, PARTS);
		uint64_t lowest = UINT64_MAX;
		for (; at < heap->points.count && cb_timeline_part(heap, at, PARTS) == part; at++)
			lowest = MIN(lowest, live[at]);
		if (lowest < before)
			return false;
		rest++;
		if (first && lowest > before) {
			longest_pause = rises++ ? MAX(longest_pause, rest) : 0;
			rest = 0;
		}
		before = lowest;
	}
	return rises >= FEWEST_RISES && rest <= PAUSE_FACTOR * longest_pause;
}

static int compare_callers(const void *left, const void *right)
{
	const struct cb_timeline_caller *a = left, *b = right;
	return a->most != b->most ? CB_ORDER(b->most, a->most) : strcmp(a->name, b->name);
}

/* Adds the bytes of a calling context at `count` points, from the `first`. A row is an index into
 * the callers. Those that stay empty are dropped later. */
static struct cb_error *add_live(struct cb_timeline *timeline, struct cb_blame *blame,
				 uint32_t view, struct cb_series series, size_t first, size_t count)
{
	const struct cb_view *home = &blame->views->items[view];
	/* A share may lie at the label of a size, beneath its allocator. */
	if (series.node != CB_ROOT &&
	    cb_view_info(blame->views, home, series.node)->kind == CB_FRAME_SIZE &&
	    !home->event->allocates)
		series.node = home->tree.links[series.node].parent;
	struct cb_blamed blamed;
	CB_TRY(cb_blame_find(blame, view, series.node, &blamed));
	while (timeline->callers.count <= blamed.row)
		CB_TRY(CB_PUSH(&timeline->callers, (struct cb_timeline_caller){ .name = "" }));
	struct cb_timeline_caller *caller = &timeline->callers.items[blamed.row];
	CB_TRY(cb_blame_key(blame, blamed.row, &caller->name));
	if (!caller->live &&
	    !(caller->live = calloc(timeline->heap->points.count, sizeof(*caller->live))))
		return &cb_no_memory;
	for (uint64_t *live = caller->live + first; count--; live++)
		if (__builtin_add_overflow(*live, *series.live++, live))
			return cb_error_new("a timeline is too large for 64 bits");
	return NULL;
}

/* A heap has series for its largest contexts alone, but it knows the share of each in the peak. */
static struct cb_error *complete_peak(struct cb_timeline *timeline, struct cb_blame *blame,
				      uint32_t view)
{
	const struct cb_heap *heap = timeline->heap;
	size_t at = 0;
	while (at < heap->points.count && heap->points.items[at].live != heap->peak)
		at++;
	if (at == heap->points.count || !blame->views->items[view].tree.sums[CB_PEAK])
		return NULL;
	CB_EACH (caller, &timeline->callers)
		if (caller->live)
			caller->live[at] = 0;
	CB_EACH (share, &heap->shares)
		if (share->value == CB_PEAK)
			CB_TRY(add_live(timeline, blame, view,
					(struct cb_series){ share->node, &share->bytes }, at, 1));
	return NULL;
}

struct cb_error *cb_timeline_init(struct cb_timeline *timeline, const struct cb_views *views,
				  const struct cb_view *view)
{
	if (!view->heaps.count || !view->heaps.items[view->heaps.shown].points.count)
		return NULL;
	timeline->heap = &view->heaps.items[view->heaps.shown];
	CB_SCOPED(cb_blame, blame);
	blame = (struct cb_blame){ .views = views, .form = views->settings->names };
	uint32_t index = (uint32_t)(view - views->items);
	size_t points = timeline->heap->points.count;
	CB_EACH (series, &timeline->heap->series)
		CB_TRY(add_live(timeline, &blame, index, *series, 0, points));
	CB_EACH (caller, &timeline->callers)
		caller->grows = caller->live && only_grows(timeline->heap, caller->live);
	CB_TRY(complete_peak(timeline, &blame, index));
	if (timeline->heap->series.count == CB_MAX_SERIES)
		CB_TRY(cb_profile_note(views->profile, CB_NOTE,
				       "away from the peak, the timeline names the callers of only "
				       "the %u largest stacks",
				       CB_MAX_SERIES));
	CB_EACH (caller, &timeline->callers)
		for (size_t at = 0; caller->live && at < points; at++)
			caller->most = MAX(caller->most, caller->live[at]);
	CB_SORT(&timeline->callers, compare_callers);
	while (timeline->callers.count &&
	       !timeline->callers.items[timeline->callers.count - 1].most)
		free(timeline->callers.items[--timeline->callers.count].live);
	return NULL;
}

void cb_timeline_deinit(struct cb_timeline *timeline)
{
	CB_EACH (caller, &timeline->callers)
		free(caller->live);
	free(timeline->callers.items);
}

uint64_t cb_timeline_rest(const struct cb_timeline *timeline, size_t callers, size_t point)
{
	uint64_t rest = timeline->heap->points.items[point].live;
	for (size_t i = 0; i < MIN(callers, timeline->callers.count); i++)
		rest -= MIN(rest, timeline->callers.items[i].live[point]);
	return rest;
}
