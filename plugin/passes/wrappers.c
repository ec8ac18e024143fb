/* Works outwards from the allocators: each round examines the callers of the wrappers that the last
 * round found. */
#include "passes/wrappers.h"

#include "callblame/runtime.h"
#include "passes/wrapper_code.h"

/* How many callers are checked for whether they read a function's result. One is enough. */
#define MOST_CALLERS 8

/* A function that has a symbol of its own, with all its frames. */
struct routine {
	const struct cb_function *function;
	const struct cb_event *event; /* one that has it */
	struct cb_body body;
	bool searched;
	bool runtime;
	bool allocates; /* an allocator, or a wrapper */
	bool by_code;	/* its code shows it to be a wrapper */
	bool unvisited; /* it was found to allocate, and its callers have not been examined since */
	bool candidate; /* it calls one that is `unvisited` */
	uint32_t callers[MOST_CALLERS];
};

struct wrapper_search {
	const struct cb_profile *profile;
	struct cb_wrapper_code code;
	struct cb_map keys;
	CB_ARRAY(struct routine) routines; /* the first stands for none */
	uint32_t *routine_of;		   /* by frame */
	bool *chosen;			   /* by frame: those that a pass over the nodes is for */
};

static void wrapper_search_deinit(struct wrapper_search *search)
{
	cb_wrapper_code_deinit(&search->code);
	cb_map_deinit(&search->keys);
	free(search->routines.items);
	free(search->routine_of);
	free(search->chosen);
}

/* Alloc<T>, but not List<T>::grow. */
static bool is_template(const struct cb_name *name)
{
	return cb_ends_with(name->form[CB_FORM_TEMPLATES], ">") &&
	       !cb_ends_with(name->form[CB_FORM_SIMPLE], ">");
}

static struct cb_error *find_body(struct wrapper_search *search, struct routine *routine)
{
	if (routine->searched)
		return NULL;
	routine->searched = true;
	return cb_wrapper_body(&search->code, routine->event, routine->function, &routine->body);
}

static struct cb_error *add_wrapper(struct wrapper_search *search, struct routine *routine,
				    struct cb_block_flow flow)
{
	routine->allocates = routine->unvisited = true;
	return cb_wrapper_add(&search->code, &routine->body, routine->function->name, flow);
}

static struct cb_error *classify_by_name(struct wrapper_search *search, struct routine *routine)
{
	const struct cb_name *name = routine->function->name;
	if (routine->allocates || routine->runtime || !cb_name_says_allocator(name))
		return NULL;
	CB_TRY(find_body(search, routine));
	return !routine->body.binary || is_template(name)
		       ? add_wrapper(search, routine, (struct cb_block_flow){ 0 })
		       : NULL;
}

static struct cb_error *add_routine(struct wrapper_search *search, const struct cb_event *event,
				    cb_frame frame)
{
	const struct cb_frame_info *info = cb_profile_info(search->profile, frame);
	if (info->kind != CB_FRAME_FUNCTION || info->flags & CB_INLINED)
		return NULL;
	const struct cb_function *function = &info->function;
	const uint64_t key[] = { (uintptr_t)function->name, (uintptr_t)function->module,
				 function->start };
	uint32_t id;
	CB_TRY(cb_map_add(&search->keys, key, sizeof(key), &id));
	search->routine_of[frame] = id + 1;
	if (id + 1 < search->routines.count)
		return NULL;
	/* A watched constructor has no size, but its caller may still be a wrapper that returns the
	 * object. */
	struct routine routine = { function, event, .runtime = cb_frame_is_runtime(info) };
	routine.unvisited = cb_size_arguments(search->code.watches, function) ||
			    cb_watches_match(search->code.watches, function);
	CB_TRY(CB_PUSH(&search->routines, routine));
	return classify_by_name(search, &search->routines.items[id + 1]);
}

static struct cb_error *add_routines(struct wrapper_search *search)
{
	size_t frames = search->profile->frames.count + 1;
	bool *seen = search->chosen = calloc(frames, sizeof(*seen));
	search->routine_of = calloc(frames, sizeof(*search->routine_of));
	if (!seen || !search->routine_of)
		return &cb_no_memory;
	CB_TRY(CB_PUSH(&search->routines, (struct routine){ 0 }));
	CB_EACH (event, &search->profile->events) {
		for (cb_node node = 1; node < (*event)->tree.count; node++) {
			cb_frame frame = (*event)->tree.links[node].frame;
			if (seen[frame])
				continue;
			seen[frame] = true;
			CB_TRY(add_routine(search, *event, frame));
		}
	}
	return NULL;
}

static bool is_stub(const struct cb_frame_info *info)
{
	return info->function.name && info->function.name->stage == CB_STAGE_STUB;
}

/* Moves *node to the function whose code made its call, or the nearest that is known, and returns
 * that routine's index. With `to_stub` it stops at a stub, which stands for a function of another
 * module that left by a tail call. */
static uint32_t step_out(const struct wrapper_search *search, const struct cb_tree *tree,
			 cb_node *node, bool to_stub)
{
	while (*node != CB_ROOT && (*node = tree->links[*node].parent) != CB_ROOT) {
		cb_frame frame = tree->links[*node].frame;
		const struct cb_frame_info *info = cb_profile_info(search->profile, frame);
		if (info->kind != CB_FRAME_GAP && !(info->flags & CB_INLINED) &&
		    (to_stub || !is_stub(info)))
			return search->routine_of[frame];
	}
	return 0;
}

static void add_candidate(struct wrapper_search *search, const struct cb_tree *tree, cb_node node,
			  uint32_t index)
{
	struct routine *routine = &search->routines.items[index];
	if (!routine->function || routine->runtime || routine->allocates)
		return;
	routine->candidate = true;
	uint32_t caller = step_out(search, tree, &node, false), *place = routine->callers;
	while (place < routine->callers + MOST_CALLERS - 1 && *place && *place != caller)
		place++;
	*place = *place ? *place : caller;
}

static void find_candidates(struct wrapper_search *search, const struct cb_tree *tree)
{
	for (cb_node node = 1; node < tree->count; node++) {
		if (!search->chosen[tree->links[node].frame])
			continue;
		cb_node above = node;
		uint32_t index = step_out(search, tree, &above, true);
		add_candidate(search, tree, above, index);
		if (above == CB_ROOT ||
		    !is_stub(cb_profile_info(search->profile, tree->links[above].frame)))
			continue;
		index = step_out(search, tree, &above, false);
		add_candidate(search, tree, above, index);
	}
}

static struct cb_error *has_result(struct wrapper_search *search, const struct routine *routine,
				   bool *ret)
{
	*ret = false;
	for (size_t i = 0; !*ret && i < MOST_CALLERS && routine->callers[i]; i++) {
		struct routine *caller = &search->routines.items[routine->callers[i]];
		CB_TRY(find_body(search, caller));
		if (caller->body.binary)
			CB_TRY(cb_wrapper_result_is_read(&search->code, &caller->body,
							 &routine->body, routine->function->name,
							 ret));
	}
	return NULL;
}

static struct cb_error *classify_by_code(struct wrapper_search *search, struct routine *routine)
{
	CB_TRY(find_body(search, routine));
	if (!routine->body.binary)
		return NULL;
	struct cb_block_flow flow;
	CB_TRY(cb_wrapper_follow(&search->code, &routine->body, &flow));
	routine->by_code = flow.returns && (flow.sizes || is_template(routine->function->name));
	if (routine->by_code && flow.stores)
		CB_TRY(has_result(search, routine, &routine->by_code));
	return routine->by_code ? add_wrapper(search, routine, flow) : NULL;
}

static struct cb_error *classify_all(struct wrapper_search *search)
{
	for (bool again = true; again;) {
		for (cb_frame frame = 0; frame < search->profile->frames.count; frame++)
			search->chosen[frame] =
				search->routines.items[search->routine_of[frame]].unvisited;
		CB_EACH (event, &search->profile->events)
			find_candidates(search, &(*event)->tree);
		again = false;
		CB_EACH (routine, &search->routines) {
			routine->unvisited = false;
			if (routine->candidate)
				CB_TRY(classify_by_code(search, routine));
			routine->candidate = false;
			again |= routine->unvisited;
		}
	}
	return NULL;
}

/* The chosen frames are inlined, and take the mark of the routine that holds them. This overwrites
 * `routine_of`. */
static void mark_inlined(struct wrapper_search *search, const struct cb_tree *tree, uint8_t *marks)
{
	for (cb_node node = 1; node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		if (!search->chosen[link.frame] || link.parent == CB_ROOT)
			continue;
		uint32_t index = search->routine_of[tree->links[link.parent].frame];
		search->routine_of[link.frame] = index;
		if (search->routines.items[index].by_code)
			marks[link.frame] = true;
	}
}

struct cb_error *cb_mark_wrappers(struct cb_profile *profile, const struct cb_watches *watches,
				  uint8_t *marks)
{
	CB_SCOPED(wrapper_search, search);
	search = (struct wrapper_search){ .profile = profile,
					  .code = { watches, .profile = profile } };
	CB_TRY(add_routines(&search));
	CB_TRY(classify_all(&search));
	bool any_inlined = false;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		any_inlined |= search.chosen[frame] = info->flags & CB_INLINED;
		if (search.routines.items[search.routine_of[frame]].allocates)
			marks[frame] = true;
		if (info->kind != CB_FRAME_FUNCTION || cb_frame_is_runtime(info))
			continue;
		const struct cb_name *name = info->function.name;
		if (info->flags & CB_INLINED ? cb_name_says_allocator(name)
					     : name->stage == CB_STAGE_STUB &&
						       cb_wrapper_has_name(&search.code, name))
			marks[frame] = true;
	}
	CB_EACH (event, &profile->events)
		if (any_inlined)
			mark_inlined(&search, &(*event)->tree, marks);
	return NULL;
}
