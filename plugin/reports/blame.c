#include "reports/blame.h"

enum role { DECIDED = 1, SKIPPED = 2, OWN = 4 };

/* For a node: the nearest of each kind among itself and its ancestors, or CB_ROOT. */
struct cb_blame_step {
	cb_node shown; /* not skipped */
	cb_node named; /* not skipped, and with a name */
	cb_node own;   /* a match for OWN, or a gap beneath one, which may hide a nearer match */
};

bool cb_blame_skips(const struct cb_settings *settings, const struct cb_frame_info *info)
{
	if (info->kind != CB_FRAME_FUNCTION)
		return cb_frame_is_label(info);
	return !cb_patterns_match(&settings->own, info->name) &&
	       ((settings->skip_runtime && cb_frame_is_runtime(info)) ||
		cb_patterns_match(&settings->skip, info->name));
}

static uint8_t role_of(struct cb_blame *blame, cb_frame frame)
{
	const struct cb_settings *settings = blame->views->settings;
	const struct cb_frame_info *info = cb_profile_info(blame->views->profile, frame);
	if (!blame->roles[frame]) {
		bool own = info->kind == CB_FRAME_FUNCTION &&
			   cb_patterns_match(&settings->own, info->name);
		blame->roles[frame] =
			DECIDED | (own ? OWN : 0) | (cb_blame_skips(settings, info) ? SKIPPED : 0);
	}
	return blame->roles[frame];
}

static struct cb_error *prepare(struct cb_blame *blame, uint32_t index)
{
	const struct cb_views *views = blame->views;
	if (!blame->steps) {
		blame->steps = calloc(views->count, sizeof(*blame->steps));
		blame->roles = calloc(views->profile->frames.count, sizeof(*blame->roles));
	}
	if (!blame->steps || !blame->roles)
		return &cb_no_memory;
	if (blame->steps[index])
		return NULL;

	const struct cb_view *view = &views->items[index];
	struct cb_blame_step *steps = blame->steps[index] =
		calloc(view->tree.count, sizeof(*steps));
	if (!steps)
		return &cb_no_memory;
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_frame_info *info = cb_view_info(views, view, node);
		uint8_t role = role_of(blame, view->tree.links[node].frame);
		steps[node] = steps[view->tree.links[node].parent];
		if (!(role & SKIPPED))
			steps[node].shown = node;
		if (!(role & SKIPPED) && !info->name->unknown)
			steps[node].named = node;
		if ((role & OWN) || (info->kind == CB_FRAME_GAP && steps[node].own))
			steps[node].own = node;
	}
	return NULL;
}

struct cb_error *cb_blame_row(struct cb_blame *blame, uint32_t view, cb_node node, const char **ret)
{
	CB_TRY(prepare(blame, view));
	const struct cb_view *in = &blame->views->items[view];
	const struct cb_blame_step *steps = blame->steps[view];
	cb_node caller = in->tree.links[node].parent;
	bool all_skipped = !steps[caller].shown;
	if (!all_skipped)
		caller = steps[caller].own ? steps[caller].own : steps[caller].shown;

	struct cb_buf *text = &blame->text;
	cb_buf_truncate(text, 0);
	for (uint64_t shown = 1; caller != CB_ROOT; shown++) {
		const struct cb_name *name = cb_view_info(blame->views, in, caller)->name;
		if (!name)
			break;
		cb_buf_puts(text, shown > 1 ? " <- " : "");
		cb_buf_puts(text, name->form[blame->form]);
		/* [unknown] alone helps nobody, so the next frame goes with it. */
		if (shown >= blame->views->settings->depth + name->unknown)
			break;
		caller = in->tree.links[caller].parent;
		if (!all_skipped)
			caller = name->unknown ? steps[caller].named : steps[caller].shown;
	}
	if (!text->length)
		cb_buf_puts(text, CB_UNKNOWN);
	CB_TRY(cb_buf_check(text));
	return cb_profile_text(blame->views->profile, text->data, text->length, ret);
}

void cb_blame_deinit(struct cb_blame *blame)
{
	for (size_t view = 0; blame->steps && view < blame->views->count; view++)
		free(blame->steps[view]);
	free(blame->steps);
	free(blame->roles);
	cb_buf_deinit(&blame->text);
}
