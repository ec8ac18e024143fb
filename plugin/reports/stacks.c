#include "reports/stacks.h"

#include "callblame/groups.h"
#include "callblame/unmatched.h"
#include "reports/hits.h"

#define UNSEEN ((cb_node)-1)

/* Copies stacks from one view at a time into a new tree. */
struct copier {
	const struct cb_views *views;
	const struct cb_view *from;
	struct cb_tree *to;
	cb_node *copy_of; /* by node: its copy, or if it is hidden that of its nearest caller */
	CB_ARRAY(cb_node) path;
};

static void copier_deinit(struct copier *copier)
{
	free(copier->copy_of);
	free(copier->path.items);
}

static struct cb_error *copy_from(struct copier *copier, const struct cb_view *view)
{
	CB_TRY(cb_resize(&copier->copy_of, view->tree.count + 1, sizeof(cb_node)));
	memset(copier->copy_of, 0xff, view->tree.count * sizeof(cb_node));
	copier->copy_of[CB_ROOT] = CB_ROOT;
	copier->from = view;
	return NULL;
}

static bool is_hidden(const struct copier *copier, cb_node node)
{
	const struct cb_views *views = copier->views;
	cb_frame frame = copier->from->tree.links[node].frame;
	return cb_frame_is_label(cb_profile_info(views->profile, frame)) ||
	       (views->settings->hide_skipped && cb_view_skips(views, copier->from, node));
}

/* Sets *ret to the copy of a stack. With `keep_last`, its last frame is never hidden. */
static struct cb_error *copy_stack(struct copier *copier, cb_node node, bool keep_last,
				   cb_node *ret)
{
	const struct cb_link *links = copier->from->tree.links;
	cb_node at = keep_last ? links[node].parent : node;
	for (; copier->copy_of[at] == UNSEEN; at = links[at].parent)
		CB_TRY(CB_PUSH(&copier->path, at));
	*ret = copier->copy_of[at];
	while (copier->path.count) {
		at = copier->path.items[--copier->path.count];
		if (!is_hidden(copier, at))
			CB_TRY(cb_tree_child(copier->to, *ret, links[at].frame, ret));
		copier->copy_of[at] = *ret;
	}
	return keep_last ? cb_tree_child(copier->to, *ret, links[node].frame, ret) : NULL;
}

/* A label's values are its function's. */
static cb_node function_at(const struct cb_views *views, const struct cb_view *view, cb_node node)
{
	while (node != CB_ROOT && cb_frame_is_label(cb_view_info(views, view, node)))
		node = view->tree.links[node].parent;
	return node;
}

/* Appends stacks that are like a view's, with an empty tree of their own. */
static struct cb_error *open_stacks(struct cb_stacks_list *list, const struct cb_view *like,
				    enum cb_value value, struct cb_stacks **ret)
{
	struct cb_view view = { .event = like->event, .task = like->task, .id = like->id };
	CB_TRY(CB_PUSH(list, (struct cb_stacks){ .view = view, .value = value }));
	*ret = &list->items[list->count - 1];
	return cb_tree_add(&(*ret)->view.tree, CB_ROOT, value, 0);
}

static struct cb_error *close_stacks(struct cb_stacks *stacks)
{
	cb_tree_trim(&stacks->view.tree);
	stacks->view.roles = calloc(stacks->view.tree.count + 1, 1);
	return stacks->view.roles ? NULL : &cb_no_memory;
}

static struct cb_error *add_watched(struct cb_stacks_list *list, const struct cb_views *views,
				    const struct cb_hit_set *set, enum cb_value value)
{
	struct cb_stacks *stacks;
	CB_TRY(open_stacks(list, set->view, value, &stacks));
	stacks->watch = set->title;
	stacks->several_events = set->several_events;
	CB_SCOPED(copier, copier);
	copier = (struct copier){ .views = views, .to = &stacks->view.tree };
	CB_EACH (hit, &set->hits) {
		const struct cb_view *view = &views->items[hit->view];
		if (copier.from != view)
			CB_TRY(copy_from(&copier, view));
		cb_node function = function_at(views, view, hit->node), node = CB_ROOT;
		if (function != CB_ROOT)
			CB_TRY(copy_stack(&copier, function, true, &node));
		CB_TRY(cb_tree_add(copier.to, node, value, cb_hit_amount(set, hit, value)));
		if (value == CB_BYTES && function != CB_ROOT &&
		    cb_hit_amount(set, hit, CB_SIZED) < cb_hit_amount(set, hit, CB_CALLS))
			CB_TRY(cb_note_no_size(views, cb_view_info(views, view, function)));
	}
	return close_stacks(stacks);
}

/* A hidden frame's amount goes to its nearest caller that shows, or if there is none it stays. */
static struct cb_error *add_unhidden(struct cb_stacks_list *list, const struct cb_views *views,
				     const struct cb_view *view, enum cb_value value)
{
	struct cb_stacks *stacks;
	CB_TRY(cb_note_unsized(views, view));
	CB_TRY(open_stacks(list, view, value, &stacks));
	CB_SCOPED(copier, copier);
	copier = (struct copier){ .views = views, .to = &stacks->view.tree };
	CB_TRY(copy_from(&copier, view));
	for (cb_node node = 0; node < view->tree.count; node++) {
		if (!view->tree.sample_of[node])
			continue;
		cb_node copy, function = function_at(views, view, node);
		CB_TRY(copy_stack(&copier, function, false, &copy));
		if (copy == CB_ROOT && function != CB_ROOT)
			CB_TRY(copy_stack(&copier, function, true, &copy));
		CB_TRY(cb_tree_add(copier.to, copy, value, cb_view_self(view, node, value)));
		/* top shows calls beside time. */
		if (value == CB_TIME && node != CB_ROOT && !is_hidden(&copier, node))
			CB_TRY(cb_tree_add(copier.to, copy, CB_CALLS,
					   cb_tree_self(&view->tree, node, CB_CALLS)));
	}
	return close_stacks(stacks);
}

struct cb_error *cb_stacks_list_init(struct cb_stacks_list *list, const struct cb_views *views,
				     enum cb_report report)
{
	const struct cb_settings *settings = views->settings;
	enum cb_value value;
	bool watched = false;
	CB_EACH (view, views) {
		CB_TRY(cb_view_value(views, view, report, &value));
		if (cb_counts_watches(settings, report, value))
			watched = true;
		/* A flame graph would add a pool's blocks to those that hold them. */
		else if (report == CB_REPORT_FOLDED && !settings->event &&
			 cb_view_is_pool(views, view))
			CB_TRY(cb_profile_note(
				views->profile, CB_NOTE,
				"folded stacks leave out the pool %s; --event selects it",
				view->event->name));
		else if (settings->hide_skipped)
			CB_TRY(add_unhidden(list, views, view, value));
		else
			CB_TRY(CB_PUSH(list, (struct cb_stacks){ *view, value, .borrowed = true }));
	}
	if (!watched)
		return NULL;

	CB_SCOPED(cb_hit_sets, sets);
	CB_TRY(cb_hit_sets_init(&sets, views, CB_ALL_HITS));
	CB_SCOPED(cb_map, titles);
	CB_TRY(cb_hit_sets_titles(&sets, &titles));
	CB_EACH (set, &sets) {
		CB_TRY(cb_view_value(views, set->view, report, &value));
		if (cb_counts_watches(settings, report, value))
			CB_TRY(add_watched(list, views, set, value));
		cb_hit_set_deinit(set);
	}
	return cb_note_unmatched_titles(views, &titles);
}

void cb_stacks_list_deinit(struct cb_stacks_list *list)
{
	CB_EACH (stacks, list) {
		if (stacks->borrowed)
			continue;
		cb_tree_deinit(&stacks->view.tree);
		free(stacks->view.roles);
	}
	free(list->items);
}

struct cb_error *cb_stacks_table(const struct cb_stacks *stacks, struct cb_tables *tables,
				 enum cb_report report, struct cb_table **ret)
{
	CB_TRY(cb_view_table(&stacks->view, tables, cb_report_names[report],
			     cb_report_names[report], ret));
	(*ret)->event = stacks->several_events ? NULL : (*ret)->event;
	(*ret)->watch = stacks->watch;
	(*ret)->value = stacks->value;
	(*ret)->value_key = cb_values[stacks->value].name;
	return NULL;
}
