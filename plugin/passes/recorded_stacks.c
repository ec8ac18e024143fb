#include "passes/recorded_stacks.h"

#include "binary/symbols.h"

#define RECENT_SITES (1 << 14)

struct cb_keyed_site {
	uint64_t key;
	struct cb_module_site *site;
};

/* What a watched function is called at one call site. */
struct cb_leaf {
	cb_frame frame;
	bool by_name; /* the call names it, so nothing lies between */
};

/* A recorded node can have two places, since a gap is shown only on the way to the caller that is
 * blamed. Each is 1 + a node, or 0. */
struct cb_placed {
	uint32_t nodes[2]; /* by whether that caller is still sought */
};

/* In place of a node. */
#define COUNTED_ELSEWHERE (UINT32_MAX - 1)

struct job {
	struct cb_stack_placer *placer;
	struct cb_symboliser *symboliser;
	struct cb_placed *placed;
	const struct cb_trees *trees;
};

static bool is_entry(uint64_t key)
{
	return cb_key_is(key, CB_KEYS_ENTRY);
}

static const struct cb_recorded_file *file_of(const struct job *job, uint64_t key)
{
	const struct cb_recorded_files *files = job->placer->files;
	return files->by_number
		.items[cb_key_file(key) < files->by_number.count ? cb_key_file(key) : 0];
}

static struct cb_error *dso_of(const struct job *job, const struct cb_recorded_file *file,
			       struct cb_dso **ret)
{
	const struct cb_module *module = file->module;
	return cb_symbolise_module(job->symboliser, module ? module->path : NULL,
				   module ? module->build_id : NULL, ret);
}

static struct cb_error *resolve(const struct job *job, uint64_t key, struct cb_module_site **ret)
{
	struct cb_dso *dso;
	CB_TRY(dso_of(job, file_of(job, key), &dso));
	bool returns = cb_key_is(key, CB_KEYS_CALLER);
	return cb_symbolise(job->symboliser, dso, cb_key_address(key),
			    returns ? CB_RETURN_ADDRESS : CB_EXACT_ADDRESS, ret);
}

/* *ret is NULL for a key that is no location. */
static inline struct cb_error *site_of(const struct job *job, uint64_t key,
				       struct cb_module_site **ret)
{
	*ret = NULL;
	if (!cb_key_is(key, CB_KEYS_LOCATION))
		return NULL;
	struct cb_keyed_site *recent = &job->placer->recent[cb_mix(key) % RECENT_SITES];
	if (recent->key != key || !recent->site) {
		recent->key = key;
		CB_TRY(resolve(job, key, &recent->site));
	}
	*ret = recent->site;
	return NULL;
}

static struct cb_error *descend(const struct job *job, cb_frame frame, cb_node *node)
{
	return cb_tree_child(&job->placer->event->tree, *node, frame, node);
}

static struct cb_error *descend_gap(const struct job *job, cb_node *node)
{
	cb_frame gap;
	CB_TRY(cb_symbolise_gap(job->symboliser, &gap));
	const struct cb_tree *tree = &job->placer->event->tree;
	return *node != CB_ROOT && tree->links[*node].frame == gap ? NULL : descend(job, gap, node);
}

static struct cb_error *descend_site(const struct job *job, const struct cb_module_site *site,
				     cb_node *node)
{
	return descend(job, site->frame, node);
}

static struct cb_error *place_task(const struct job *job, const struct cb_recorded_node *node,
				   cb_node *ret)
{
	char command[CB_COMMAND_SIZE + 1] = "";
	struct cb_task task = job->trees->task;
	if ((task.tid = cb_key_number(node->key)))
		task.command = memcpy(command, job->trees->tasks.items[node->detail]->command,
				      CB_COMMAND_SIZE);
	return cb_profile_task(job->symboliser->profile, job->placer->event, &task, ret);
}

/* One function can be new and new[], or memcpy and memmove. The call tells which. */
static struct cb_error *name_leaf(const struct job *job, uint64_t key,
				  const struct cb_module_site *entry,
				  const struct cb_procedure *callee, struct cb_leaf *ret)
{
	const struct cb_recorded_file *file = file_of(job, key);
	const struct cb_target *target = cb_targets_find(&file->targets, cb_key_address(key));
	const struct cb_procedure *procedure = entry->procedure;
	*ret = (struct cb_leaf){ .frame = procedure->frame };
	if (!target)
		return NULL;
	CB_TRY(cb_binary_load_symbols(file->module->binary));
	const struct cb_name *name = target->name;
	const char *called = callee && cb_procedure_is_stub(callee) ? callee->name->raw : "";
	const struct cb_symbol *alias = *called ? cb_target_alias(file->module->binary, target,
								  called, strcspn(called, "@"))
						: NULL;
	const char *raw = name->raw;
	if ((ret->by_name = alias) &&
	    (alias->indirect || callee->name->allocator || callee->name->forwards ||
	     callee->name->libc) &&
	    !target->hook.rule.character) {
		name = callee->name;
		raw = alias->name;
	}
	if (!strcmp(name->form[CB_FORM_SIGNATURE], procedure->name->form[CB_FORM_SIGNATURE]))
		return NULL;
	struct cb_module_site *named;
	CB_TRY(cb_symbolise_name(job->symboliser, procedure->dso, raw, &named));
	ret->frame = named->procedure->frame;
	return NULL;
}

static struct cb_error *find_leaf(const struct job *job, uint64_t key,
				  const struct cb_module_site *entry,
				  const struct cb_procedure *callee, struct cb_leaf *ret)
{
	struct cb_stack_placer *placer = job->placer;
	const uint64_t pair[] = { key, (uintptr_t)callee };
	uint32_t id;
	CB_TRY(CB_RESERVE(&placer->leaves, placer->leaves.count + 1));
	CB_TRY(cb_map_add(&placer->leaf_keys, pair, sizeof(pair), &id));
	if (id == placer->leaves.count)
		CB_TRY(name_leaf(job, key, entry, callee,
				 &placer->leaves.items[placer->leaves.count++]));
	*ret = placer->leaves.items[id];
	return NULL;
}

/* Both a constructor and its base variant are hooked, and a function and its .part. */
static bool continues(const struct cb_procedure *outer, const struct cb_procedure *inner)
{
	return outer->name->stage > CB_STAGE_THUNK && outer->name->stage < inner->name->stage &&
	       outer->name->form[CB_FORM_SIGNATURE] == inner->name->form[CB_FORM_SIGNATURE];
}

static struct cb_error *descend_missing(const struct job *job, struct cb_missing missing,
					cb_node *node)
{
	if (missing.callee)
		CB_TRY(descend(job, missing.frame, node));
	return missing.gap ? descend_gap(job, node) : NULL;
}

/* The step from a recorded node's parent to that node. */
struct edge {
	uint64_t key, outer_key;
	struct cb_module_site *site, *outer;
	unsigned flags;
};

static struct cb_error *find_missing(const struct job *job, const struct edge *edge,
				     struct cb_missing *ret)
{
	struct cb_recovery *recovery = job->placer->recovery;
	*ret = (struct cb_missing){ 0 };
	if (cb_key_kind(edge->outer_key) == CB_KEY_RETURN)
		return cb_recover_edge(recovery, edge->outer, edge->site->procedure, edge->flags,
				       ret);
	if (cb_key_kind(edge->outer_key) != CB_KEY_GUESSED)
		return NULL;
	struct cb_decoded_call call;
	CB_TRY(cb_code_call(&recovery->code, edge->outer, &call));
	ret->gap = !call.callee || !cb_stands_for(call.callee, edge->site->procedure);
	return NULL;
}

/* Recovery has to allow for a wrapper in any module behind a pointer. Here all modules are known,
 * so they can be asked. */
static struct cb_error *any_jumps_to(const struct job *job, const struct cb_procedure *to,
				     bool *ret)
{
	struct cb_stack_placer *placer = job->placer;
	const struct cb_recorded_files *files = placer->files;
	const uint64_t key[] = { to->id, job->trees->program, files->by_number.count };
	uint32_t id;
	CB_TRY(cb_map_add(&placer->jump_keys, key, sizeof(key), &id));
	if (id < placer->jumps.count) {
		*ret = placer->jumps.items[id];
		return NULL;
	}
	*ret = false;
	for (uint32_t number = 1; number < files->by_number.count && !*ret; number++) {
		const struct cb_recorded_file *file = files->by_number.items[number];
		struct cb_dso *dso;
		if (file->is_program && number != key[1])
			continue;
		CB_TRY(dso_of(job, file, &dso));
		CB_TRY(cb_pointer_may_jump_to(&placer->recovery->pointers,
					      &job->symboliser->profile->names, dso, to, ret));
	}
	return CB_PUSH(&placer->jumps, *ret);
}

static struct cb_error *place_entry(const struct job *job, const struct edge *edge, cb_node *node)
{
	const struct cb_procedure *procedure = edge->site->procedure;
	struct cb_decoded_call call = { 0 };
	struct cb_missing missing = { 0 };
	struct cb_leaf leaf;
	if (cb_key_is(edge->outer_key, CB_KEYS_CALLER))
		CB_TRY(cb_code_call(&job->placer->recovery->code, edge->outer, &call));
	CB_TRY(find_leaf(job, edge->key, edge->site, call.callee, &leaf));
	if (!leaf.by_name)
		CB_TRY(find_missing(job, edge, &missing));
	if (missing.gap && !call.callee && cb_key_kind(edge->outer_key) == CB_KEY_RETURN)
		CB_TRY(any_jumps_to(job, procedure, &missing.gap));
	bool is_part = procedure->name->stage == CB_STAGE_PART;
	if ((is_part && !(call.callee && cb_same_code(call.callee, procedure))) ||
	    (missing.callee ? continues(missing.callee, procedure)
			    : edge->outer && continues(edge->outer->procedure, procedure))) {
		*node = COUNTED_ELSEWHERE;
		return NULL;
	}
	CB_TRY(descend_missing(job, missing, node));
	return descend(job, leaf.frame, node);
}

/* An instrumented function tells of itself from its own code, or from where it is inlined. */
static struct cb_error *place_inlined(const struct job *job, const struct edge *edge, cb_node *node)
{
	const struct cb_procedure *procedure = edge->site->procedure;
	const struct cb_target *target =
		cb_targets_find(&file_of(job, edge->key)->targets, cb_key_address(edge->key));
	const struct cb_tree *tree = &job->placer->event->tree;
	bool own_code = edge->outer && edge->outer->procedure->name->form[CB_FORM_SIGNATURE] ==
					       procedure->name->form[CB_FORM_SIGNATURE];
	if (own_code && target && target->hook.rule.size) {
		*node = COUNTED_ELSEWHERE;
		return NULL;
	}
	const struct cb_name *last = *node == CB_ROOT ? NULL
						      : cb_profile_info(job->symboliser->profile,
									tree->links[*node].frame)
								->function.name;
	if (last && last->form[CB_FORM_SIMPLE] == procedure->name->form[CB_FORM_SIMPLE])
		*node = tree->links[*node].parent;
	struct cb_frame_info info = *procedure->info;
	cb_frame frame;
	info.flags |= own_code ? 0 : CB_INLINED;
	CB_TRY(cb_profile_frame(job->symboliser->profile, &info, &frame));
	return descend(job, frame, node);
}

/* Goes from the parent's node to that of a recorded node. */
static struct cb_error *place(const struct job *job, uint32_t index, bool seeking, cb_node *node)
{
	const struct cb_recorded_node *nodes = job->trees->nodes.items, *recorded = &nodes[index];
	enum cb_key_kind kind = cb_key_kind(recorded->key);
	if (kind == CB_KEY_TASK)
		return place_task(job, recorded, node);
	if (*node == COUNTED_ELSEWHERE)
		return NULL;

	const struct cb_recorded_node *parent = &nodes[recorded->parent];
	struct edge edge = { recorded->key, parent->key,
			     .flags = CB_EDGE_OWN_RETURN | (seeking ? CB_EDGE_SEEKING_CALLER : 0) |
				      (kind == CB_KEY_ENTRY ? CB_EDGE_AT_LEAF : 0) };
	CB_TRY(site_of(job, edge.key, &edge.site));
	CB_TRY(site_of(job, edge.outer_key, &edge.outer));
	if (!edge.site)
		return descend_gap(job, node);
	if (kind == CB_KEY_ENTRY)
		return place_entry(job, &edge, node);
	if (kind == CB_KEY_INLINED)
		return place_inlined(job, &edge, node);
	/* A signal that comes just as an allocator is entered is no part of that allocation. */
	if (kind == CB_KEY_EXACT && edge.site->procedure->name->allocator)
		return NULL;
	/* Beneath an allocator's call comes its own frame, which is in the tree already. */
	if (edge.outer && is_entry(parent->key) &&
	    cb_stands_for(edge.outer->procedure, edge.site->procedure))
		return NULL;
	/* No call leads to a signal, so the call that it interrupted hides no frame. */
	struct cb_missing missing = { 0 };
	if (kind != CB_KEY_EXACT)
		CB_TRY(find_missing(job, &edge, &missing));
	CB_TRY(descend_missing(job, missing, node));
	return descend_site(job, edge.site, node);
}

/* Whether the caller to blame is still sought at a node, if it was at the child. */
static struct cb_error *goes_on_seeking(const struct job *job, uint64_t key, bool *seeking)
{
	struct cb_module_site *site = NULL;
	if (*seeking)
		CB_TRY(site_of(job, key, &site));
	*seeking = is_entry(key) || (site && site->procedure->runtime);
	return NULL;
}

struct cb_error *cb_place_tally(struct cb_stack_placer *placer, struct cb_placements *placements,
				const struct cb_trees *trees, size_t tally, cb_node *ret)
{
	if (!placer->recent && !(placer->recent = calloc(RECENT_SITES, sizeof(*placer->recent))))
		return &cb_no_memory;
	CB_TRY(CB_RESERVE(placements, trees->nodes.count));
	const struct job job = { placer, placer->recovery->code.symboliser, placements->items,
				 trees };
	const struct cb_recorded_node *nodes = trees->nodes.items;
	cb_node node = CB_ROOT;
	bool seeking = false;
	placer->path.count = 0;
	for (uint32_t index = trees->tallies.items[tally].node; index != CB_NO_RECORD;
	     index = nodes[index].parent) {
		CB_TRY(goes_on_seeking(&job, nodes[index].key, &seeking));
		if (job.placed[index].nodes[seeking]) {
			node = job.placed[index].nodes[seeking] - 1;
			break;
		}
		CB_TRY(CB_PUSH(&placer->path, index << 1 | seeking));
	}
	while (placer->path.count) {
		uint32_t step = placer->path.items[--placer->path.count];
		CB_TRY(place(&job, step >> 1, step & 1, &node));
		job.placed[step >> 1].nodes[step & 1] = node + 1;
	}
	*ret = node == COUNTED_ELSEWHERE ? CB_ROOT : node;
	return NULL;
}

void cb_stack_placer_deinit(struct cb_stack_placer *placer)
{
	free(placer->recent);
	cb_map_deinit(&placer->leaf_keys);
	free(placer->leaves.items);
	cb_map_deinit(&placer->jump_keys);
	free(placer->jumps.items);
	free(placer->path.items);
}
