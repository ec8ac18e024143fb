#include "reports/look_through.h"

static struct cb_error *spell_legend(const struct cb_views *views, const char **ret)
{
	CB_SCOPED(cb_buf, list);
	cb_buf_puts(&list, "runtime,wrappers");
	CB_EACH (pattern, &views->settings->skip)
		cb_buf_printf(&list, ",%s", cb_pattern_text(*pattern));
	CB_TRY(cb_buf_check(&list));
	const char *quote = views->settings->skip.count ? "'" : "";
	return cb_profile_printf(views->profile, ret, "to keep this view: --skip %s%s%s", quote,
				 list.data, quote);
}

struct cb_error *cb_look_through_init(struct cb_look_through *through, const struct cb_views *views,
				      const struct cb_hit_sets *sets)
{
	if (!views->through_wrappers)
		return NULL;
	through->views = *views;
	through->views.skipped = views->through_wrappers;
	CB_EACH (set, sets)
		through->has_allocations |= set->allocations;
	return spell_legend(views, &through->legend);
}

struct cb_error *cb_wrappers_hide(const struct cb_look_through *through, struct cb_blame *blame,
				  const struct cb_hit_set *set, bool *ret)
{
	*ret = false;
	const struct cb_views *views = blame->views;
	if (!through->views.skipped)
		return NULL;
	uint64_t all = 0, hidden = 0;
	bool other_watch = false;
	CB_EACH (hit, &set->hits) {
		const struct cb_view *view = &views->items[hit->view];
		const struct cb_name *name = cb_view_info(views, view, hit->node)->function.name;
		other_watch |= !name || !name->allocator;
		struct cb_blamed blamed;
		CB_TRY(cb_blame_find(blame, hit->view, hit->node, &blamed));
		uint64_t amount = cb_hit_amount(set, hit, cb_event_count(view->event));
		all += amount;
		if (blamed.node != CB_ROOT && cb_view_skips(&through->views, view, blamed.node) &&
		    !cb_view_skips(views, view, blamed.node))
			hidden += amount;
	}
	/* The table of all allocations speaks for those of each allocator. */
	*ret = hidden && hidden >= all / 4 &&
	       (set->allocations || other_watch || !through->has_allocations);
	return NULL;
}

struct cb_error *cb_find_hidden_heaps(const struct cb_views *views, bool **ret)
{
	if (!(*ret = calloc(views->count + 1, sizeof(**ret))))
		return &cb_no_memory;
	bool any_heap = false;
	CB_EACH (view, views)
		any_heap |= view->heaps.count > 0;
	if (!any_heap || !views->through_wrappers || views->settings->inclusive)
		return NULL;
	CB_SCOPED(cb_hit_sets, sets);
	CB_TRY(cb_hit_sets_init(&sets, views, CB_ALL_HITS));
	struct cb_look_through through = { 0 };
	CB_TRY(cb_look_through_init(&through, views, &sets));
	CB_SCOPED(cb_blame, blame);
	blame = (struct cb_blame){ .views = views };
	CB_EACH (set, &sets)
		if (set->allocations || cb_view_is_pool(views, set->view))
			CB_TRY(cb_wrappers_hide(&through, &blame, set,
						&(*ret)[set->view - views->items]));
	return NULL;
}

struct cb_error *cb_title_through_wrappers(const struct cb_views *views, const char *title,
					   const char **ret)
{
	return cb_profile_printf(views->profile, ret, "%s through wrappers", title);
}
