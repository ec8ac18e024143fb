#include "budget/beneath.h"

#include "budget/tail_calls.h"
#include "reports/hits.h"

struct stack_state {
	cb_node place;
	uint8_t evidence; /* enum cb_evidence */
	bool listed;	  /* a call at this node is */
};

struct beneath_search {
	const struct cb_views *views;
	struct cb_tail_calls *tail_calls;
	struct cb_hit_sets sets;
	bool *matches; /* by frame */
};

static void beneath_search_deinit(struct beneath_search *search)
{
	cb_tail_calls_destroy(search->tail_calls);
	cb_hit_sets_deinit(&search->sets);
	free(search->matches);
}

static struct cb_error *weigh_node(struct beneath_search *search, const struct cb_view *view,
				   cb_node node, enum cb_evidence *ret)
{
	const struct cb_frame_info *info = cb_view_info(search->views, view, node);
	if (search->matches[view->tree.links[node].frame])
		*ret = CB_ON_STACK;
	else if (info->kind == CB_FRAME_GAP)
		*ret = CB_FRAMES_LOST;
	else
		CB_TRY(cb_tail_calls_hide(search->tail_calls, view, node, ret));
	if (!*ret && info->flags & CB_LACKS_INLINES && search->views->settings->inlined)
		*ret = CB_INLINES_LOST;
	return NULL;
}

static bool is_listed(const struct cb_view *view, const struct stack_state *states, cb_node node)
{
	while (node != CB_ROOT && !states[node].listed)
		node = view->tree.links[node].parent;
	return node != CB_ROOT;
}

static struct cb_error *search_view(struct beneath_search *search, const struct cb_view *view,
				    struct cb_calls_beneath *calls)
{
	CB_AUTO_FREE struct stack_state *states = calloc(view->tree.count + 1, sizeof(*states));
	if (!states)
		return &cb_no_memory;
	for (cb_node node = 1; node < view->tree.count; node++) {
		enum cb_evidence evidence;
		CB_TRY(weigh_node(search, view, node, &evidence));
		states[node] = states[view->tree.links[node].parent];
		if (evidence >= states[node].evidence)
			states[node] = (struct stack_state){ node, .evidence = (uint8_t)evidence };
	}
	/* The allocations come first, so malloc beneath operator new is not listed again. */
	CB_EACH (set, &search->sets) {
		CB_EACH (hit, &set->hits) {
			if (&search->views->items[hit->view] != view)
				continue;
			struct stack_state *state = &states[hit->node];
			uint64_t count = cb_hit_amount(set, hit, cb_event_count(view->event));
			if (!count || !state->evidence || is_listed(view, states, hit->node))
				continue;
			state->listed = true;
			CB_TRY(CB_PUSH(calls,
				       (struct cb_call_beneath){
					       view, hit->node, state->place, state->evidence,
					       count, cb_hit_amount(set, hit, CB_BYTES) }));
		}
	}
	return NULL;
}

static int compare_calls(const void *left, const void *right)
{
	const struct cb_call_beneath *a = left, *b = right;
	if (a->evidence != b->evidence)
		return CB_ORDER(b->evidence, a->evidence);
	return a->count != b->count ? CB_ORDER(b->count, a->count) : CB_ORDER(a->node, b->node);
}

struct cb_error *cb_calls_beneath_init(struct cb_calls_beneath *calls, const struct cb_views *views,
				       const struct cb_patterns *patterns)
{
	CB_SCOPED(beneath_search, search);
	search.views = views;
	if (!(search.matches = calloc(views->profile->frames.count + 1, 1)))
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(views->profile, frame);
		search.matches[frame] = info->kind == CB_FRAME_FUNCTION &&
					cb_patterns_match(patterns, &info->function);
	}
	CB_TRY(cb_hit_sets_init(&search.sets, views, CB_ALL_HITS));
	CB_TRY(cb_tail_calls_create(views, patterns, &search.tail_calls));
	CB_EACH (view, views)
		CB_TRY(search_view(&search, view, calls));
	CB_SORT(calls, compare_calls);
	return NULL;
}
