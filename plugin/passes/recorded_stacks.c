#include "passes/recorded_stacks.h"

#include "passes/jit.h"

#define RECENT_SITES (1 << 14)
/* A record's placement is 1 + the profile's node, or 0. It depends on the callee whether its frame
 * has CB_INDIRECT, so this bit tells which of the two was placed last. */
#define PLACED_INDIRECT (UINT32_C(1) << 31)

struct cb_keyed_site {
	uint64_t key;
	struct cb_module_site *site;
};

/* A recorded node of the stack at hand. */
struct cb_unplaced {
	uint32_t *placement;
	uint32_t kind; /* PLACED_INDIRECT or 0 */
	size_t frame;  /* the index of its own frame, or else of the next one out */
};

struct tree_walk {
	struct cb_stack_walk pass;
	struct cb_stack_placer *placer;
	struct cb_symboliser *symboliser;
	const struct cb_trees *trees;
	const struct cb_module_site *inner_site; /* of the last node, or NULL */
	bool replaced;	/* the last frame takes the place of the next node's */
	bool duplicate; /* another hook has seen this call */
};

static struct cb_error *dso_of(struct tree_walk *walk, const struct cb_module *module,
			       struct cb_dso **ret)
{
	return cb_symbolise_module(walk->symboliser, module ? module->path : NULL,
				   module ? module->build_id : NULL, ret);
}

/* *ret is NULL for a key that is no location in a file. */
static inline struct cb_error *site_of(struct tree_walk *walk, uint64_t key,
				       struct cb_module_site **ret)
{
	struct cb_keyed_site *recent = &walk->placer->recent[cb_mix(key) % RECENT_SITES];
	*ret = NULL;
	if (!cb_key_is(key, CB_KEYS_LOCATION) || key & CB_NO_FILE)
		return NULL;
	if (recent->key != key || !recent->site) {
		struct cb_dso *dso;
		recent->key = key;
		CB_TRY(dso_of(walk, cb_recorded_module(walk->placer->files, key), &dso));
		CB_TRY(cb_symbolise(
			walk->symboliser, dso, cb_recorded_address(walk->placer->files, key),
			cb_key_is(key, CB_KEYS_CALLER) ? CB_RETURN_ADDRESS : CB_EXACT_ADDRESS,
			&recent->site));
	}
	*ret = recent->site;
	return NULL;
}

static struct cb_error *place_task(struct tree_walk *walk, const struct cb_recorded_node *node,
				   cb_node *ret)
{
	char command[CB_COMMAND_SIZE + 1] = "";
	struct cb_task task = walk->trees->task;
	const struct cb_task_record *record = (const void *)node->record;
	if ((task.tid = walk->trees->hides_ids ? 0 : cb_key_number(node->key)))
		task.command = memcpy(command, record->command, CB_COMMAND_SIZE);
	return cb_profile_task(walk->symboliser->profile, walk->placer->event, &task, ret);
}

static struct cb_error *add_entry(struct tree_walk *walk, uint64_t key, struct cb_module_site *site,
				  const struct cb_module_site *outer)
{
	const struct cb_procedure *procedure = site->procedure;
	const struct cb_module_site *caller =
		outer && outer->kind == CB_RETURN_ADDRESS ? outer : NULL;
	struct cb_hooked_name hooked = cb_recorded_name(walk->placer->files, key, &(bool){ 0 });
	struct cb_entry *entry;
	struct cb_decoded_call call = { 0 };
	hooked.raw = hooked.raw ? hooked.raw : procedure->name->raw;
	/* A .part is a call of its own only where the rest of its function was inlined. */
	if (procedure->name->stage == CB_STAGE_PART) {
		if (caller)
			CB_TRY(cb_code_call(&walk->placer->recovery->code, caller, &call));
		walk->duplicate |= !call.callee || !cb_same_code(call.callee, procedure);
	}
	return cb_stack_add_entry(&walk->pass, site, hooked, caller, &entry);
}

/* With -finstrument-functions a function reports its entry itself, even where it is inlined. */
static struct cb_error *add_instrumented(struct tree_walk *walk, uint64_t key,
					 const struct cb_module_site *site,
					 const struct cb_module_site *outer)
{
	const struct cb_name *name = site->procedure->name,
			     *holder = outer ? outer->procedure->name : NULL;
	bool patched, inlined = !holder ||
				holder->form[CB_FORM_SIGNATURE] != name->form[CB_FORM_SIGNATURE];
	cb_recorded_name(walk->placer->files, key, &patched);
	walk->duplicate |= patched && !inlined;
	walk->replaced = holder && holder->form[CB_FORM_SIMPLE] == name->form[CB_FORM_SIMPLE];
	struct cb_frame_info info = *site->procedure->info;
	cb_frame frame;
	info.flags |= inlined ? CB_INLINED : 0;
	CB_TRY(cb_profile_frame(walk->symboliser->profile, &info, &frame));
	return cb_stack_add_leaf(&walk->pass, NULL, frame, true);
}

static struct cb_error *add_caller(struct tree_walk *walk, uint64_t key,
				   const struct cb_module_site *site)
{
	struct cb_stack_walk *pass = &walk->pass;
	/* The frame pointer skips a caller, unless the inner function has set it. */
	if (cb_key_kind(key) == CB_KEY_GUESSED && walk->inner_site) {
		bool framed;
		CB_TRY(cb_code_has_frame(&pass->recovery->code, walk->inner_site, &framed));
		pass->flags &= framed ? ~0u : ~(unsigned)CB_EDGE_OWN_RETURN;
	}
	return cb_stack_add_site(pass, site);
}

/* Its name comes later, from cb_name_jitted(). */
static struct cb_error *add_jitted(struct tree_walk *walk, uint64_t key)
{
	struct cb_profile *profile = walk->symboliser->profile;
	struct cb_frame_info info = {
		.address = cb_key_number(key) - CB_NO_FILE - cb_key_is(key, CB_KEYS_CALLER),
		.flags = CB_HAS_ADDRESS,
	};
	/* The clocks of files and of ticks are both coarse. */
	time_t began = time(NULL) - walk->trees->file->header->tick / 1000 - 2;
	cb_frame frame;
	CB_TRY(cb_jit_module(profile, walk->trees->shared->pid, began, &info.function.module));
	CB_TRY(cb_profile_frame(profile, &info, &frame));
	return cb_stack_add_leaf(&walk->pass, NULL, frame, false);
}

/* Adds the frames that are missing inside a recorded node, and then its own if it has one. Sets
 * *ret to the index of that. */
static struct cb_error *add_node(struct tree_walk *walk, uint64_t key, uint64_t outer_key,
				 size_t *ret)
{
	struct cb_module_site *site, *outer = NULL;
	struct cb_frames *frames = walk->pass.frames;
	CB_TRY(site_of(walk, key, &site));
	if (cb_key_is(key, CB_KEYS_ENTRY) || cb_key_is(outer_key, CB_KEYS_ENTRY))
		CB_TRY(site_of(walk, outer_key, &outer));
	bool hidden = false;
	if (cb_key_is(key, CB_KEYS_LOCATION) && !site) {
		CB_TRY(add_jitted(walk, key));
	} else if (!site) {
		CB_TRY(cb_stack_add_gap(&walk->pass));
		walk->pass = (struct cb_stack_walk){ walk->pass.recovery, .frames = frames };
		hidden = cb_key_kind(outer_key) == CB_KEY_GAP;
	} else if (cb_key_kind(key) == CB_KEY_ENTRY) {
		CB_TRY(add_entry(walk, key, site, outer));
	} else if (cb_key_kind(key) == CB_KEY_INLINED) {
		CB_TRY(add_instrumented(walk, key, site, outer));
	} else {
		CB_TRY(add_caller(walk, key, site));
		/* A signal that arrives as an allocator is entered is no part of that allocation.
		 * arm64's signal frame is in the vDSO, which has no file and so no names. And an
		 * allocator that calls a watched function has its frame from its entry. */
		const struct cb_procedure *procedure = site->procedure;
		hidden = (site->kind == CB_EXACT_ADDRESS &&
			  (procedure->name->allocator || !procedure->dso->binary)) ||
			 (outer && cb_stands_for(outer->procedure, procedure));
		/* No call leads to a signal, so the call that it interrupted hides no frame. */
		if (hidden || site->kind == CB_EXACT_ADDRESS)
			walk->pass.inner = NULL;
	}
	walk->inner_site = site;
	*ret = frames->count - 1;
	frames->count -= hidden;
	return NULL;
}

struct cb_error *cb_place_tally(struct cb_stack_placer *placer, struct cb_trees *trees,
				size_t tally, cb_node *ret)
{
	if (!placer->recent && !(placer->recent = calloc(RECENT_SITES, sizeof(*placer->recent))))
		return &cb_no_memory;
	struct tree_walk walk = { { placer->recovery, .frames = &placer->frames },
				  placer,
				  placer->recovery->code.symboliser,
				  .trees = trees };
	size_t outer;
	*ret = CB_ROOT;
	placer->frames.count = placer->path.count = 0;
	for (struct cb_recorded_node node = cb_trees_node(trees, tally), parent = node;;
	     node = parent) {
		bool is_task = cb_key_kind(node.key) == CB_KEY_TASK, replaced = walk.replaced;
		if ((*node.note & ~PLACED_INDIRECT) > MAX(placer->event->tree.count, 1) ||
		    *node.note == PLACED_INDIRECT ||
		    (!is_task && !cb_trees_step_out(trees, &parent))) {
			trees->damaged = true;
			return NULL;
		}
		outer = placer->frames.count;
		walk.replaced = false;
		if (!is_task)
			CB_TRY(add_node(&walk, node.key, parent.key, &outer));
		if (walk.duplicate)
			return NULL;
		if (replaced) {
			placer->frames.count = outer;
			continue;
		}
		bool indirect =
			outer < placer->frames.count &&
			cb_profile_info(walk.symboliser->profile, placer->frames.items[outer])
					->flags &
				CB_INDIRECT;
		uint32_t *placement = node.note;
		uint32_t kind = indirect ? PLACED_INDIRECT : 0;
		if (is_task && !*placement) {
			CB_TRY(place_task(&walk, &node, ret));
			*placement = *ret + 1;
		}
		if (*placement && (*placement & PLACED_INDIRECT) == kind) {
			*ret = *placement - kind - 1;
			break;
		}
		CB_TRY(CB_PUSH(&placer->path, (struct cb_unplaced){ placement, kind, outer }));
	}
	while (placer->path.count) {
		struct cb_unplaced next = placer->path.items[--placer->path.count];
		CB_TRY(cb_stack_descend(&placer->frames, outer, next.frame, &placer->event->tree,
					ret));
		*next.placement = *ret + 1 + next.kind;
		outer = next.frame;
	}
	return NULL;
}

void cb_stack_placer_deinit(struct cb_stack_placer *placer)
{
	free(placer->recent);
	free(placer->frames.items);
	free(placer->path.items);
}
