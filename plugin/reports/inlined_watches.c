#include "reports/inlined_watches.h"

#include "binary/debug_info.h"
#include "binary/symbols.h"

struct inlined_watches {
	const struct cb_watches *watches;
	bool *found;			 /* by watch */
	bool *open;			 /* by watch: it is still to be searched for */
	CB_ARRAY(const char *) prefixes; /* of those watches' names; a NULL ends them */
	struct cb_names names;
};

static void inlined_watches_deinit(struct inlined_watches *job)
{
	free(job->open);
	free(job->prefixes.items);
	cb_names_deinit(&job->names);
}

struct inlined {
	struct cb_function function;
	uint64_t counted;
};

static struct cb_error *search_stacks(struct inlined_watches *job, const struct cb_profile *profile)
{
	CB_SCOPED(cb_map, functions);
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		/* One with no address told of its own call. */
		struct inlined key = { info->function, !(info->flags & CB_HAS_ADDRESS) };
		uint32_t id;
		if (info->flags & CB_INLINED)
			CB_TRY(cb_map_add(&functions, &key, sizeof(key), &id));
	}
	for (size_t i = 0; i < job->watches->count; i++) {
		const struct cb_watch *watch = &job->watches->items[i];
		/* An allocator that is on a stack has passed the call on to one that counts. */
		bool counted = !watch->pattern;
		for (uint32_t id = 0; id < functions.count; id++) {
			const struct inlined *inlined = cb_map_key(&functions, id);
			if (!cb_watch_matches(watch, &inlined->function))
				continue;
			counted |= inlined->counted;
			job->found[i] = !counted;
			job->open[i] = false;
		}
	}
	return NULL;
}

/* What the function's name in the source must start with. */
static const char *unqualified_name(const struct cb_watch *watch)
{
	const struct cb_name *name = cb_pattern_name(watch->pattern);
	if (!name)
		return "";
	const char *colon = strrchr(name->form[CB_FORM_SIMPLE], ':');
	return colon ? colon + 1 : name->form[CB_FORM_SIMPLE];
}

/* An instrumented function counts its calls wherever it is inlined. */
static struct cb_error *is_instrumented(struct cb_binary *binary, bool *ret)
{
	CB_TRY(cb_binary_load_symbols(binary));
	*ret = cb_binary_imports(binary, CB_INSTRUMENTER) ||
	       cb_binary_export(binary, CB_INSTRUMENTER);
	return NULL;
}

/* With an address, only its unit is read, and only for the table of all allocations. */
static struct cb_error *search_file(struct inlined_watches *job, const struct cb_module *module,
				    const char *const *prefixes, uint64_t address)
{
	bool instrumented = false;
	struct cb_dwarf *dwarf;
	CB_TRY(cb_binary_load_dwarf(module->binary, &dwarf));
	CB_TRY(cb_dwarf_inlined(dwarf, prefixes, address));
	if (dwarf->frames.count)
		CB_TRY(is_instrumented(module->binary, &instrumented));
	for (size_t at = 0; !instrumented && at < dwarf->frames.count; at++) {
		const struct cb_source_frame *source = &dwarf->frames.items[at];
		struct cb_function function = { .module = module, .file = source->file };
		CB_TRY(cb_names_get(&job->names, source->name, strlen(source->name),
				    &function.name));
		for (size_t i = 0; i < job->watches->count; i++) {
			const struct cb_watch *watch = &job->watches->items[i];
			if (job->open[i] && !watch->pattern == !!address &&
			    cb_watch_matches(watch, &function))
				job->found[i] = true;
		}
	}
	return NULL;
}

static struct cb_error *search_module(struct inlined_watches *job, const struct cb_module *module,
				      bool allocations)
{
	if (!module->binary)
		return NULL;
	if (job->prefixes.count > 1)
		CB_TRY(search_file(job, module, job->prefixes.items, 0));
	/* passes/unseen.c has warned of a file that was examined before it ran. */
	allocations &= !module->binary->heap.inlined;
	uint64_t own_new = allocations ? cb_binary_export(module->binary, "_Znwm") : 0;
	return own_new ? search_file(job, module, (const char *[]){ "operator new", NULL }, own_new)
		       : NULL;
}

struct cb_error *cb_find_inlined_watches(const struct cb_views *views, const bool *search,
					 bool **ret)
{
	const struct cb_watches *watches = &views->settings->watch;
	CB_SCOPED(inlined_watches, job);
	job = (struct inlined_watches){ watches, *ret = calloc(watches->count + 1, sizeof(**ret)),
					.open = malloc(watches->count + 1) };
	if (!job.found || !job.open)
		return &cb_no_memory;
	memcpy(job.open, search, watches->count);
	CB_TRY(search_stacks(&job, views->profile));
	bool allocations = false;
	for (size_t i = 0; i < watches->count; i++) {
		if (job.open[i] && views->inlined[i] != CB_NOT_SEARCHED) {
			job.found[i] = views->inlined[i] == CB_INLINED_SOMEWHERE;
			job.open[i] = false;
		}
		allocations |= job.open[i] && !watches->items[i].pattern;
		if (job.open[i] && watches->items[i].pattern)
			CB_TRY(CB_PUSH(&job.prefixes, unqualified_name(&watches->items[i])));
	}
	CB_TRY(CB_PUSH(&job.prefixes, NULL));
	CB_EACH (module, &views->profile->modules) {
		if ((*module)->runtime || (!allocations && job.prefixes.count == 1))
			continue;
		CB_TRY(cb_module_open(views->profile, *module));
		CB_TRY(search_module(&job, *module, allocations));
	}
	for (size_t i = 0; i < watches->count; i++)
		if (job.open[i])
			views->inlined[i] =
				job.found[i] ? CB_INLINED_SOMEWHERE : CB_INLINED_NOWHERE;
	return NULL;
}
