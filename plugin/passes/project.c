#include "callblame/project.h"

#include <inttypes.h>

#include "callblame/location.h"
#include "passes/count_once.h"
#include "passes/filter.h"
#include "passes/invokers.h"
#include "passes/locate.h"
#include "passes/namesakes.h"
#include "passes/skip.h"
#include "passes/suppress.h"
#include "passes/unseen.h"

struct projection {
	struct cb_views *views;
	const struct cb_event *event;
	const struct cb_tree *tree;
	bool splits_tasks, saves_tasks;
	uint8_t *marks;
	struct cb_filtered_heaps filtered;
	/* For each node that is needed: its view, if tasks are split, and its node there. */
	uint32_t *view_of;
	cb_node *node_of;
	size_t first_view;
	struct cb_map tasks; /* ids count from first_view */
};

static void projection_deinit(struct projection *projection)
{
	free(projection->marks);
	cb_filtered_heaps_deinit(&projection->filtered);
	free(projection->view_of);
	free(projection->node_of);
	cb_map_deinit(&projection->tasks);
}

/* NULL unless the node is a task's label. */
static const struct cb_task *task_at(const struct projection *projection, cb_node node)
{
	struct cb_link link = projection->tree->links[node];
	if (node == CB_ROOT || link.parent != CB_ROOT)
		return NULL;
	const struct cb_frame_info *info = cb_profile_info(projection->views->profile, link.frame);
	return info->kind == CB_FRAME_TASK ? &info->task : NULL;
}

static void need(uint8_t *marks, cb_node node)
{
	marks[node] |= marks[node] & CB_FILTERED ? 0 : CB_NEEDED;
}

/* For INLINE=no. A frame stays if it counts calls of its own, or if its parent is no function. */
static void join_inlined(const struct projection *projection)
{
	const struct cb_profile *profile = projection->views->profile;
	const struct cb_link *links = projection->tree->links;
	for (cb_node node = 1; node < projection->tree->count; node++) {
		cb_node parent = links[node].parent;
		if (parent != CB_ROOT && !cb_tree_self(projection->tree, node, CB_CALLS) &&
		    cb_profile_info(profile, links[node].frame)->flags & CB_INLINED &&
		    cb_profile_info(profile, links[parent].frame)->kind == CB_FRAME_FUNCTION)
			projection->marks[node] |= CB_JOINS_PARENT;
	}
}

/* How the view's tree differs from the event's. */
enum difference { SAME, FEWER_EMPTY_NODES, CHANGED };

static enum difference finish_marks(const struct projection *projection)
{
	const struct cb_tree *tree = projection->tree;
	uint8_t *marks = projection->marks;
	CB_EACH (heap, projection->filtered.heaps) {
		CB_EACH (share, &heap->shares)
			need(marks, share->node);
		CB_EACH (series, &heap->series)
			need(marks, series->node);
	}
	marks[CB_ROOT] |= CB_NEEDED;
	bool changed = projection->splits_tasks, has_empty = false;
	for (cb_node node = (cb_node)tree->count; node-- > 0;) {
		for (enum cb_value value = 0;
		     value < CB_VALUES && tree->sample_of[node] && !(marks[node] & CB_NEEDED);
		     value++)
			if (cb_marked_amount(tree, marks, node, value))
				need(marks, node);
		if (!projection->saves_tasks && task_at(projection, node))
			marks[node] |= CB_JOINS_PARENT;
		marks[tree->links[node].parent] |= marks[node] & CB_NEEDED;
		changed |= marks[node] & ~CB_NEEDED;
		has_empty |= !marks[node];
	}
	return changed ? CHANGED : has_empty ? FEWER_EMPTY_NODES : SAME;
}

/* Finds or adds the view of a task, or of no task. */
static struct cb_error *task_view(struct projection *projection, const struct cb_task *task,
				  uint32_t *ret)
{
	struct cb_views *views = projection->views;
	bool by_thread = views->settings->by == CB_BY_THREAD;
	struct {
		uint64_t id;
		const char *command;
	} key = { 0 };
	if (task) {
		if (!views->settings->merge_tasks)
			key.id = by_thread ? task->tid : task->pid;
		key.command = key.id ? NULL : task->command;
	}
	CB_TRY(cb_map_add(&projection->tasks, &key, sizeof(key), ret));
	size_t index = projection->first_view + *ret;
	if (index == views->count) {
		CB_TRY(CB_PUSH(views,
			       (struct cb_view){ .event = projection->event, .id = key.id }));
		CB_TRY(cb_tree_add_columns(&views->items[index].tree, projection->tree));
	}
	/* The last name wins, as after an exec; a process goes by that of its main thread. */
	struct cb_view *view = &views->items[index];
	if (!task || (view->task && !by_thread && task->tid != task->pid))
		return NULL;
	CB_SCOPED(cb_buf, text);
	cb_buf_puts(&text, by_thread ? "thread" : "process");
	if (key.id)
		cb_buf_printf(&text, " %" PRIu64, key.id);
	if (task->command)
		cb_buf_printf(&text, " (%s)", task->command);
	CB_TRY(cb_buf_check(&text));
	return cb_profile_text(views->profile, text.data, text.length, &view->task);
}

static struct cb_view *view_at(const struct projection *projection, cb_node node)
{
	return &projection->views->items[projection->first_view +
					 (projection->view_of ? projection->view_of[node] : 0)];
}

/* Under BY the root belongs to no view. */
static bool keeps_values(const struct projection *projection, cb_node node)
{
	return !(projection->marks[node] & CB_FILTERED) && (node || !projection->splits_tasks);
}

static struct cb_error *copy_node(struct projection *projection, cb_node node)
{
	const struct cb_tree *from = projection->tree;
	struct cb_link link = from->links[node];
	if (projection->view_of && link.parent == CB_ROOT)
		CB_TRY(task_view(projection, task_at(projection, node),
				 &projection->view_of[node]));
	else if (projection->view_of)
		projection->view_of[node] = projection->view_of[link.parent];

	struct cb_tree *tree = &view_at(projection, node)->tree;
	cb_node *copy = &projection->node_of[node];
	*copy = projection->node_of[link.parent];
	if (projection->marks[node] & CB_REPLACES_PARENT)
		*copy = tree->links[*copy].parent;
	if (node != CB_ROOT && !(projection->marks[node] & CB_JOINS_PARENT))
		CB_TRY(cb_tree_child(tree, *copy, link.frame, copy));
	if (!from->sample_of[node] || !keeps_values(projection, node))
		return NULL;
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (from->values[value])
			CB_TRY(cb_tree_add(tree, *copy, value,
					   cb_marked_amount(from, projection->marks, node, value)));
	return NULL;
}

/* Starts a view's copy of a heap. */
static struct cb_error *open_heap(struct cb_view *view, const struct cb_heap *heap)
{
	CB_TRY(CB_PUSH(&view->heaps, (struct cb_heap){ .task = heap->task,
						       .peak = heap->peak,
						       .account = heap->account,
						       .high_water = heap->high_water }));
	struct cb_heap *copy = &view->heaps.items[view->heaps.count - 1];
	CB_EACH (account, &heap->accounts)
		CB_TRY(CB_PUSH(&copy->accounts, *account));
	CB_EACH (point, &heap->points)
		CB_TRY(cb_heap_point(copy, *point));
	return NULL;
}

/* Sets *ret to the copy of `heap` in a node's view, or to NULL if there is none. Under BY a view
 * has one heap: the first to reach it, which is the highest. */
static struct cb_error *heap_at(const struct projection *projection, const struct cb_heap *heap,
				cb_node node, struct cb_heap **ret)
{
	*ret = NULL;
	if (!keeps_values(projection, node))
		return NULL;
	struct cb_view *view = view_at(projection, node);
	if (!view->heaps.count)
		CB_TRY(open_heap(view, heap));
	struct cb_heap *last = &view->heaps.items[view->heaps.count - 1];
	*ret = last->task.pid == heap->task.pid && last->peak == heap->peak &&
			       last->account.time == heap->account.time
		       ? last
		       : NULL;
	return NULL;
}

static struct cb_error *copy_heap(const struct projection *projection, const struct cb_heap *heap)
{
	struct cb_heap *copy;
	if (!projection->splits_tasks)
		CB_TRY(open_heap(view_at(projection, CB_ROOT), heap));
	CB_EACH (share, &heap->shares) {
		CB_TRY(heap_at(projection, heap, share->node, &copy));
		if (copy)
			CB_TRY(CB_PUSH(&copy->shares,
				       (struct cb_share){ projection->node_of[share->node],
							  share->value, share->bytes }));
	}
	CB_EACH (series, &heap->series) {
		CB_TRY(heap_at(projection, heap, series->node, &copy));
		if (copy)
			CB_TRY(cb_heap_series(copy, projection->node_of[series->node],
					      series->live));
	}
	return NULL;
}

static int compare_tasks(const void *left, const void *right)
{
	const struct cb_view *a = left, *b = right;
	if (a->id != b->id)
		return CB_ORDER(a->id, b->id);
	return strcmp(a->task ? a->task : "", b->task ? b->task : "");
}

static struct cb_error *show_heaps(const struct cb_settings *settings, struct cb_heaps *heaps,
				   struct cb_tree *tree)
{
	return cb_heaps_show(heaps, tree,
			     settings->highest_peak || settings->value == CB_PEAK ||
				     cb_settings_filter(settings));
}

static struct cb_error *copy_event(struct projection *projection)
{
	struct cb_views *views = projection->views;
	size_t count = projection->tree->count;
	uint32_t only;
	projection->node_of = calloc(count, sizeof(*projection->node_of));
	if (!projection->node_of)
		return &cb_no_memory;
	if (!projection->splits_tasks)
		CB_TRY(task_view(projection, NULL, &only));
	else if (!(projection->view_of = calloc(count, sizeof(*projection->view_of))))
		return &cb_no_memory;

	for (cb_node node = projection->splits_tasks ? 1 : CB_ROOT; node < count; node++)
		if (projection->marks[node] & CB_NEEDED)
			CB_TRY(copy_node(projection, node));
	CB_EACH (heap, projection->filtered.heaps)
		CB_TRY(copy_heap(projection, heap));
	for (size_t index = projection->first_view; index < views->count; index++) {
		struct cb_view *view = &views->items[index];
		cb_tree_trim(&view->tree);
		CB_TRY(show_heaps(views->settings, &view->heaps, &view->tree));
		if (projection->filtered.blank)
			cb_tree_remove(&view->tree, CB_PEAK);
	}
	if (views->count > projection->first_view)
		qsort(views->items + projection->first_view, views->count - projection->first_view,
		      sizeof(*views->items), compare_tasks);
	return NULL;
}

/* A saved profile keeps its task labels instead, which serve any BY later. */
static bool splits_tasks(const struct cb_settings *settings)
{
	return settings->by && !cb_settings_report(settings, CB_REPORT_PPROF);
}

static struct cb_error *release_stacks(struct cb_event *event)
{
	CB_SCOPED(cb_tree, whole);
	whole = event->tree;
	event->tree = (struct cb_tree){ 0 };
	cb_heaps_deinit(&event->heaps);
	cb_heaps_deinit(&event->focus.heaps);
	event->heaps = event->focus.heaps = (struct cb_heaps){ 0 };
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (whole.values[value])
			CB_TRY(cb_tree_add(&event->tree, CB_ROOT, value, whole.sums[value]));
	return NULL;
}

static struct cb_error *project(struct cb_views *views, struct cb_event *event, bool take)
{
	CB_SCOPED(projection, projection);
	projection = (struct projection){
		.views = views,
		.event = event,
		.tree = &event->tree,
		.splits_tasks = splits_tasks(views->settings),
		.saves_tasks = cb_settings_report(views->settings, CB_REPORT_PPROF),
		.first_view = views->count,
	};
	cb_tree_trim(&event->tree);
	if (event->heaps.count > 1)
		CB_TRY(show_heaps(views->settings, &event->heaps, &event->tree));
	if (!(projection.marks = calloc(event->tree.count, sizeof(*projection.marks))))
		return &cb_no_memory;
	if (!views->settings->inlined)
		join_inlined(&projection);
	CB_TRY(cb_count_calls_once(views->profile, event, projection.marks));
	CB_TRY(cb_filter(views, event, projection.marks));
	CB_TRY(cb_filtered_heaps_init(&projection.filtered, views, event, projection.marks));
	CB_TRY(cb_suppress(views, event, projection.marks));
	enum difference difference = finish_marks(&projection);
	if (difference == FEWER_EMPTY_NODES && take && projection.filtered.heaps == &event->heaps) {
		CB_TRY(cb_event_prune(event, projection.marks));
	} else if (difference != SAME) {
		CB_TRY(copy_event(&projection));
		return take ? release_stacks(event) : NULL;
	}
	return CB_PUSH(views, (struct cb_view){ .event = event,
						.tree = event->tree,
						.heaps = event->heaps,
						.shared = true });
}

/* cpu-clock selects cpu-clock:pppH, and malloc selects probe_libc:malloc. */
static bool selects(const char *wanted, const char *event)
{
	const char *colon = strchr(event, ':');
	return (cb_starts_with(event, wanted) && strchr(":/", event[strlen(wanted)])) ||
	       (colon && !strcmp(colon + 1, wanted));
}

static struct cb_error *no_such_event(const struct cb_profile *profile, const char *wanted)
{
	CB_SCOPED(cb_buf, names);
	CB_EACH (event, &profile->events)
		if (*(*event)->name)
			cb_buf_printf(&names, "%s%s", names.length ? ", " : "", (*event)->name);
	CB_TRY(cb_buf_check(&names));
	return cb_error_new("EVENT is %s, but the input has %s", wanted,
			    names.length ? names.data : "no named events");
}

static struct cb_error *make_views(struct cb_views *views, struct cb_profile *profile,
				   const struct cb_settings *settings, bool take)
{
	views->profile = profile;
	views->settings = settings;
	if (!(views->inlined = calloc(settings->watch.count + 1, sizeof(*views->inlined))))
		return &cb_no_memory;
	CB_TRY(cb_blank_unseen(profile, settings));
	CB_TRY(cb_locate(profile, settings));
	CB_TRY(cb_restore_invoked(profile, settings));
	CB_TRY(cb_tag_namesakes(views));
	CB_TRY(cb_find_skipped(views));
	bool selected = !settings->event;
	CB_EACH (event, &profile->events) {
		if (settings->event && !selects(settings->event, (*event)->name))
			continue;
		selected = true;
		if ((*event)->tree.count)
			CB_TRY(project(views, *event, take));
	}
	CB_EACH (view, views)
		if (splits_tasks(settings) && !view->task)
			CB_TRY(cb_profile_note(profile, CB_NOTE,
					       "BY cannot split stacks that name no thread%s, so "
					       "their tables come first, with no heading",
					       profile->programs.count
						       ? ", such as those of ended processes"
						       : ""));
	return selected ? cb_count_allocations_once(views)
			: no_such_event(profile, settings->event);
}

struct cb_error *cb_views_init(struct cb_views *views, struct cb_profile *profile,
			       const struct cb_settings *settings)
{
	return make_views(views, profile, settings, false);
}

struct cb_error *cb_views_take(struct cb_views *views, struct cb_profile *profile,
			       const struct cb_settings *settings)
{
	return make_views(views, profile, settings, true);
}
