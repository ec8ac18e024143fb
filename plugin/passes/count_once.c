#include "passes/count_once.h"

static const struct cb_frame_info *info_at(const struct cb_profile *profile,
					   const struct cb_tree *tree, cb_node node)
{
	return cb_profile_info(profile, tree->links[node].frame);
}

/* NULL for the root and for labels. */
static const struct cb_name *name_at(const struct cb_profile *profile, const struct cb_tree *tree,
				     cb_node node)
{
	return node == CB_ROOT ? NULL : info_at(profile, tree, node)->function.name;
}

/* Sets *ret to a new array that is true for the calls that have sizes, in labels or not. */
static struct cb_error *find_sized(const struct cb_profile *profile, const struct cb_tree *tree,
				   bool **ret)
{
	if (!(*ret = calloc(tree->count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_node node = 1; node < tree->count && tree->values[CB_SIZED]; node++)
		if (cb_tree_self(tree, node, CB_SIZED))
			(*ret)[name_at(profile, tree, node) ? node : tree->links[node].parent] =
				true;
	return NULL;
}

/* Sets *ret to a new array that is true for the frames that have calls somewhere. */
static struct cb_error *find_called(const struct cb_profile *profile, const struct cb_tree *tree,
				    bool **ret)
{
	if (!(*ret = calloc(profile->frames.count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_node node = 1; node < tree->count; node++)
		if (tree->sample_of[node] && cb_tree_self(tree, node, CB_CALLS))
			(*ret)[tree->links[node].frame] = true;
	return NULL;
}

/* Collects the functions, not stubs, that probes hit, both by symbol and by simple name. */
static struct cb_error *find_probed_names(const struct cb_profile *profile,
					  const struct cb_tree *tree, struct cb_map *names)
{
	CB_AUTO_FREE bool *called = NULL;
	CB_TRY(find_called(profile, tree, &called));
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_name *name =
			called[frame] ? cb_profile_info(profile, frame)->function.name : NULL;
		uint32_t id;
		if (name && name->stage != CB_STAGE_STUB) {
			CB_TRY(cb_map_add(names, &name, sizeof(void *), &id));
			CB_TRY(cb_map_add(names, &name->form[CB_FORM_SIMPLE], sizeof(char *), &id));
		}
	}
	return NULL;
}

/* Sets *ret to a new array that is true for the frames that are a function's body, and no more. */
static struct cb_error *find_bodies(const struct cb_profile *profile, bool **ret)
{
	if (!(*ret = calloc(profile->frames.count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		(*ret)[frame] = info->function.name && !(info->flags & CB_INLINED) &&
				info->function.name->stage == CB_STAGE_BODY;
	}
	return NULL;
}

static bool is_later_stage(const struct cb_profile *profile, const struct cb_tree *tree,
			   const uint8_t *marks, cb_node node)
{
	cb_node parent = tree->links[node].parent;
	const struct cb_name *name = name_at(profile, tree, node),
			     *outer = name_at(profile, tree, parent);
	if (!outer || !cb_stage_precedes(outer->stage, name->stage) ||
	    marks[node] & CB_JOINS_PARENT)
		return false;
	if (!(info_at(profile, tree, parent)->flags & CB_INLINED))
		return name->form[CB_FORM_SIGNATURE] == outer->form[CB_FORM_SIGNATURE];
	/* An inlined function's name may lack its parameters. */
	return !(marks[parent] & CB_JOINS_PARENT) &&
	       name->form[CB_FORM_SIMPLE] == outer->form[CB_FORM_SIMPLE];
}

/* Whether the call came from an earlier stage that has a probe too, as when a constructor calls its
 * base variant, or a function its .part. An inlined stage has none. */
static bool follows_probe(const struct cb_profile *profile, const struct cb_tree *tree,
			  const struct cb_map *probed, cb_node node)
{
	const struct cb_name *name = name_at(profile, tree, node);
	do
		node = tree->links[node].parent;
	while (node != CB_ROOT && info_at(profile, tree, node)->flags & CB_INLINED);
	const struct cb_name *outer = name_at(profile, tree, node);
	uint32_t id;
	return outer && cb_stage_precedes(outer->stage, name->stage) &&
	       name->form[CB_FORM_SIGNATURE] == outer->form[CB_FORM_SIGNATURE] &&
	       cb_map_find(probed, &outer, sizeof(void *), &id);
}

/* With -finstrument-functions an inlined function reports its own call, so it appears twice: once
 * from that report, and once, as the parent, from the debug information. */
static bool counts_inlined_parent(const struct cb_profile *profile, const struct cb_tree *tree,
				  const uint8_t *marks, cb_node node)
{
	cb_node parent = tree->links[node].parent;
	const struct cb_frame_info *info = info_at(profile, tree, node);
	if ((info->flags & (CB_INLINED | CB_HAS_ADDRESS)) != CB_INLINED || parent == CB_ROOT ||
	    marks[parent] & CB_JOINS_PARENT)
		return false;
	const struct cb_frame_info *outer = info_at(profile, tree, parent);
	return outer->flags & CB_INLINED && outer->flags & CB_HAS_ADDRESS &&
	       outer->function.name->form[CB_FORM_SIMPLE] ==
		       info->function.name->form[CB_FORM_SIMPLE];
}

struct cb_error *cb_count_calls_once(const struct cb_profile *profile, const struct cb_event *event,
				     uint8_t *marks)
{
	const struct cb_tree *tree = &event->tree;
	CB_SCOPED(cb_map, probed);
	CB_AUTO_FREE bool *sized = NULL;
	CB_AUTO_FREE bool *bodies = NULL;
	CB_TRY(find_bodies(profile, &bodies));
	if (event->kind == CB_EVENT_PROBE)
		CB_TRY(find_probed_names(profile, tree, &probed));

	for (cb_node node = 1; node < tree->count; node++) {
		cb_node parent = tree->links[node].parent;
		if (bodies[tree->links[node].frame] && bodies[tree->links[parent].frame])
			continue;
		const struct cb_frame_info *info = info_at(profile, tree, node);
		const struct cb_name *name = info->function.name;
		if (!name)
			marks[node] |= marks[parent] & CB_REPEATS_SIZES;
		else if (counts_inlined_parent(profile, tree, marks, node))
			marks[node] |= CB_REPLACES_PARENT;
		if (!name || info->flags & CB_WHOLE_CALL)
			continue;
		bool later_stage = is_later_stage(profile, tree, marks, node);
		/* `perf probe` puts a probe on a function's PLT stub as well as on the function. */
		uint32_t id;
		bool probed_stub =
			name->stage == CB_STAGE_STUB &&
			cb_map_find(&probed, &name->form[CB_FORM_SIMPLE], sizeof(char *), &id);
		bool repeats = probed_stub || (later_stage && event->kind == CB_EVENT_TRACE);
		if (repeats && later_stage && !sized)
			CB_TRY(find_sized(profile, tree, &sized));
		/* A later stage's sizes are wanted only if the first stage has none. */
		bool repeats_sizes = repeats && (!later_stage || sized[parent]);
		if (probed.count && cb_tree_self(tree, node, CB_CALLS) &&
		    !(info->flags & CB_INLINED) && follows_probe(profile, tree, &probed, node))
			repeats = repeats_sizes = true;
		uint8_t joining =
			info->flags & CB_HAS_ADDRESS ? CB_REPLACES_PARENT : CB_JOINS_PARENT;
		marks[node] |= (later_stage ? joining : 0) | (repeats ? CB_REPEATS_CALLS : 0) |
			       (repeats_sizes ? CB_REPEATS_SIZES : 0);
	}
	return NULL;
}

/* The allocators that probes hit, and the first event to hit each. */
struct probes {
	struct cb_map functions;
	CB_ARRAY(const struct cb_event *) events;
};

static void probes_deinit(struct probes *probes)
{
	cb_map_deinit(&probes->functions);
	free(probes->events.items);
}

struct function_key {
	const char *name;
	uint64_t start; /* tells overloads apart where the source prints no parameters */
};

static struct function_key function_key(const struct cb_function *function)
{
	return (struct function_key){ function->name->form[CB_FORM_SIGNATURE], function->start };
}

static bool may_nest(const struct cb_name *name)
{
	return name && (name->allocator || name->forwards);
}

static struct cb_error *find_probes(struct probes *probes, const struct cb_views *views,
				    const struct cb_view *view)
{
	CB_AUTO_FREE bool *called = NULL;
	CB_TRY(find_called(views->profile, &view->tree, &called));
	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		const struct cb_function *function =
			&cb_profile_info(views->profile, frame)->function;
		if (!called[frame] || !may_nest(function->name))
			continue;
		/* The frame of one that left by a tail call is put back by its name alone. */
		struct function_key keys[] = { function_key(function),
					       { function_key(function).name, 0 } };
		for (size_t i = 0; i < CB_COUNT(keys); i++) {
			uint32_t id;
			CB_TRY(cb_map_add(&probes->functions, &keys[i], sizeof(*keys), &id));
			if (id == probes->events.count)
				CB_TRY(CB_PUSH(&probes->events, view->event));
		}
	}
	return NULL;
}

/* The event that counts an allocator's calls, or NULL if none does. */
static const struct cb_event *counted_by(const struct probes *probes, const struct cb_view *view,
					 const struct cb_function *function)
{
	if (view->event->kind != CB_EVENT_PROBE)
		return view->event;
	struct function_key key = function_key(function);
	uint32_t id;
	return cb_map_find(&probes->functions, &key, sizeof(key), &id) ? probes->events.items[id]
								       : NULL;
}

/* Flags that a node passes to its children, in the bits that enum cb_role leaves free. */
enum {
	ALLOCATES = 1 << 6,    /* it or an ancestor is an allocator whose calls are counted */
	COUNTED_HERE = 1 << 7, /* it may pass a call on, and this view counts that call */
};

static uint8_t allocator_role(const struct probes *probes, const struct cb_views *views,
			      const struct cb_view *view, cb_node node, bool parent_sized)
{
	cb_node parent = view->tree.links[node].parent;
	const struct cb_function *function = &cb_view_info(views, view, node)->function;
	const struct cb_name *name = function->name,
			     *outer = name_at(views->profile, &view->tree, parent);
	const struct cb_event *event = counted_by(probes, view, function);
	/* A filter can drop the calls at a node of a trace, and keep those beneath it. */
	bool counted = event && (view->event->kind != CB_EVENT_TRACE ||
				 cb_tree_self(&view->tree, node, CB_CALLS));
	uint8_t role = 0;
	if (counted && event == view->event)
		role |= COUNTED_HERE;
	if (counted && name->allocator)
		role |= ALLOCATES;
	if (name->allocator && event != view->event)
		role |= CB_COUNTED_ALREADY;
	if (name->allocator && outer && outer->allocator && !parent_sized)
		role |= CB_SIZES_PARENT;
	if (outer && view->roles[parent] & COUNTED_HERE &&
	    outer->form[CB_FORM_SIMPLE] == name->form[CB_FORM_SIMPLE])
		role |= CB_FORWARDED;
	return role;
}

/* A probed function's sizes are on its entry's node, but its callees are beneath other nodes, one
 * for each call site. This marks those as sized too. */
static struct cb_error *mark_sized_call_sites(const struct cb_views *views,
					      const struct cb_view *view, bool *sized)
{
	CB_SCOPED(cb_map, functions);
	uint32_t id;
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_function *function = &cb_view_info(views, view, node)->function;
		if (!sized[node] || !function->name || function->name->allocator)
			continue;
		struct function_key key = function_key(function);
		CB_TRY(cb_map_add(&functions, &key, sizeof(key), &id));
	}
	for (cb_node node = 1; functions.count && node < view->tree.count; node++) {
		const struct cb_frame_info *info = cb_view_info(views, view, node);
		if ((info->flags & (CB_HAS_ADDRESS | CB_INLINED)) != CB_HAS_ADDRESS)
			continue;
		struct function_key key = function_key(&info->function);
		sized[node] |= cb_map_find(&functions, &key, sizeof(key), &id);
	}
	return NULL;
}

enum frame_trait { IS_SIZE = 1, IS_LABEL = 2, MAY_NEST = 4 };

/* Sets *ret to a new array of each frame's traits, which spare most nodes a look at its info. */
static struct cb_error *find_traits(const struct cb_profile *profile, uint8_t **ret)
{
	if (!(*ret = calloc(profile->frames.count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		(*ret)[frame] = (info->kind == CB_FRAME_SIZE ? IS_SIZE : 0) |
				(cb_frame_is_label(info) ? IS_LABEL : 0) |
				(may_nest(info->function.name) ? MAY_NEST : 0);
	}
	return NULL;
}

static struct cb_error *assign_roles(const struct probes *probes, const struct cb_views *views,
				     const uint8_t *traits, struct cb_view *view)
{
	CB_AUTO_FREE bool *sized = NULL;
	CB_TRY(find_sized(views->profile, &view->tree, &sized));
	if (view->event->kind == CB_EVENT_PROBE)
		CB_TRY(mark_sized_call_sites(views, view, sized));
	uint8_t *roles = view->roles = calloc(view->tree.count + 1, sizeof(*roles));
	if (!roles)
		return &cb_no_memory;
	/* A sample's bytes are stated once, where its stack ends. */
	bool sizes_nest = view->event->kind != CB_EVENT_SAMPLED;
	for (cb_node node = 1; node < view->tree.count; node++) {
		cb_node parent = view->tree.links[node].parent;
		uint8_t trait = traits[view->tree.links[node].frame], above = roles[parent];
		bool is_inner = sizes_nest & sized[parent] & !(trait & IS_LABEL);
		roles[node] = (above & (ALLOCATES | CB_INNER_BYTES)) |
			      (above & ALLOCATES ? CB_COUNTED_ALREADY : 0) |
			      (trait & IS_SIZE ? CB_SIZES_PARENT : 0) |
			      (is_inner ? CB_INNER_BYTES : 0);
		/* Nothing counts the calls to an allocator that was inlined. */
		if (trait & MAY_NEST && (!(cb_view_info(views, view, node)->flags & CB_INLINED) ||
					 !sizes_nest || cb_tree_self(&view->tree, node, CB_CALLS)))
			roles[node] |= allocator_role(probes, views, view, node, sized[parent]);
	}
	return NULL;
}

struct cb_error *cb_count_allocations_once(struct cb_views *views)
{
	CB_SCOPED(probes, probes);
	CB_EACH (view, views)
		if (view->event->kind == CB_EVENT_PROBE)
			CB_TRY(find_probes(&probes, views, view));
	CB_AUTO_FREE uint8_t *traits = NULL;
	CB_TRY(find_traits(views->profile, &traits));
	CB_EACH (view, views)
		CB_TRY(assign_roles(&probes, views, traits, view));
	return NULL;
}
