#include "passes/unseen.h"

#include "binary/heap_functions.h"
#include "callblame/advice.h"

#define BLANK "peak, leaked and temporary are left blank"

static bool has_blocks(const struct cb_profile *profile)
{
	CB_EACH (event, &profile->events)
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			if (cb_value_is_of_blocks(value) && (*event)->tree.values[value])
				return true;
	return false;
}

/* The most that a module's code may have mapped at once, which tells if an allocator in it has run.
 * Only `run` sees the mappings. Those made beneath a counted allocator have no caller. */
static uint64_t largest_mapping(const struct cb_profile *profile, const struct cb_module *module)
{
	const struct cb_tree *tree = profile->events.count ? &profile->events.items[0]->tree : NULL;
	if (!tree || !tree->values[CB_MAP_CALLS])
		return UINT64_MAX;
	for (cb_node node = 1; node < tree->count; node++) {
		const struct cb_function *function =
			&cb_profile_info(profile, tree->links[node].frame)->function;
		if (function->module == module && function->name->allocator &&
		    function->name->stage != CB_STAGE_STUB)
			return UINT64_MAX;
	}
	return module->binary->heap.largest_mapping;
}

static struct cb_error *note_module(struct cb_profile *profile, const struct cb_settings *settings,
				    const struct cb_module *module, bool *spoilt)
{
	const struct cb_heap_facts *facts = &module->binary->heap;
	*spoilt |= facts->misses_frees;
	if (!facts->inlined && !facts->stripped_families && !facts->stripped_rust)
		return NULL;
	const char *file = cb_basename(module->path),
		   *blank = has_blocks(profile) ? ", and " BLANK : "";
	uint64_t mapped = largest_mapping(profile, module);
	bool inlined = facts->inlined && mapped >= facts->inlined_mapping;
	const char *stripped = cb_stripped_allocator(module->binary, mapped);
	*spoilt |= inlined || stripped;
	if (stripped)
		CB_TRY(cb_profile_note(
			profile, CB_LOSS,
			"%s is stripped, so the calls to its copy of %s are not counted%s; "
			"run a build that keeps its symbols, or install its debug file",
			file, stripped, blank));
	if (!inlined)
		return NULL;
	return cb_profile_note(
		profile, settings->inlined ? CB_LOSS : CB_NOTE,
		"some calls to %s were inlined in %s%s%s, so they are not seen%s; %s%s",
		facts->inlined, file, facts->holder ? ", such as in " : "",
		facts->holder ? facts->holder : "", blank,
		facts->is_rust ? "declare it in a crate of its own, and build without LTO"
			       : "build with -g -fno-inline, and without -flto",
		settings->inlined ? ", or do without them by INLINE=no" : "");
}

static struct cb_error *note_bulk_frees(struct cb_profile *profile, const struct cb_tree *tree,
					bool *spoilt)
{
	for (cb_node node = 1; node < tree->count; node++) {
		const struct cb_name *name =
			cb_profile_info(profile, tree->links[node].frame)->function.name;
		if (!name || !name->deallocator || !name->deallocator->rule.frees_many ||
		    !cb_tree_self(tree, node, CB_CALLS))
			continue;
		*spoilt = true;
		CB_TRY(cb_profile_note(
			profile, CB_LOSS,
			"%s was called, which can free many blocks without naming them, so " BLANK,
			name->form[CB_FORM_SIMPLE]));
	}
	return NULL;
}

/* A clone has no size, so its blocks are tracked only if it gets them from another allocator. */
static struct cb_error *note_clones(struct cb_profile *profile, const struct cb_tree *tree,
				    bool *spoilt)
{
	CB_AUTO_FREE uint64_t *totals = NULL;
	for (cb_node node = 1; node < tree->count; node++) {
		const struct cb_name *name =
			cb_profile_info(profile, tree->links[node].frame)->function.name;
		uint64_t calls = name && name->allocator && cb_name_has_other_arguments(name)
					 ? cb_tree_self(tree, node, CB_CALLS)
					 : 0;
		if (calls && !totals)
			CB_TRY(cb_tree_totals(tree, CB_CALLS, &totals));
		if (!calls || totals[node] - calls >= calls)
			continue;
		*spoilt = true;
		return cb_profile_note(
			profile, CB_LOSS,
			"the optimiser changed the arguments of %s, so its sizes are "
			"unknown, and " BLANK "; declare it __attribute__((noipa))",
			name->form[CB_FORM_SIMPLE]);
	}
	return NULL;
}

/* This is what every unseen free leads to, so it is said only if no cause is known. */
static struct cb_error *note_reuse(struct cb_profile *profile, const struct cb_settings *settings,
				   const struct cb_module *module, bool *spoilt)
{
	if (*spoilt || !module->binary || !module->binary->heap.reuses)
		return NULL;
	*spoilt = true;
	return cb_profile_note(
		profile, settings->inlined ? CB_LOSS : CB_NOTE,
		"the allocator in %s handed out a block again that was not seen to be "
		"freed, so " BLANK "; if its free was inlined, build with -g "
		"-fno-inline, and without -flto%s",
		cb_basename(module->path),
		settings->inlined ? ", or do without them by INLINE=no" : "");
}

static bool has_leaked(const struct cb_profile *profile, const struct cb_module *module)
{
	CB_EACH (event, &profile->events) {
		const struct cb_tree *tree = &(*event)->tree;
		for (cb_node node = 1; tree->values[CB_LEAKED] && node < tree->count; node++)
			if (cb_tree_self(tree, node, CB_LEAKED) &&
			    cb_profile_info(profile, tree->links[node].frame)->function.module ==
				    module)
				return true;
	}
	return false;
}

/* If no block is left, every free was seen. Otherwise the values are most often right all the same,
 * so they stay as upper bounds. */
static struct cb_error *note_doubt(struct cb_profile *profile, const struct cb_settings *settings,
				   const struct cb_module *module)
{
	const char *name = module->binary ? module->binary->heap.doubted_free : NULL;
	if (!name || !has_leaked(profile, module))
		return NULL;
	return cb_profile_note(
		profile, settings->inlined ? CB_LOSS : CB_NOTE,
		"only debug information can show whether %s was inlined in %s, so peak and leaked "
		"are upper bounds; build with -g%s",
		name, cb_basename(module->path),
		settings->inlined ? ", or accept them by INLINE=no" : "");
}

static void join_allocator(struct cb_account *account)
{
	account->parts[CB_IN_ALLOCATOR] += account->parts[CB_IN_ALLOCATIONS];
	account->parts[CB_IN_ALLOCATIONS] = 0;
}

/* The kernel's totals and the mappings are still right, and matter most for just such a program. */
static void keep_account_alone(struct cb_heap *heap, const struct cb_tree *tree)
{
	size_t kept = 0;
	CB_EACH (share, &heap->shares)
		if (cb_tree_self(tree, share->node, CB_MAP_CALLS))
			heap->shares.items[kept++] = *share;
	heap->shares.count = kept;
	CB_EACH (series, &heap->series)
		free(series->live);
	heap->peak = heap->series.count = heap->points.count = 0;
	join_allocator(&heap->account);
	CB_EACH (account, &heap->accounts)
		join_allocator(account);
}

struct cb_error *cb_blank_blocks(struct cb_profile *profile, struct cb_event *event,
				 const char *why)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++) {
		if (cb_values[value].extent != CB_OF_BLOCK)
			continue;
		cb_tree_remove(&event->tree, value);
		if (value == CB_PEAK || value == CB_LEAKED || value == CB_TEMPORARY)
			CB_TRY(cb_advice_set(profile, cb_values[value].name, why));
	}
	size_t kept = 0;
	CB_EACH (heap, &event->heaps) {
		keep_account_alone(heap, &event->tree);
		if (cb_account_total(&heap->account))
			event->heaps.items[kept++] = *heap;
		else
			cb_heap_deinit(heap);
	}
	event->heaps.count = kept;
	return cb_heaps_show(&event->heaps, &event->tree, true);
}

struct cb_error *cb_blank_unseen(struct cb_profile *profile, const struct cb_settings *settings)
{
	bool spoilt = false;
	CB_EACH (module, &profile->modules)
		if ((*module)->binary)
			CB_TRY(note_module(profile, settings, *module, &spoilt));
	CB_EACH (event, &profile->events)
		if ((*event)->tree.values[CB_LEAKED]) {
			CB_TRY(note_bulk_frees(profile, &(*event)->tree, &spoilt));
			CB_TRY(note_clones(profile, &(*event)->tree, &spoilt));
		}
	CB_EACH (module, &profile->modules)
		CB_TRY(note_reuse(profile, settings, *module, &spoilt));
	if (!spoilt) {
		CB_EACH (module, &profile->modules)
			CB_TRY(note_doubt(profile, settings, *module));
		return NULL;
	}
	CB_EACH (event, &profile->events)
		CB_TRY(cb_blank_blocks(profile, *event,
				       "it was left blank, since some blocks were allocated or "
				       "freed out of sight"));
	return NULL;
}
