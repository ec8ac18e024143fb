#include "passes/recover/pointers.h"

#include "binary/functions.h"
#include "binary/symbols.h"
#include "callblame/xrefs.h"

struct cb_module_pointers {
	struct cb_xrefs xrefs;
	/* By GOT slot: the simple name of its function, or NULL. */
	const char **imports;
};

/* Has no padding: its bytes are its key. */
struct jump_step {
	uint64_t address;
	uint64_t blamed; /* the way on from here has a function that blame would stop at */
};

/* A walk backwards along tail calls, to a function whose address is taken. */
struct jump_walk {
	struct cb_xrefs *xrefs;
	struct cb_names *names;
	const char *to;	     /* the simple name */
	struct cb_map steps; /* the queue, and all that has been in it */
	struct cb_jumpers jumpers;
};

static void jump_walk_deinit(struct jump_walk *walk)
{
	cb_map_deinit(&walk->steps);
	free(walk->jumpers.items);
}

static struct cb_error *add_step(struct jump_walk *walk, uint64_t address, bool blamed)
{
	const struct jump_step step = { address, blamed };
	uint32_t id;
	return cb_map_add(&walk->steps, &step, sizeof(step), &id);
}

/* Blame passes through a standard function. A stub, a thunk or a part is its target by another
 * name. */
static struct cb_error *is_blamed(struct jump_walk *walk, const struct cb_jumper *jumper, bool *ret)
{
	*ret = !cb_binary_in_plt(walk->xrefs->binary, jumper->start);
	if (!jumper->symbol)
		return NULL;
	const char *raw = jumper->symbol->name;
	const struct cb_name *name;
	CB_TRY(cb_names_get(walk->names, raw, strlen(raw), &name));
	*ret = !name->runtime && !cb_starts_with(raw, "_ZT") &&
	       name->form[CB_FORM_SIMPLE] != walk->to;
	return NULL;
}

static struct cb_error *run(struct jump_walk *walk, bool *ret)
{
	for (uint32_t id = 0; id < walk->steps.count; id++) {
		const struct jump_step *step = cb_map_key(&walk->steps, id);
		if (step->blamed)
			CB_TRY(cb_xrefs_is_taken(walk->xrefs, step->address, ret));
		if (*ret)
			break;
		walk->jumpers.count = 0;
		CB_TRY(cb_xrefs_jumpers(walk->xrefs, step->address, &walk->jumpers));
		CB_EACH (jumper, &walk->jumpers) {
			bool blamed = step->blamed;
			if (!blamed)
				CB_TRY(is_blamed(walk, jumper, &blamed));
			CB_TRY(add_step(walk, jumper->start, blamed));
		}
	}
	return NULL;
}

static struct cb_error *load(struct cb_module_pointers *module, struct cb_names *names,
			     struct cb_binary *binary)
{
	CB_TRY(cb_binary_load_got(binary));
	CB_TRY(cb_binary_load_unwind(binary));
	module->xrefs.binary = binary;
	if (!(module->imports = calloc(binary->got_slots.count + 1, sizeof(*module->imports))))
		return &cb_no_memory;
	for (size_t i = 0; i < binary->got_slots.count; i++) {
		const char *raw = binary->got_slots.items[i].name;
		const struct cb_name *name;
		if (!raw)
			continue;
		CB_TRY(cb_names_get(names, raw, strlen(raw), &name));
		module->imports[i] = name->form[CB_FORM_SIMPLE];
	}
	return NULL;
}

static struct cb_error *answer(struct cb_module_pointers *module, struct cb_names *names,
			       const struct cb_dso *dso, const struct cb_procedure *to, bool *ret)
{
	CB_TRY(cb_binary_load_symbols(dso->binary));
	if (!module->imports)
		CB_TRY(load(module, names, dso->binary));
	CB_SCOPED(jump_walk, walk);
	walk = (struct jump_walk){ &module->xrefs, names, .to = to->name->form[CB_FORM_SIMPLE] };
	bool here = to->dso == dso && to->size;
	if (here)
		CB_TRY(add_step(&walk, to->start, false));
	for (size_t i = 0; i < dso->binary->got_slots.count; i++) {
		const struct cb_got_slot *slot = &dso->binary->got_slots.items[i];
		if (slot->name ? module->imports[i] == walk.to : here && slot->target == to->start)
			CB_TRY(add_step(&walk, slot->address, false));
	}
	return run(&walk, ret);
}

struct cb_error *cb_pointer_may_jump_to(struct cb_pointer_index *index, struct cb_names *names,
					const struct cb_dso *dso, const struct cb_procedure *to,
					bool *ret)
{
	*ret = false;
	if (!dso->binary || dso->module->runtime || !dso->arch)
		return NULL;
	const uint32_t key[] = { dso->id, to->id };
	uint32_t id;
	CB_TRY(cb_map_add(&index->questions, key, sizeof(key), &id));
	if (id == index->answers.count) {
		CB_TRY(CB_RESERVE(&index->modules, dso->id + (size_t)1));
		index->modules.count = MAX(index->modules.count, dso->id + (size_t)1);
		CB_TRY(answer(&index->modules.items[dso->id], names, dso, to, ret));
		CB_TRY(CB_PUSH(&index->answers, *ret));
	}
	*ret = index->answers.items[id];
	return NULL;
}

void cb_pointer_index_deinit(struct cb_pointer_index *index)
{
	CB_EACH (module, &index->modules) {
		cb_xrefs_deinit(&module->xrefs);
		free(module->imports);
	}
	free(index->modules.items);
	free(index->answers.items);
	cb_map_deinit(&index->questions);
}
