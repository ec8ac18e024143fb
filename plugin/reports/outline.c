#include <inttypes.h>

#include "callblame/escape.h"
#include "callblame/view.h"

struct builder {
	struct cb_outline *outline;
	const struct cb_views *views;
	enum cb_outline_key key;
	struct cb_buf text;
	struct cb_map libraries; /* simple name to its place in `library_of` */
	CB_ARRAY(const char *) library_of;
};

static void builder_deinit(struct builder *builder)
{
	cb_buf_deinit(&builder->text);
	cb_map_deinit(&builder->libraries);
	free(builder->library_of.items);
}

/* A frame recovered from a call to a stub has no module; it joins the function of its name. */
static struct cb_error *learn_libraries(struct builder *builder, const struct cb_view *view)
{
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_frame_info *info = cb_view_info(builder->views, view, node);
		if (!info->name || !info->module || info->name->stage == CB_STAGE_STUB)
			continue;
		uint32_t id;
		CB_TRY(cb_map_add(&builder->libraries, &info->name->form[CB_FORM_SIMPLE],
				  sizeof(char *), &id));
		if (id == builder->library_of.count)
			CB_TRY(CB_PUSH(&builder->library_of, info->module));
	}
	return NULL;
}

static struct cb_error *library_name(const struct builder *builder,
				     const struct cb_frame_info *info, const char **ret)
{
	const char *module = info->module;
	uint32_t id;
	if (!module && info->name->stage == CB_STAGE_STUB &&
	    cb_map_find(&builder->libraries, &info->name->form[CB_FORM_SIMPLE], sizeof(char *),
			&id))
		module = builder->library_of.items[id];
	if (!module)
		return NULL;
	module = cb_basename(module);
	return cb_profile_text(builder->views->profile, module, strlen(module), ret);
}

static struct cb_error *folded_name(struct builder *builder, const struct cb_frame_info *info,
				    bool with_offset, const char **ret)
{
	struct cb_buf *text = &builder->text;
	bool qualified = info->flags & CB_QUALIFIED;
	cb_buf_truncate(text, 0);
	if (qualified && info->module) {
		cb_escape_folded(text, info->module);
		cb_buf_puts(text, "`");
	}
	/* DTrace users compare with stacks that other tools folded, which keep C names whole. */
	cb_escape_folded(text, qualified && !info->name->scoped
				       ? info->name->raw
				       : info->name->form[builder->views->settings->names]);
	if (with_offset && (info->flags & CB_HAS_OFFSET))
		cb_buf_printf(text, "+0x%" PRIx64, info->offset);
	if (info->flags & CB_INLINED)
		cb_buf_puts(text, "_[i]");
	CB_TRY(cb_buf_check(text));
	return cb_profile_text(builder->views->profile, text->data, text->length, ret);
}

static struct cb_error *add_node(struct builder *builder, const struct cb_frame_info *info,
				 bool with_offset, cb_node parent, cb_node *ret)
{
	enum cb_outline_key key = builder->key;
	struct cb_label label = { .name = info->name->form[builder->views->settings->names] };
	if (key == CB_KEY_FOLDED)
		CB_TRY(folded_name(builder, info, with_offset, &label.name));
	else if (key != CB_KEY_NAME)
		CB_TRY(library_name(builder, info, &label.library));

	if (key == CB_KEY_LIBRARY) {
		const char *name = label.library ? label.library : CB_UNKNOWN;
		label.library = NULL;
		CB_TRY(cb_profile_text(builder->views->profile, name, strlen(name), &label.name));
	} else if (key == CB_KEY_ADDRESS) {
		label.start = info->start;
		label.offset = info->offset;
		label.flags = info->flags & (CB_HAS_START | CB_HAS_OFFSET);
	}
	uint32_t id;
	CB_TRY(cb_map_add(&builder->outline->labels, &label, sizeof(label), &id));
	return cb_tree_child(&builder->outline->tree, parent, id, ret);
}

struct cb_error *cb_view_inner(const struct cb_views *views, const struct cb_view *view, bool **ret)
{
	CB_AUTO_FREE bool *sized = calloc(view->tree.count + 1, sizeof(*sized));
	bool *inner = *ret = sized ? calloc(view->tree.count + 1, sizeof(*inner)) : NULL;
	if (!inner)
		return &cb_no_memory;
	const struct cb_link *links = view->tree.links;
	for (cb_node node = 1; node < view->tree.count; node++)
		if (cb_view_info(views, view, node)->kind == CB_FRAME_SIZE)
			sized[links[node].parent] = view->event->kind != CB_EVENT_SAMPLED;
	for (cb_node node = 1; node < view->tree.count; node++) {
		cb_node parent = links[node].parent;
		inner[node] =
			inner[parent] ||
			(sized[parent] && !cb_frame_is_label(cb_view_info(views, view, node)));
	}
	return NULL;
}

/* A row of a flat report cannot be blank for the part of it that is unknown. */
static struct cb_error *note_unsized(const struct cb_views *views, const struct cb_view *view,
				     const bool *inner)
{
	CB_AUTO_FREE uint64_t *sized = NULL;
	CB_TRY(cb_tree_totals(&view->tree, CB_SIZED, &sized));
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_name *name = cb_view_info(views, view, node)->name;
		if (name && name->allocator && !inner[node] &&
		    sized[node] < cb_tree_self(&view->tree, node, CB_CALLS))
			CB_TRY(cb_profile_note(
				views->profile, CB_NOTE,
				"calls to %s have no recorded size, so their bytes are left out",
				name->form[CB_FORM_SIMPLE]));
	}
	return NULL;
}

struct cb_error *cb_outline_init(struct cb_outline *outline, const struct cb_views *views,
				 const struct cb_view *view, enum cb_outline_key key)
{
	const struct cb_tree *tree = &view->tree;
	CB_SCOPED(builder, builder);
	builder = (struct builder){ .outline = outline, .views = views, .key = key };
	if (key != CB_KEY_NAME && key != CB_KEY_FOLDED)
		CB_TRY(learn_libraries(&builder, view));

	CB_AUTO_FREE bool *inner = NULL;
	CB_TRY(cb_view_inner(views, view, &inner));
	if (views->settings->value == CB_BYTES)
		CB_TRY(note_unsized(views, view, inner));
	/* Where each node's own values go: a folded stack's leaf has no offset. */
	CB_AUTO_FREE cb_node *leaf_of = calloc(tree->count + 1, sizeof(*leaf_of));
	cb_node *node_of = outline->node_of = calloc(tree->count + 1, sizeof(*node_of));
	if (!leaf_of || !node_of)
		return &cb_no_memory;

	bool offsets = key == CB_KEY_FOLDED && views->settings->granularity == CB_EACH_ADDRESS;
	for (cb_node node = 0; node < tree->count; node++) {
		cb_node parent = tree->links[node].parent;
		const struct cb_frame_info *info = node ? cb_view_info(views, view, node) : NULL;
		node_of[node] = node_of[parent];
		leaf_of[node] = leaf_of[parent];
		if (info && !cb_frame_is_label(info)) {
			CB_TRY(add_node(&builder, info, false, node_of[parent], &leaf_of[node]));
			node_of[node] = leaf_of[node];
			if (offsets)
				CB_TRY(add_node(&builder, info, true, node_of[parent],
						&node_of[node]));
		}
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			if (tree->values[value] && !(value == CB_BYTES && inner[node]))
				CB_TRY(cb_tree_add(&outline->tree, leaf_of[node], value,
						   tree->values[value][node]));
	}
	return NULL;
}

void cb_outline_deinit(struct cb_outline *outline)
{
	cb_tree_deinit(&outline->tree);
	cb_map_deinit(&outline->labels);
	free(outline->node_of);
}

enum cb_outline_key cb_outline_key_for(enum cb_granularity granularity)
{
	return granularity == CB_EACH_ADDRESS	? CB_KEY_ADDRESS
	       : granularity == CB_EACH_LIBRARY ? CB_KEY_LIBRARY
						: CB_KEY_FUNCTION;
}

struct cb_error *cb_label_name(struct cb_profile *profile, const struct cb_label *label,
			       const char **ret)
{
	*ret = label->name;
	if (!(label->flags & CB_HAS_OFFSET))
		return NULL;
	return cb_profile_printf(profile, ret, "%s+0x%" PRIx64, label->name, label->offset);
}
