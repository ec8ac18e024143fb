#include "reports/hits.h"

struct title {
	const char *text;
	bool allocations;
	bool *matches; /* by frame */
};

struct search {
	const struct cb_views *views;
	struct cb_hit_sets *sets;
	CB_ARRAY(struct title) titles;
	/* The allocators that probes hit, and the first event to hit each. */
	struct cb_map probed;
	CB_ARRAY(const struct cb_event *) probed_by;
	/* The sets that span events, by title and task. They come last. */
	struct cb_map shared_keys;
	struct cb_hit_sets shared;
};

static void search_deinit(struct search *search)
{
	CB_EACH (title, &search->titles)
		free(title->matches);
	free(search->titles.items);
	cb_map_deinit(&search->probed);
	free(search->probed_by.items);
	cb_map_deinit(&search->shared_keys);
	cb_hit_sets_deinit(&search->shared);
}

/* Zero for the root. */
struct state {
	uint32_t hit;	/* 1 + the index of the hit that takes this node's sizes, or 0 */
	bool inside;	/* this node or an ancestor matches */
	bool allocated; /* this node or an ancestor is an allocator whose calls are counted */
	bool sized;	/* it has size labels */
};

/* What the titles share while they search one view. */
struct ground {
	const struct cb_view *view;
	uint64_t *totals[CB_VALUES];
	struct state *states;
};

static void ground_deinit(struct ground *ground)
{
	for (size_t value = 0; value < CB_VALUES; value++)
		free(ground->totals[value]);
	free(ground->states);
}

static struct cb_error *add_watch(struct search *search, const struct cb_watch *watch)
{
	const struct cb_profile *profile = search->views->profile;
	size_t index = 0;
	while (index < search->titles.count &&
	       strcmp(search->titles.items[index].text, watch->title))
		index++;
	if (index == search->titles.count) {
		CB_TRY(CB_PUSH(&search->titles, (struct title){ .text = watch->title }));
		search->titles.items[index].matches =
			calloc(profile->frames.count + 1, sizeof(bool));
	}
	struct title *title = &search->titles.items[index];
	if (!title->matches)
		return &cb_no_memory;
	title->allocations |= !watch->pattern;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		title->matches[frame] |=
			info->kind == CB_FRAME_FUNCTION && cb_watch_matches(watch, info->name);
	}
	return NULL;
}

struct function_key {
	const char *name;
	uint64_t start; /* tells overloads apart where the source prints no parameters */
};

static struct function_key function_key(const struct cb_frame_info *info)
{
	return (struct function_key){ info->name->form[CB_FORM_SIGNATURE], info->start };
}

static bool may_nest(const struct cb_frame_info *info)
{
	return info->name && (info->name->allocator || info->name->forwards);
}

static struct cb_error *learn_probes(struct search *search, const struct cb_view *view)
{
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_frame_info *info = cb_view_info(search->views, view, node);
		if (!may_nest(info) || !cb_tree_self(&view->tree, node, CB_CALLS))
			continue;
		struct function_key key = function_key(info);
		uint32_t id;
		CB_TRY(cb_map_add(&search->probed, &key, sizeof(key), &id));
		if (id == search->probed_by.count)
			CB_TRY(CB_PUSH(&search->probed_by, view->event));
	}
	return NULL;
}

/* The event that counts an allocator's calls, or NULL if none does. */
static const struct cb_event *counted_by(const struct search *search, const struct cb_view *view,
					 const struct cb_frame_info *info)
{
	if (!may_nest(info))
		return NULL;
	if (view->event->kind != CB_EVENT_PROBE)
		return view->event;
	struct function_key key = function_key(info);
	uint32_t id;
	return cb_map_find(&search->probed, &key, sizeof(key), &id) ? search->probed_by.items[id]
								    : NULL;
}

/* A filter can drop the calls at a node of a trace, and keep those beneath it. */
static bool counts_calls(const struct search *search, const struct cb_view *view, cb_node node)
{
	if (node == CB_ROOT ||
	    (view->event->kind == CB_EVENT_TRACE && !cb_tree_self(&view->tree, node, CB_CALLS)))
		return false;
	return counted_by(search, view, cb_view_info(search->views, view, node));
}

/* Whether the calls at a matching node are counted elsewhere in the same table. */
static bool is_counted_already(const struct search *search, const struct ground *ground,
			       const struct title *title, cb_node node)
{
	const struct cb_view *view = ground->view;
	cb_node parent = view->tree.links[node].parent;
	const struct cb_frame_info *info = cb_view_info(search->views, view, node);
	if (title->allocations)
		return ground->states[parent].allocated ||
		       (info->name->allocator && counted_by(search, view, info) != view->event);
	/* The nothrow operator new calls the plain one, and so does the sized operator delete. */
	const struct cb_frame_info *outer =
		parent ? cb_view_info(search->views, view, parent) : NULL;
	return outer && counts_calls(search, view, parent) &&
	       counted_by(search, view, outer) == view->event &&
	       outer->name->form[CB_FORM_SIMPLE] == info->name->form[CB_FORM_SIMPLE] &&
	       title->matches[view->tree.links[parent].frame];
}

static struct cb_error *add_hit(const struct search *search, struct ground *ground, cb_node node,
				struct cb_hit_set *set)
{
	const struct cb_view *view = ground->view;
	bool outermost = !ground->states[view->tree.links[node].parent].inside;
	struct cb_hit hit = { .view = (uint32_t)(view - search->views->items), .node = node };
	/* Time and samples belong to everything on the stack, so a recursion takes them once. */
	for (enum cb_value value = 0; value < CB_VALUES && outermost; value++)
		if (ground->totals[value])
			hit.amounts.of[value] = ground->totals[value][node];
	hit.amounts.of[CB_CALLS] = cb_tree_self(&view->tree, node, CB_CALLS);

	static const struct cb_amounts nothing;
	if (!memcmp(&hit.amounts, &nothing, sizeof(nothing)))
		return NULL;
	CB_TRY(CB_PUSH(&set->hits, hit));
	ground->states[node].hit = (uint32_t)set->hits.count;
	return NULL;
}

static struct cb_error *add_size(const struct ground *ground, cb_node node, uint64_t size,
				 struct cb_hit_set *set)
{
	const struct cb_tree *tree = &ground->view->tree;
	struct cb_size_count count = { size, cb_tree_self(tree, node, CB_SIZED) };
	if (!ground->totals[CB_BYTES]) {
		struct cb_amounts *amounts = &set->hits.items[ground->states[node].hit - 1].amounts;
		amounts->of[CB_SIZED] += count.calls;
		amounts->of[CB_BYTES] += cb_tree_self(tree, node, CB_BYTES);
	}
	return CB_PUSH(&set->sizes, count);
}

static struct cb_error *find_hits(const struct search *search, struct ground *ground,
				  const struct title *title, struct cb_hit_set *set)
{
	const struct cb_view *view = ground->view;
	for (cb_node node = 1; node < view->tree.count; node++) {
		struct cb_link link = view->tree.links[node];
		const struct state *above = &ground->states[link.parent];
		struct state *state = &ground->states[node];
		bool matches = title->matches[link.frame];
		state->inside = above->inside || matches;
		state->allocated = false;
		state->hit = 0;
		if (!state->inside)
			continue;

		const struct cb_frame_info *info = cb_view_info(search->views, view, node);
		/* Another watch may share the title, to count a pool of the user's own. */
		state->allocated =
			above->allocated ||
			(matches && (!info->name->allocator || counts_calls(search, view, node)));
		/* An allocator with no size of its own takes that of the allocator it calls. */
		bool delegated = above->hit && !above->sized && info->name &&
				 info->name->allocator &&
				 cb_view_info(search->views, view, link.parent)->name->allocator;
		if (info->kind == CB_FRAME_SIZE || delegated ||
		    view->event->kind == CB_EVENT_SAMPLED)
			state->hit = above->hit;
		if (matches && !is_counted_already(search, ground, title, node))
			CB_TRY(add_hit(search, ground, node, set));
		if (info->kind == CB_FRAME_SIZE && state->hit)
			CB_TRY(add_size(ground, node, info->start, set));
	}
	return NULL;
}

static struct cb_error *open_set(struct search *search, const struct cb_view *view,
				 const struct title *title, struct cb_hit_set **ret)
{
	struct cb_hit_sets *sets = search->sets;
	uint32_t id = (uint32_t)sets->count;
	if (title->allocations && view->event->kind == CB_EVENT_PROBE) {
		const uint64_t key[] = { (uintptr_t)title, view->id,
					 view->id ? 0 : (uintptr_t)view->task };
		sets = &search->shared;
		CB_TRY(cb_map_add(&search->shared_keys, key, sizeof(key), &id));
	}
	if (id == sets->count)
		CB_TRY(CB_PUSH(sets, (struct cb_hit_set){ .title = title->text,
							  .allocations = title->allocations }));
	*ret = &sets->items[id];
	return NULL;
}

static struct cb_error *search_view(struct search *search, const struct cb_view *view)
{
	const struct cb_tree *tree = &view->tree;
	CB_SCOPED(ground, ground);
	ground.view = view;
	if (!(ground.states = calloc(tree->count + 1, sizeof(*ground.states))))
		return &cb_no_memory;
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (tree->values[value] &&
		    (view->event->kind == CB_EVENT_SAMPLED || value == CB_TIME))
			CB_TRY(cb_tree_totals(tree, value, &ground.totals[value]));
	for (cb_node node = 1; node < tree->count; node++)
		if (cb_view_info(search->views, view, node)->kind == CB_FRAME_SIZE)
			ground.states[tree->links[node].parent].sized = true;

	CB_EACH (title, &search->titles) {
		struct cb_hit_set *set;
		CB_TRY(open_set(search, view, title, &set));
		size_t before = set->hits.count;
		CB_TRY(find_hits(search, &ground, title, set));
		if (set->hits.count > before) {
			set->several_events = before;
			set->view = before ? set->view : view;
		} else if (search->sets->count &&
			   set == &search->sets->items[search->sets->count - 1]) {
			search->sets->count--;
		}
	}
	return NULL;
}

struct cb_error *cb_hit_sets_init(struct cb_hit_sets *sets, const struct cb_views *views)
{
	CB_SCOPED(search, search);
	search = (struct search){ .views = views, .sets = sets };
	CB_TRY(cb_note_unrecorded(views));
	CB_EACH (watch, &views->settings->watch)
		CB_TRY(add_watch(&search, watch));
	CB_EACH (view, views)
		if (view->event->kind == CB_EVENT_PROBE)
			CB_TRY(learn_probes(&search, view));
	CB_EACH (view, views)
		CB_TRY(search_view(&search, view));
	CB_EACH (set, &search.shared) {
		if (set->hits.count)
			CB_TRY(CB_PUSH(sets, *set));
		*set = (struct cb_hit_set){ 0 };
	}
	return NULL;
}

void cb_hit_sets_deinit(struct cb_hit_sets *sets)
{
	CB_EACH (set, sets) {
		free(set->hits.items);
		free(set->sizes.items);
	}
	free(sets->items);
}

struct cb_error *cb_hit_set_table(const struct cb_hit_set *set, struct cb_tables *tables,
				  const char *report, const char *title, struct cb_table **ret)
{
	CB_TRY(cb_view_table(set->view, tables, report, title, ret));
	if (set->several_events)
		(*ret)->event = NULL;
	return NULL;
}
