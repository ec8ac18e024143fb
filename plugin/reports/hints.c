#include "reports/hints.h"

#include "reports/places.h"

/* A smaller saving is not worth an edit. */
#define LEAST_SHARE 0.02
#define FEWEST_CALLS 100
#define FEWEST_BYTES (UINT64_C(8) << 20)
/* Blocks of mixed sizes look regrown now and then by chance, but not one time in this many. */
#define REGROWN_ONE_IN 3

/* Has no padding: its bytes are its key. */
struct hint_key {
	const char *file, *via;
	uint64_t size;
	uint32_t row, line;
	uint64_t kind;
};

struct hint_search {
	struct cb_blame *blame;
	const struct cb_hit_set *set;
	struct cb_map keys;
	CB_ARRAY(uint64_t) savings; /* by key */
	CB_ARRAY(bool) reallocates; /* by row: it regrows with realloc */
	/* By node of one view: a label with the only size that its calls asked for, or CB_ROOT. */
	cb_node *only_size;
};

static void hint_search_deinit(struct hint_search *search)
{
	cb_map_deinit(&search->keys);
	free(search->savings.items);
	free(search->reallocates.items);
	free(search->only_size);
}

static struct cb_error *find_only_sizes(struct hint_search *search, const struct cb_view *view)
{
	const struct cb_tree *tree = &view->tree;
	free(search->only_size);
	if (!(search->only_size = calloc(tree->count, sizeof(*search->only_size))))
		return &cb_no_memory;
	for (cb_node label = 1; label < tree->count && tree->sums[CB_TEMPORARY]; label++) {
		uint64_t calls = cb_tree_self(tree, label, CB_SIZED);
		if (!calls)
			continue;
		const struct cb_frame_info *info = cb_view_info(search->blame->views, view, label);
		if (info->kind != CB_FRAME_SIZE || info->size.least != info->size.most)
			continue;
		cb_node node = label;
		while (view->roles[node] & CB_SIZES_PARENT)
			node = tree->links[node].parent;
		if (calls == cb_tree_self(tree, node, CB_CALLS))
			search->only_size[node] = label;
	}
	return NULL;
}

/* Adds a saving to the line that is blamed for a hit. */
static struct cb_error *add_saving(struct hint_search *search, const struct cb_hit *hit,
				   enum cb_hint_kind kind, uint64_t size, uint64_t saving)
{
	const struct cb_views *views = search->blame->views;
	struct cb_blamed blamed;
	CB_TRY(cb_blame_find(search->blame, hit->view, hit->node, &blamed));
	if (blamed.node == CB_ROOT)
		return NULL;
	const struct cb_view *view = &views->items[hit->view];
	const struct cb_frame_info *info = cb_view_info(views, view, blamed.node);
	if (info->function.name->unknown)
		return NULL;
	struct cb_row_place place = cb_place_of(info, blamed.via);
	const struct hint_key key = { place.file, place.via, size, blamed.row, place.line, kind };
	uint32_t id;
	CB_TRY(cb_map_add(&search->keys, &key, sizeof(key), &id));
	CB_TRY(CB_RESERVE(&search->savings, id + (size_t)1));
	search->savings.items[id] += saving;
	const struct cb_name *called = cb_view_info(views, view, hit->node)->function.name;
	CB_TRY(CB_RESERVE(&search->reallocates, blamed.row + (size_t)1));
	search->reallocates.items[blamed.row] |= kind == CB_HINT_REGROWN && called &&
						 called->allocator && called->allocator->rule.frees;
	return NULL;
}

/* The account may have come before a block was filled. The kernel's high-water mark then shows it.
 */
static uint64_t untouched_bytes(const struct cb_view *view, uint64_t at_account)
{
	const struct cb_heap *heap = at_account ? cb_heaps_largest(&view->heaps) : NULL;
	return heap && heap->high_water &&
			       heap->high_water < cb_account_total(&heap->account) + at_account / 8
		       ? at_account
		       : 0;
}

static struct cb_error *look_at_hit(struct hint_search *search, const struct cb_hit *hit)
{
	const struct cb_views *views = search->blame->views;
	uint64_t calls = cb_hit_amount(search->set, hit, CB_CALLS);
	uint64_t regrown = cb_hit_amount(search->set, hit, CB_REGROWN);
	uint64_t temporary = cb_hit_amount(search->set, hit, CB_TEMPORARY);
	cb_node label = search->only_size[hit->node];
	/* Only the part that was live at the peak can lower it. */
	uint64_t untouched = MIN(untouched_bytes(&views->items[hit->view],
						 cb_hit_amount(search->set, hit, CB_UNTOUCHED)),
				 cb_hit_amount(search->set, hit, CB_PEAK));
	if (untouched)
		CB_TRY(add_saving(search, hit, CB_HINT_UNTOUCHED, 0, untouched));
	if (regrown && regrown >= calls / REGROWN_ONE_IN)
		return add_saving(search, hit, CB_HINT_REGROWN, 0, regrown);
	if (!temporary || label == CB_ROOT)
		return NULL;
	return add_saving(search, hit, CB_HINT_TEMPORARY,
			  cb_view_info(views, &views->items[hit->view], label)->size.least,
			  temporary);
}

/* Ties go by what is shown, so that no order of the input shows. */
static int compare_hints(const void *left, const void *right)
{
	const struct cb_hint *a = left, *b = right;
	if (a->share != b->share)
		return CB_ORDER(b->share, a->share);
	int order = strcmp(a->name, b->name);
	order = order ? order : CB_ORDER(a->place.line, b->place.line);
	order = order ? order : CB_ORDER(a->kind, b->kind);
	return order ? order : CB_ORDER(a->size, b->size);
}

/* One caller gets each kind of advice once. */
static bool repeats(const struct cb_hint *hint, const struct cb_hint *earlier, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (earlier[i].kind == hint->kind && !strcmp(earlier[i].name, hint->name))
			return true;
	return false;
}

static struct cb_error *keep_best(struct hint_search *search, struct cb_table *table)
{
	struct cb_amounts total = search->set->total;
	for (uint32_t id = 0; id < search->keys.count; id++) {
		const struct hint_key *key = cb_map_key(&search->keys, id);
		struct cb_hint hint = { .kind = (enum cb_hint_kind)key->kind,
					.place = { key->file, key->via, key->line, 0 },
					.size = key->size,
					.value =
						key->kind == CB_HINT_UNTOUCHED ? CB_PEAK : CB_CALLS,
					.saving = search->savings.items[id] };
		hint.share = (double)hint.saving / (double)MAX(total.of[hint.value], hint.saving);
		if (hint.saving < (hint.value == CB_CALLS ? FEWEST_CALLS : FEWEST_BYTES) ||
		    hint.share < LEAST_SHARE)
			continue;
		/* A buffer's first block is temporary too, if realloc soon replaces it. */
		if (hint.kind == CB_HINT_TEMPORARY && search->reallocates.items[key->row])
			continue;
		CB_TRY(cb_blame_key(search->blame, key->row, &hint.name));
		CB_TRY(CB_PUSH(&table->hints, hint));
	}
	CB_SORT(&table->hints, compare_hints);
	size_t kept = 0;
	CB_EACH (hint, &table->hints)
		if (kept < CB_MOST_HINTS && !repeats(hint, table->hints.items, kept))
			table->hints.items[kept++] = *hint;
	table->hints.count = kept;
	return NULL;
}

struct cb_error *cb_find_hints(struct cb_blame *blame, const struct cb_hit_set *set,
			       struct cb_table *table)
{
	CB_SCOPED(hint_search, search);
	search = (struct hint_search){ .blame = blame, .set = set };
	CB_EACH (hit, &set->hits) {
		if (hit == set->hits.items || hit->view != hit[-1].view)
			CB_TRY(find_only_sizes(&search, &blame->views->items[hit->view]));
		CB_TRY(look_at_hit(&search, hit));
	}
	return keep_best(&search, table);
}
