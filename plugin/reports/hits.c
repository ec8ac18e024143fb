#include "reports/hits.h"

#include "callblame/unmatched.h"
#include "reports/brief.h"

struct title {
	const char *text;
	bool allocations, matches_any;
	bool gives_own; /* a function with @argN that is no known allocator */
	bool *matches;	/* by frame */
};

struct hit_search {
	const struct cb_views *views;
	struct cb_hit_sets *sets;
	CB_ARRAY(struct title) titles;
	bool *watched; /* by frame: some title matches it */
	enum cb_hit_detail detail;
	struct cb_map keys; /* of the sets */
};

static void hit_search_deinit(struct hit_search *search)
{
	CB_EACH (title, &search->titles)
		free(title->matches);
	free(search->titles.items);
	free(search->watched);
	cb_map_deinit(&search->keys);
}

/* A node at or beneath a watched function, and what the current title found there. */
struct state {
	cb_node node;
	cb_frame frame;
	uint32_t parent; /* the index of its state, or 0 */
	/* 1 + the id of the hit that takes this node's values of each extent, or 0. */
	uint32_t sizes, stack, blocks;
	bool inside; /* this node or an ancestor matches */
	bool pooled; /* one of those is no known allocator, but a pool that shares the title */
};

/* The titles search only these, which in most trees are few. The first is all zero. */
struct states {
	struct state *items;
	size_t count;
};

static void states_deinit(struct states *states)
{
	free(states->items);
}

static struct cb_error *add_watch(struct hit_search *search, const struct cb_watch *watch)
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
		if (info->kind != CB_FRAME_FUNCTION || !cb_watch_matches(watch, &info->function))
			continue;
		title->matches[frame] = title->matches_any = search->watched[frame] = true;
		title->gives_own |= watch->size_argument && !info->function.name->allocator;
	}
	return NULL;
}

/* Whether a node is an allocation by its source's word, whatever its name. */
static bool is_stated_allocation(const struct cb_view *view, cb_node node)
{
	return view->event->allocates && view->tree.sample_of[node];
}

static struct cb_error *states_init(struct states *states, const struct hit_search *search,
				    const struct cb_view *view)
{
	const struct cb_tree *tree = &view->tree;
	CB_AUTO_FREE uint32_t *index_of = calloc(tree->count + 1, sizeof(*index_of));
	if (!index_of)
		return &cb_no_memory;
	CB_TRY(cb_resize(&states->items, tree->count + 1, sizeof(*states->items)));
	states->items[states->count++] = (struct state){ 0 };
	for (cb_node node = 1; node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		if (!index_of[link.parent] && !search->watched[link.frame] &&
		    !is_stated_allocation(view, node))
			continue;
		index_of[node] = (uint32_t)states->count;
		states->items[states->count++] =
			(struct state){ node, link.frame, .parent = index_of[link.parent] };
	}
	return NULL;
}

/* Whether the calls at a matching node are counted elsewhere in the same table. */
static bool is_counted_already(const struct cb_view *view, const struct title *title,
			       const struct state *above, cb_node node)
{
	if (title->allocations)
		return above->pooled || view->roles[node] & CB_COUNTED_ALREADY;
	return view->roles[node] & CB_FORWARDED && title->matches[above->frame];
}

/* Adds a hit, and has it take the values that are its own. */
static struct cb_error *add_hit(const struct hit_search *search, const struct cb_view *view,
				bool outermost, bool at_call_sites, struct state *state,
				struct cb_hit_set *set)
{
	const struct cb_tree *tree = &view->tree;
	bool by_stack =
		outermost && (view->event->kind == CB_EVENT_SAMPLED || tree->values[CB_TIME]);
	if (!by_stack && !at_call_sites && !tree->sample_of[state->node])
		return NULL;
	struct cb_hit hit = { (uint32_t)(view - search->views->items), state->node, set->ids++ };
	if (!set->total_alone || !set->hits.count)
		CB_TRY(CB_PUSH(&set->hits, hit));
	set->lacks_blocks |= (view->roles[state->node] & CB_COUNTED_ALREADY) &&
			     view->event->kind != CB_EVENT_SAMPLED;
	state->blocks = set->ids;
	/* Time and samples belong to everything on the stack, so a recursion takes them once. */
	if (outermost)
		state->stack = set->ids;
	uint64_t calls = cb_tree_self(tree, state->node, CB_CALLS);
	if (calls || by_stack)
		state->sizes = set->ids;
	return calls ? cb_hit_set_add(set, hit.id, CB_CALLS, calls) : NULL;
}

/* 1 + the id of the hit that takes a node's values of an extent, or 0. */
static uint32_t taker(const struct cb_view *view, const struct state *state, enum cb_extent extent)
{
	if (extent == CB_OF_STACK || view->event->kind == CB_EVENT_SAMPLED)
		return state->stack;
	return extent == CB_OF_SIZE ? state->sizes : state->blocks;
}

/* A bit for each value that some hit may take. */
static uint32_t values_to_take(const struct cb_tree *tree)
{
	uint32_t values = 0;
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (tree->sums[value] && cb_values[value].extent != CB_OF_CALL)
			values |= UINT32_C(1) << value;
	return values;
}

static struct cb_error *add_values(const struct hit_search *search, const struct cb_view *view,
				   uint32_t values, const struct state *state,
				   struct cb_hit_set *set)
{
	const struct cb_tree *tree = &view->tree;
	for (uint32_t rest = values; rest; rest &= rest - 1) {
		enum cb_value value = (enum cb_value)__builtin_ctz(rest);
		uint64_t amount = cb_tree_self(tree, state->node, value);
		uint32_t hit = amount ? taker(view, state, cb_values[value].extent) : 0;
		if (hit)
			CB_TRY(cb_hit_set_add(set, hit - 1, value, amount));
	}
	if (search->detail != CB_HITS_AND_SIZES)
		return NULL;
	const struct cb_frame_info *info = cb_view_info(search->views, view, state->node);
	if (info->kind != CB_FRAME_SIZE || !taker(view, state, CB_OF_SIZE))
		return NULL;
	struct cb_size_count count = { info->size, cb_tree_self(tree, state->node, CB_SIZED),
				       cb_tree_self(tree, state->node, CB_BYTES), 0 };
	enum cb_value value = search->views->settings->value;
	if (cb_value_is_of_blocks(value))
		count.blocks = cb_tree_self(tree, state->node, value);
	if (count.size.least == count.size.most)
		count.bytes = count.calls * count.size.least;
	return CB_PUSH(&set->sizes, count);
}

static void drop_empty_hits(struct cb_hit_set *set, size_t first)
{
	size_t kept = first;
	for (size_t i = first; i < set->hits.count; i++) {
		enum cb_value value = 0;
		while (value < CB_VALUES &&
		       !(set->total_alone ? set->total.of[value]
					  : cb_hit_amount(set, &set->hits.items[i], value)))
			value++;
		if (value < CB_VALUES)
			set->hits.items[kept++] = set->hits.items[i];
	}
	set->hits.count = kept;
}

/* A function's calls are counted at its entry, but its blocks lie beneath its call sites. */
static bool wants_call_sites(const struct hit_search *search, const struct cb_view *view,
			     const struct states *states, const struct title *title)
{
	if (!cb_value_is_of_blocks(search->views->settings->value))
		return false;
	for (const struct state *state = states->items + 1; state < states->items + states->count;
	     state++)
		if (title->matches[state->frame] && view->tree.sample_of[state->node])
			return true;
	return false;
}

static struct cb_error *find_hits(const struct hit_search *search, const struct cb_view *view,
				  const struct states *states, const struct title *title,
				  struct cb_hit_set *set)
{
	size_t first = set->hits.count;
	bool at_call_sites = wants_call_sites(search, view, states, title);
	uint32_t values = values_to_take(&view->tree);
	for (struct state *state = states->items + 1; state < states->items + states->count;
	     state++) {
		const struct state *above = &states->items[state->parent];
		cb_node node = state->node;
		bool named = title->matches[state->frame];
		bool matches = named || (title->allocations && is_stated_allocation(view, node));
		if (!matches && !above->inside) {
			if (state->inside)
				*state = (struct state){ node, state->frame,
							 .parent = state->parent };
			continue;
		}
		state->inside = true;
		state->pooled =
			above->pooled ||
			(named &&
			 !cb_view_info(search->views, view, node)->function.name->allocator);
		state->sizes = view->roles[node] & CB_SIZES_PARENT ? above->sizes : 0;
		state->stack = above->stack;
		state->blocks = above->blocks;
		if (matches && !is_counted_already(view, title, above, node))
			CB_TRY(add_hit(search, view, !above->inside, at_call_sites, state, set));
		if (view->tree.sample_of[node])
			CB_TRY(add_values(search, view, values, state, set));
	}
	drop_empty_hits(set, first);
	return NULL;
}

static struct cb_error *open_set(struct hit_search *search, const struct cb_view *view,
				 const struct title *title, struct cb_hit_set **ret)
{
	struct cb_hit_sets *sets = search->sets;
	bool any_probe = title->allocations && view->event->kind == CB_EVENT_PROBE;
	const uint64_t key[] = { (uintptr_t)title, any_probe ? 0 : (uintptr_t)view->event, view->id,
				 view->id ? 0 : (uintptr_t)view->task };
	uint32_t id;
	CB_TRY(cb_map_add(&search->keys, key, sizeof(key), &id));
	if (id == sets->count)
		CB_TRY(CB_PUSH(sets, (struct cb_hit_set){ .title = title->text,
							  .allocations = title->allocations }));
	*ret = &sets->items[id];
	return NULL;
}

/* A trace has a pool's calls too, but only the pool's own event has its blocks. */
static bool yields_to_pool(const struct cb_views *views, const struct cb_view *view,
			   const struct title *title)
{
	CB_EACH (event, &views->profile->events)
		if (view->event->kind == CB_EVENT_TRACE && (*event)->kind == CB_EVENT_PROBE &&
		    !strcmp((*event)->name, title->text))
			return true;
	return false;
}

/* Nothing follows the blocks of such a function unless it is a pool or gets them from the heap, so
 * a 0 would wrongly say that it leaks none. */
static bool gives_unseen_blocks(const struct cb_view *view, const struct title *title,
				const struct cb_hit_set *set)
{
	bool unseen =
		title->gives_own && !title->allocations && strcmp(view->event->name, title->text);
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		unseen &= !cb_value_is_of_blocks(value) || !set->total.of[value];
	return unseen;
}

static struct cb_error *search_view(struct hit_search *search, const struct cb_view *view)
{
	CB_SCOPED(states, states);
	CB_TRY(states_init(&states, search, view));
	bool sums_up = false;
	CB_EACH (title, &search->titles) {
		if (!title->matches_any && !(title->allocations && view->event->allocates))
			continue;
		if (yields_to_pool(search->views, view, title))
			continue;
		struct cb_hit_set *set;
		CB_TRY(open_set(search, view, title, &set));
		size_t before = set->hits.count;
		set->total_alone = sums_up && cb_is_single_allocator(search->views, title->text);
		CB_TRY(find_hits(search, view, &states, title, set));
		if (set->hits.count > before) {
			/* A window's set of allocations may yet be dropped as idle. */
			sums_up |= title->allocations && search->detail == CB_BRIEF_HITS &&
				   !search->views->profile->is_window;
			set->several_events = before;
			set->view = before ? set->view : view;
			set->lacks_blocks |= gives_unseen_blocks(view, title, set);
		}
	}
	return NULL;
}

/* In a window, a caller that did nothing still has its share of resident memory. */
static bool is_idle(const struct cb_views *views, const struct cb_hit_set *set)
{
	if (!views->profile->is_window || views->settings->value == CB_RESIDENT)
		return false;
	struct cb_amounts total = set->total;
	return !total.of[CB_CALLS] && !total.of[CB_LEAKED] && !total.of[CB_LOST];
}

struct cb_error *cb_hit_sets_init(struct cb_hit_sets *sets, const struct cb_views *views,
				  enum cb_hit_detail detail)
{
	CB_SCOPED(hit_search, search);
	search = (struct hit_search){ .views = views, .sets = sets, .detail = detail };
	if (!(search.watched = calloc(views->profile->frames.count + 1, sizeof(bool))))
		return &cb_no_memory;
	CB_EACH (watch, &views->settings->watch)
		if (!watch->pattern)
			CB_TRY(add_watch(&search, watch));
	CB_EACH (watch, &views->settings->watch)
		if (watch->pattern && cb_watch_counts(watch))
			CB_TRY(add_watch(&search, watch));
	CB_EACH (view, views)
		CB_TRY(search_view(&search, view));

	size_t kept = 0;
	CB_EACH (set, sets) {
		if (set->hits.count && !is_idle(views, set))
			sets->items[kept++] = *set;
		else
			cb_hit_set_deinit(set);
	}
	sets->count = kept;
	CB_SCOPED(cb_map, titles);
	CB_TRY(cb_hit_sets_titles(sets, &titles));
	return cb_note_unrecorded(views, &titles);
}

struct cb_error *cb_hit_sets_titles(const struct cb_hit_sets *sets, struct cb_map *titles)
{
	uint32_t id;
	CB_EACH (set, sets)
		CB_TRY(cb_map_add(titles, set->title, strlen(set->title), &id));
	return NULL;
}

struct cb_error *cb_is_about_watches(const struct cb_views *views, bool *ret)
{
	CB_SCOPED(cb_hit_sets, sets);
	CB_TRY(cb_hit_sets_init(&sets, views, CB_ALL_HITS));
	*ret = sets.count && cb_settings_name_watches(views->settings);
	CB_EACH (set, &sets) {
		const struct cb_view *view = set->view;
		enum cb_value count = cb_event_count(view->event);
		/* Stacks in text do not say what they count: a tracer's mostly end in a watch. */
		*ret |= view->event->kind != CB_EVENT_SAMPLED ||
			(!view->tree.values[CB_PERIOD] &&
			 set->total.of[count] > view->tree.sums[count] / 2);
	}
	return NULL;
}

bool cb_hit_set_shows(const struct cb_hit_set *set, const struct cb_amounts *total,
		      enum cb_value value)
{
	if (value == CB_BYTES)
		return total->of[CB_SIZED] || total->of[CB_BYTES];
	/* Where blocks were out of sight, the mappings alone keep CB_RESIDENT. */
	if (value == CB_RESIDENT && !set->mappings && !set->view->tree.values[CB_LEAKED])
		return false;
	if (set->mappings && cb_values[value].extent == CB_OF_BLOCK)
		return value == CB_LEAKED ||
		       (value == CB_RESIDENT && set->view->tree.values[value]);
	return cb_values[value].extent != CB_OF_BLOCK ||
	       (set->view->tree.values[value] && !set->lacks_blocks);
}

void cb_hit_set_deinit(struct cb_hit_set *set)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		free(set->columns[value].items);
	free(set->hits.items);
	free(set->sizes.items);
	*set = (struct cb_hit_set){ 0 };
}

void cb_hit_sets_deinit(struct cb_hit_sets *sets)
{
	CB_EACH (set, sets)
		cb_hit_set_deinit(set);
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
