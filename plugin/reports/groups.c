#include "callblame/groups.h"

struct builder {
	struct cb_groups *groups;
	const struct cb_views *views;
	enum cb_group_key key;
	CB_ARRAY(cb_frame) frames; /* the view's functions, in the order of its nodes */
	struct cb_map libraries;   /* simple name to its place in `library_of` */
	CB_ARRAY(const char *) library_of;
	cb_frame latest[1024]; /* a direct-mapped cache by name: 1 + a frame that has its group */
};

static void builder_deinit(struct builder *builder)
{
	free(builder->frames.items);
	cb_map_deinit(&builder->libraries);
	free(builder->library_of.items);
}

static struct cb_error *find_frames(struct builder *builder, const struct cb_view *view)
{
	CB_AUTO_FREE bool *seen = calloc(builder->views->profile->frames.count + 1, sizeof(*seen));
	if (!seen)
		return &cb_no_memory;
	for (cb_node node = 1; node < view->tree.count; node++) {
		cb_frame frame = view->tree.links[node].frame;
		if (!seen[frame] && !cb_frame_is_label(cb_view_info(builder->views, view, node)))
			CB_TRY(CB_PUSH(&builder->frames, frame));
		seen[frame] = true;
	}
	return NULL;
}

/* A frame recovered from a call to a stub has no module; it joins the function of its name. */
static struct cb_error *learn_library(struct builder *builder, const struct cb_function *function)
{
	if (!function->module || function->name->stage == CB_STAGE_STUB)
		return NULL;
	uint32_t id;
	CB_TRY(cb_map_add(&builder->libraries, &function->name->form[CB_FORM_SIMPLE],
			  sizeof(char *), &id));
	return id == builder->library_of.count
		       ? CB_PUSH(&builder->library_of, function->module->path)
		       : NULL;
}

static struct cb_error *library_name(const struct builder *builder,
				     const struct cb_frame_info *info, const char **ret)
{
	const char *module = cb_frame_path(info);
	uint32_t id;
	if (!module && info->function.name->stage == CB_STAGE_STUB &&
	    cb_map_find(&builder->libraries, &info->function.name->form[CB_FORM_SIMPLE],
			sizeof(char *), &id))
		module = builder->library_of.items[id];
	if (!module)
		return NULL;
	module = cb_basename(module);
	return cb_profile_text(builder->views->profile, module, strlen(module), ret);
}

static struct cb_error *spell(const struct cb_views *views, cb_frame frame,
			      enum cb_granularity granularity, const char **ret)
{
	CB_SCOPED(cb_buf, text);
	cb_buf_puts(&text, cb_profile_info(views->profile, frame)
				   ->function.name->form[views->settings->names]);
	cb_view_suffix(views, frame, granularity, &text);
	CB_TRY(cb_buf_check(&text));
	return cb_profile_text(views->profile, cb_buf_text(&text), text.length, ret);
}

/* A function has a frame for each of its addresses, and most keys do not tell those apart. */
static bool joins_latest(struct builder *builder, cb_frame frame)
{
	const struct cb_views *views = builder->views;
	const struct cb_function *function = &cb_profile_info(views->profile, frame)->function;
	cb_frame *slot =
		&builder->latest[cb_mix((uintptr_t)function->name) % CB_COUNT(builder->latest)];
	const cb_frame other = *slot - 1;
	const struct cb_function *seen =
		*slot ? &cb_profile_info(views->profile, other)->function : NULL;
	*slot = frame + 1;
	if (!seen || builder->key == CB_KEY_LINE || builder->key == CB_KEY_ADDRESS ||
	    seen->name != function->name || seen->module != function->module ||
	    views->file_tags[other] != views->file_tags[frame])
		return false;
	builder->groups->of[frame] = builder->groups->of[other];
	return true;
}

static struct cb_error *add_frame(struct builder *builder, cb_frame frame)
{
	struct cb_profile *profile = builder->views->profile;
	const struct cb_frame_info *info = cb_profile_info(profile, frame);
	struct cb_group group = { 0 };
	CB_TRY(spell(builder->views, frame,
		     builder->key == CB_KEY_LINE ? CB_EACH_LINE : CB_EACH_FUNCTION, &group.name));
	if (builder->key != CB_KEY_NAME)
		CB_TRY(library_name(builder, info, &group.library));

	if (builder->key == CB_KEY_LIBRARY) {
		const char *name = group.library ? group.library : CB_UNKNOWN;
		group.library = NULL;
		CB_TRY(cb_profile_text(profile, name, strlen(name), &group.name));
	} else if (builder->key == CB_KEY_ADDRESS) {
		group.start = info->function.start;
		group.has_start = info->function.has_start;
		group.offset = info->offset;
		group.has_offset = (info->flags & CB_HAS_OFFSET) != 0;
	}
	group.shown = group.name;
	if (group.has_offset)
		CB_TRY(spell(builder->views, frame, CB_EACH_ADDRESS, &group.shown));
	return cb_map_add(&builder->groups->keys, &group, sizeof(group),
			  &builder->groups->of[frame]);
}

struct cb_error *cb_groups_init(struct cb_groups *groups, const struct cb_views *views,
				const struct cb_view *view, enum cb_group_key key)
{
	CB_SCOPED(builder, builder);
	builder = (struct builder){ .groups = groups, .views = views, .key = key };
	if (!(groups->of = calloc(views->profile->frames.count + 1, sizeof(*groups->of))))
		return &cb_no_memory;
	const struct cb_group none = { 0 };
	uint32_t id;
	CB_TRY(cb_map_add(&groups->keys, &none, sizeof(none), &id));
	CB_TRY(find_frames(&builder, view));
	CB_EACH (frame, &builder.frames)
		CB_TRY(learn_library(&builder, &cb_profile_info(views->profile, *frame)->function));
	CB_EACH (frame, &builder.frames)
		if (!joins_latest(&builder, *frame))
			CB_TRY(add_frame(&builder, *frame));
	return cb_note_unsized(views, view);
}

void cb_groups_deinit(struct cb_groups *groups)
{
	cb_map_deinit(&groups->keys);
	free(groups->of);
}

struct cb_error *cb_groups_merge(const struct cb_groups *groups, const struct cb_view *view,
				 struct cb_tree *tree)
{
	CB_AUTO_FREE cb_node *node_of = calloc(view->tree.count + 1, sizeof(*node_of));
	if (!node_of)
		return &cb_no_memory;
	CB_TRY(cb_tree_add_columns(tree, &view->tree));
	for (cb_node node = 0; node < view->tree.count; node++) {
		struct cb_link link = view->tree.links[node];
		node_of[node] = node_of[link.parent];
		if (node != CB_ROOT && groups->of[link.frame] != CB_NO_GROUP)
			CB_TRY(cb_tree_child(tree, node_of[node], groups->of[link.frame],
					     &node_of[node]));
		for (enum cb_value value = 0; value < CB_VALUES && view->tree.sample_of[node];
		     value++)
			if (tree->values[value])
				CB_TRY(cb_tree_add(tree, node_of[node], value,
						   cb_view_self(view, node, value)));
	}
	cb_tree_trim(tree);
	return NULL;
}

/* A row of a flat report cannot be blank for the part of it that is unknown. */
struct cb_error *cb_note_unsized(const struct cb_views *views, const struct cb_view *view)
{
	if (views->settings->value != CB_BYTES)
		return NULL;
	CB_AUTO_FREE uint64_t *sized = NULL;
	CB_TRY(cb_tree_totals(&view->tree, CB_SIZED, &sized));
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_frame_info *info = cb_view_info(views, view, node);
		const struct cb_name *name = info->function.name;
		if (name && name->allocator && !(view->roles[node] & CB_INNER_BYTES) &&
		    sized[node] < cb_tree_self(&view->tree, node, CB_CALLS))
			CB_TRY(cb_note_no_size(views, info));
	}
	return NULL;
}

struct cb_error *cb_note_no_size(const struct cb_views *views, const struct cb_frame_info *info)
{
	return cb_profile_note(views->profile, CB_NOTE,
			       "calls to %s have no recorded size, so their bytes are left out",
			       info->function.name->form[CB_FORM_SIMPLE]);
}

enum cb_group_key cb_group_key_for(enum cb_granularity granularity)
{
	return granularity == CB_EACH_ADDRESS	? CB_KEY_ADDRESS
	       : granularity == CB_EACH_LINE	? CB_KEY_LINE
	       : granularity == CB_EACH_LIBRARY ? CB_KEY_LIBRARY
						: CB_KEY_FUNCTION;
}
