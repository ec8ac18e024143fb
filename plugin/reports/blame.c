#include "reports/blame.h"

enum verdict {
	DECIDED = 1,
	OWN = 2,
	UNKNOWN = 4,
	GAP = 8,
	LABEL = 16,
	INDIRECT = 32,
	NAMELESS = 64
};

/* Most walks end sooner than this. A longer one has the whole tree worked out, once. */
#define LONGEST_WALK 32

/* For each node: the nearest of each kind among itself and its ancestors, or CB_ROOT. Each is NULL
 * until it is needed. */
struct cb_blame_steps {
	cb_node *shown; /* not skipped */
	cb_node *named; /* not skipped, and with a name */
	cb_node *own;	/* a match for OWN, or a gap beneath one, which may hide a nearer match */
	cb_node *indirect;  /* with CB_INDIRECT */
	cb_node *outermost; /* that blame passes through; set only along long walks */
};

static uint8_t decide(struct cb_blame *blame, cb_frame frame)
{
	const struct cb_settings *settings = blame->views->settings;
	const struct cb_frame_info *info = cb_profile_info(blame->views->profile, frame);
	uint8_t verdict = DECIDED;
	if (cb_frame_is_label(info))
		verdict |= LABEL;
	else if (cb_frame_lacks_symbol(info))
		verdict |= info->function.name->unknown ? NAMELESS | UNKNOWN : NAMELESS;
	if (info->kind == CB_FRAME_GAP)
		verdict |= GAP;
	if (info->flags & CB_INDIRECT)
		verdict |= INDIRECT;
	if (info->kind == CB_FRAME_FUNCTION && cb_patterns_match(&settings->own, &info->function))
		verdict |= OWN;
	return blame->verdicts[frame] = verdict;
}

static inline uint8_t verdict_on(struct cb_blame *blame, cb_frame frame)
{
	return blame->verdicts[frame] ? blame->verdicts[frame] : decide(blame, frame);
}

static inline bool passes(struct cb_blame *blame, const struct cb_view *view, cb_node node,
			  bool named)
{
	return cb_view_skips(blame->views, view, node) ||
	       (named && verdict_on(blame, view->tree.links[node].frame) & UNKNOWN);
}

/* Moves *node up to the nearest that is not skipped, and has a name if one is asked for. */
static struct cb_error *move_to_nearest(struct cb_blame *blame, uint32_t index, bool named,
					cb_node *node)
{
	const struct cb_view *view = &blame->views->items[index];
	const struct cb_link *links = view->tree.links;
	cb_node **nearest = named ? &blame->steps[index].named : &blame->steps[index].shown;
	for (unsigned walked = 0; !*nearest && walked < LONGEST_WALK; walked++) {
		if (*node == CB_ROOT || !passes(blame, view, *node, named))
			return NULL;
		*node = links[*node].parent;
	}
	if (!*nearest) {
		cb_node *all = *nearest = calloc(view->tree.count, sizeof(*all));
		if (!all)
			return &cb_no_memory;
		for (cb_node at = 1; at < view->tree.count; at++)
			all[at] = passes(blame, view, at, named) ? all[links[at].parent] : at;
	}
	*node = (*nearest)[*node];
	return NULL;
}

/* Moves *nearest back to the first C frame of cgo from `caller` on, if the stack does not lead on
 * to a Go function with a name. That frame tells more than [unknown] or libc's innards. */
static struct cb_error *fall_back_to_cgo(struct cb_blame *blame, uint32_t index, cb_node caller,
					 cb_node *nearest)
{
	const struct cb_view *view = &blame->views->items[index];
	cb_node named = *nearest;
	if (caller == named || (named != CB_ROOT && !passes(blame, view, named, true)))
		return NULL;
	CB_TRY(move_to_nearest(blame, index, true, &named));
	for (unsigned walked = 0; named == CB_ROOT && caller != *nearest && walked < LONGEST_WALK;
	     walked++, caller = view->tree.links[caller].parent) {
		const struct cb_frame_info *info = cb_view_info(blame->views, view, caller);
		if (info->kind == CB_FRAME_FUNCTION && info->function.name->cgo) {
			*nearest = caller;
			break;
		}
	}
	return NULL;
}

static struct cb_error *find_own(struct cb_blame *blame, const struct cb_view *view, cb_node **ret)
{
	const struct cb_tree *tree = &view->tree;
	cb_node *own = *ret = calloc(tree->count, sizeof(*own));
	if (!own)
		return &cb_no_memory;
	for (cb_node node = 1; node < tree->count; node++) {
		uint8_t verdict = verdict_on(blame, tree->links[node].frame);
		if (cb_view_skips(blame->views, view, node))
			verdict = 0;
		cb_node above = own[tree->links[node].parent];
		own[node] = verdict & OWN || (verdict & GAP && above) ? node : above;
	}
	return NULL;
}

/* Sets *ret to whether a frame from `inner` up to `outer` has CB_INDIRECT. */
static struct cb_error *find_indirect(struct cb_blame *blame, uint32_t index, cb_node inner,
				      cb_node outer, bool *ret)
{
	const struct cb_tree *tree = &blame->views->items[index].tree;
	cb_node **nearest = &blame->steps[index].indirect;
	for (unsigned walked = 0; !*nearest && walked < LONGEST_WALK; walked++) {
		*ret = verdict_on(blame, tree->links[inner].frame) & INDIRECT;
		if (*ret || inner == outer)
			return NULL;
		inner = tree->links[inner].parent;
	}
	if (!*nearest) {
		cb_node *all = *nearest = calloc(tree->count, sizeof(*all));
		if (!all)
			return &cb_no_memory;
		for (cb_node at = 1; at < tree->count; at++)
			all[at] = verdict_on(blame, tree->links[at].frame) & INDIRECT
					  ? at
					  : all[tree->links[at].parent];
	}
	*ret = (*nearest)[inner] >= outer;
	return NULL;
}

/* Names the child of `blamed` on the way to `hit`, unless that is the hit itself or has no
 * symbol. Long walks use path compression: all nodes on the way have the same blamed node. */
static struct cb_error *find_via(struct cb_blame *blame, uint32_t index, cb_node hit,
				 cb_node blamed, const char **ret)
{
	const struct cb_view *view = &blame->views->items[index];
	const struct cb_link *links = view->tree.links;
	cb_node **known = &blame->steps[index].outermost, top = hit;
	size_t walked = 0;
	for (; links[top].parent != blamed; walked++)
		top = *known && (*known)[top] ? (*known)[top] : links[top].parent;
	if (walked > LONGEST_WALK) {
		if (!*known && !(*known = calloc(view->tree.count, sizeof(**known))))
			return &cb_no_memory;
		for (cb_node at = hit; at != top && !(*known)[at]; at = links[at].parent)
			(*known)[at] = top;
	}
	if (top != hit && !(verdict_on(blame, links[top].frame) & (NAMELESS | LABEL)))
		*ret = cb_view_info(blame->views, view, top)->function.name->form[CB_FORM_SIMPLE];
	return NULL;
}

static struct cb_error *prepare(struct cb_blame *blame, uint32_t index)
{
	const struct cb_views *views = blame->views;
	if (!blame->steps) {
		blame->steps = calloc(views->count, sizeof(*blame->steps));
		blame->verdicts = calloc(views->profile->frames.count, sizeof(*blame->verdicts));
	}
	if (!blame->steps || !blame->verdicts)
		return &cb_no_memory;
	struct cb_blame_steps *steps = &blame->steps[index];
	return views->settings->own.count && !steps->own
		       ? find_own(blame, &views->items[index], &steps->own)
		       : NULL;
}

struct cb_error *cb_blame_row(struct cb_blame *blame, const char *name, uint32_t *ret)
{
	uint32_t id;
	CB_TRY(cb_map_add(&blame->names, name, strlen(name), &id));
	return cb_tree_child(&blame->paths, CB_ROOT, id, ret);
}

/* Moves *path on to a frame's name. */
static struct cb_error *extend(struct cb_blame *blame, cb_frame frame, cb_node *path)
{
	CB_TRY(CB_RESERVE(&blame->row_of, frame + (size_t)1));
	uint32_t *row = &blame->row_of.items[frame];
	if (!*row) {
		CB_SCOPED(cb_buf, text);
		cb_buf_puts(&text, cb_profile_info(blame->views->profile, frame)
					   ->function.name->form[blame->form]);
		cb_view_suffix(blame->views, frame, blame->granularity, &text);
		CB_TRY(cb_buf_check(&text));
		CB_TRY(cb_blame_row(blame, text.length ? text.data : CB_UNKNOWN, row));
	}
	if (*path != CB_ROOT)
		return cb_tree_child(&blame->paths, *path, blame->paths.links[*row].frame, path);
	*path = *row;
	return NULL;
}

struct cb_error *cb_blame_spell(const struct cb_blame *blame, uint32_t row, struct cb_buf *out)
{
	size_t depth = 0;
	for (cb_node node = row; node != CB_ROOT; node = blame->paths.links[node].parent)
		depth++;
	CB_AUTO_FREE uint32_t *names = calloc(depth + 1, sizeof(*names));
	if (!names)
		return &cb_no_memory;
	for (size_t i = depth; i-- > 0; row = blame->paths.links[row].parent)
		names[i] = blame->paths.links[row].frame;
	for (size_t i = 0; i < depth; i++) {
		cb_buf_puts(out, i ? " <- " : "");
		cb_buf_puts(out, cb_map_key(&blame->names, names[i]));
	}
	return cb_buf_check(out);
}

struct cb_error *cb_blame_key(struct cb_blame *blame, uint32_t row, const char **ret)
{
	CB_TRY(CB_RESERVE(&blame->keys, row + (size_t)1));
	const char **key = &blame->keys.items[row];
	if (!*key) {
		CB_SCOPED(cb_buf, text);
		CB_TRY(cb_blame_spell(blame, row, &text));
		CB_TRY(cb_profile_text(blame->views->profile, cb_buf_text(&text), text.length,
				       key));
	}
	*ret = *key;
	return NULL;
}

struct cb_error *cb_blame_find(struct cb_blame *blame, uint32_t view, cb_node node,
			       struct cb_blamed *ret)
{
	CB_TRY(prepare(blame, view));
	const struct cb_tree *tree = &blame->views->items[view].tree;
	struct cb_blame_steps *steps = &blame->steps[view];
	cb_node caller = tree->links[node].parent, nearest = caller, path = CB_ROOT;
	CB_TRY(move_to_nearest(blame, view, false, &nearest));
	CB_TRY(fall_back_to_cgo(blame, view, caller, &nearest));
	bool all_skipped = nearest == CB_ROOT;
	if (!all_skipped)
		caller = steps->own && steps->own[caller] ? steps->own[caller] : nearest;
	*ret = (struct cb_blamed){ .node = CB_ROOT };
	if (caller != CB_ROOT)
		CB_TRY(find_indirect(blame, view, tree->links[node].parent, caller,
				     &ret->indirect));
	CB_TRY(find_via(blame, view, node, caller, &ret->via));

	for (uint64_t shown = 1; caller != CB_ROOT; shown++) {
		uint8_t verdict = verdict_on(blame, tree->links[caller].frame);
		if (verdict & LABEL)
			break;
		ret->node = shown == 1 ? caller : ret->node;
		CB_TRY(extend(blame, tree->links[caller].frame, &path));
		/* [unknown] alone helps nobody, so the next frame goes with it. */
		bool unknown = verdict & UNKNOWN;
		if (shown >= blame->views->settings->depth + unknown)
			break;
		caller = tree->links[caller].parent;
		if (!all_skipped)
			CB_TRY(move_to_nearest(blame, view, unknown, &caller));
	}
	ret->row = path;
	return path == CB_ROOT ? cb_blame_row(blame, CB_UNKNOWN, &ret->row) : NULL;
}

void cb_blame_deinit(struct cb_blame *blame)
{
	for (size_t view = 0; blame->steps && view < blame->views->count; view++) {
		free(blame->steps[view].shown);
		free(blame->steps[view].named);
		free(blame->steps[view].own);
		free(blame->steps[view].outermost);
		free(blame->steps[view].indirect);
	}
	free(blame->steps);
	free(blame->verdicts);
	cb_tree_deinit(&blame->paths);
	cb_map_deinit(&blame->names);
	free(blame->row_of.items);
	free(blame->keys.items);
}
