#include "reports/mappings.h"

static const struct {
	enum cb_value kept, shown;
} columns[] = {
	{ CB_MAP_CALLS, CB_CALLS }, { CB_MAP_CALLS, CB_SIZED },	  { CB_MAP_BYTES, CB_BYTES },
	{ CB_MAP_LIVE, CB_LEAKED }, { CB_RESIDENT, CB_RESIDENT }, { CB_MAP_FILES, CB_MAP_FILES },
};

struct cb_error *cb_mapping_set_init(struct cb_hit_set *set, const struct cb_views *views,
				     const struct cb_view *view)
{
	const struct cb_tree *tree = &view->tree;
	*set = (struct cb_hit_set){ .title = CB_MAPPINGS, .view = view, .mappings = true };
	for (cb_node node = 1; tree->sums[CB_MAP_CALLS] && node < tree->count; node++) {
		if (!cb_tree_self(tree, node, CB_MAP_CALLS))
			continue;
		struct cb_hit hit = { (uint32_t)(view - views->items), node, set->ids++ };
		CB_TRY(CB_PUSH(&set->hits, hit));
		for (size_t i = 0; i < CB_COUNT(columns); i++)
			CB_TRY(cb_hit_set_add(set, hit.id, columns[i].shown,
					      cb_tree_self(tree, node, columns[i].kept)));
	}
	return NULL;
}

bool cb_mappings_matter(const struct cb_hit_set *set)
{
	const struct cb_heap *heap = cb_heaps_largest(&set->view->heaps);
	return heap && cb_account_is_elsewhere(&heap->account) &&
	       set->total.of[CB_RESIDENT] >= cb_account_total(&heap->account) / 10;
}
