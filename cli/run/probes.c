/* Chooses the places to probe. probe_list.c gives them to the kernel. */
#include "cli/run/probes.h"

#include "binary/symbols.h"
#include "callblame/runtime.h"
#include "sources/perf/header.h"

struct cb_error *cb_probes_open(struct cb_probes *probes, const struct cb_run *run,
				const char *path, struct cb_binary *binary,
				struct cb_symbol_functions *functions)
{
	CB_TRY(cb_symbol_functions_init(functions, path, binary, &run->watches));
	CB_TRY(cb_watches_match_allocator(&run->watches, &probes->allocations));
	return probes->allocations ? cb_symbol_functions_find_heap(functions, &probes->names)
				   : NULL;
}

static struct cb_error *name_function(struct cb_probes *probes,
				      struct cb_symbol_functions *functions,
				      const struct cb_symbol *symbol, struct cb_function *ret)
{
	CB_TRY(cb_symbol_function(functions, &probes->names, symbol, ret));
	/* A probe cannot tell the calls to realpath that allocate, but sees what those call. */
	const struct cb_heap_function *heap = cb_heap_function_of(&functions->heap, symbol);
	if (heap && heap->rule.gives && heap->rule.condition)
		CB_TRY(cb_names_get(&probes->names, symbol->name, strlen(symbol->name),
				    &ret->name));
	if (ret->name->allocator && ret->name->allocator->rule.condition)
		CB_TRY(cb_names_own(&probes->names, ret->name, &ret->name));
	if (ret->name->stage == CB_STAGE_THUNK || ret->name->stage == CB_STAGE_COLD)
		ret->name = NULL;
	return NULL;
}

struct cb_error *cb_probes_watched(struct cb_probes *probes, const struct cb_run *run,
				   struct cb_symbol_functions *functions,
				   const struct cb_symbol *symbol, struct cb_function *ret)
{
	CB_TRY(name_function(probes, functions, symbol, ret));
	if (ret->name && !cb_watches_match(&run->watches, ret))
		ret->name = NULL;
	return NULL;
}

bool cb_probes_have(const struct cb_probes *probes, enum cb_probe_event event)
{
	CB_EACH (probe, &probes->places)
		if (probe->event == event)
			return true;
	return false;
}

bool cb_probes_cover(const struct cb_probes *probes, const struct cb_binary *binary)
{
	CB_EACH (covered, &probes->covered)
		if (*covered == binary)
			return true;
	return false;
}

/* For a probe at an address, unless an alias or another allocator has led there already. */
static struct cb_error *add_once(struct cb_probes *probes, const struct cb_binary *binary,
				 uint64_t address, struct cb_probe probe)
{
	if (!cb_binary_offset_of(binary, address, &probe.offset))
		return NULL;
	CB_EACH (other, &probes->places)
		if (other->event == probe.event && other->path == probe.path &&
		    other->offset == probe.offset)
			return NULL;
	return CB_PUSH(&probes->places, probe);
}

static struct cb_error *refuse_pool(const char *function, const char *why)
{
	return cb_error_new("%s %s, so probes cannot follow its pool's blocks", function, why);
}

/* Makes an allocator's probe one for lifetimes, if its results can be seen. */
static struct cb_error *add_results(struct cb_probes *probes, struct cb_binary *binary,
				    size_t index)
{
	const struct cb_probe entry = probes->places.items[index];
	CB_SCOPED(cb_exits, exits);
	uint64_t start;
	if (!entry.rule.gives || !entry.rule.size ||
	    !cb_binary_address_of(binary, entry.offset, &start))
		return NULL;
	CB_TRY(cb_exits_find(&exits, binary, &probes->names, start,
			     entry.rule.gives == CB_STORES_BLOCK));
	/* If operator new has no result, it is taken to have thrown. */
	if (exits.open && entry.rule.forwards)
		return entry.pool ? refuse_pool(entry.symbol,
						"leaves by a jump that cannot be followed")
				  : NULL;
	probes->places.items[index].event = CB_PROBE_ALLOCATION;
	CB_EACH (exit, &exits)
		CB_TRY(add_once(probes, binary, exit->address,
				(struct cb_probe){ CB_PROBE_RESULT, entry.path, .exit = *exit }));
	return NULL;
}

/* As libstdc++'s operator delete does. The function that it goes to has a probe. */
static bool only_jumps_to_import(const struct cb_binary *binary, const struct cb_symbol *symbol)
{
	struct cb_code code =
		cb_binary_code(binary, (struct cb_range){ symbol->address, symbol->size });
	struct cb_instruction first = { 0 };
	while (cb_code_next(&code, &first) && first.kind == CB_INSN_LANDING_PAD)
		;
	return first.kind == CB_INSN_JUMP && first.direct && cb_binary_in_plt(binary, first.target);
}

static struct cb_error *add_frees(struct cb_probes *probes, const char *way,
				  const struct cb_symbol_functions *functions)
{
	CB_EACH (heap, &functions->heap)
		if (heap->rule.frees && !heap->rule.gives && !heap->symbol->indirect &&
		    !(functions->module.runtime && heap->rule.forwards &&
		      only_jumps_to_import(functions->binary, heap->symbol)))
			CB_TRY(add_once(
				probes, functions->binary, heap->symbol->address,
				(struct cb_probe){ CB_PROBE_FREE, way, .rule = heap->rule }));
	return NULL;
}

/* Completes the probe of a pool's function, or of munmap, which ends the blocks in a mapping. */
static struct cb_error *add_pool_rule(const struct cb_run *run,
				      struct cb_symbol_functions *functions,
				      const struct cb_symbol *symbol,
				      const struct cb_function *function, struct cb_probe *probe)
{
	const struct cb_name *name = function->name;
	if (!cb_watches_pool(&run->watches, 1) || name->family)
		return NULL;
	struct cb_pool_rule pool = cb_watches_pool_rule(&run->watches, function);
	if (!pool.pool && !strcmp(name->form[CB_FORM_SIMPLE], "munmap"))
		*probe = (struct cb_probe){ .path = probe->path, .rule.frees = 1, .length = 2 };
	probe->pool = pool.pool;
	/* A .part is entered from its function, or from where that was inlined. */
	if (!pool.pool || name->stage == CB_STAGE_PART)
		return NULL;
	if (cb_name_has_other_arguments(name))
		return refuse_pool(symbol->name, "was given other arguments by the optimiser");
	struct cb_argument block = { .place = pool.frees };
	if (pool.frees)
		CB_TRY(cb_symbol_argument(functions, symbol, &block));
	probe->rule = (struct cb_heap_rule){ pool.size ? CB_RETURNS_BLOCK : CB_NO_BLOCK,
					     block.place, .forwards = name->scoped };
	return NULL;
}

/* They triple the hits, so they are left out if the user asks for calls or bytes alone. */
static bool wants_lifetimes(const struct cb_run *run)
{
	const struct cb_settings *settings = run->settings;
	return (settings->value != CB_CALLS && settings->value != CB_BYTES) || run->command->keep ||
	       cb_watches_pool(&run->watches, 1) ||
	       cb_settings_report(settings, CB_REPORT_TIMELINE) ||
	       cb_settings_report(settings, CB_REPORT_PPROF) ||
	       cb_settings_report(settings, CB_REPORT_HTML);
}

struct cb_error *cb_probes_choose(struct cb_probes *probes, struct cb_run *run, const char *path,
				  const char *way)
{
	struct cb_binary *binary;
	CB_TRY(cb_binary_cache_open(&run->profile->files, way, &binary));
	/* musl's loader is its C library too. */
	if (cb_probes_cover(probes, binary))
		return NULL;
	CB_TRY(CB_PUSH(&probes->covered, binary));
	CB_SCOPED(cb_symbol_functions, functions);
	CB_TRY(cb_probes_open(probes, run, path, binary, &functions));
	const struct cb_symbol *last = NULL;
	unsigned last_rank = 0;
	size_t first = probes->places.count;
	CB_EACH (function, &binary->functions) {
		struct cb_function watched;
		struct cb_probe probe = { .path = way };
		CB_TRY(name_function(probes, &functions, function, &watched));
		if (watched.name)
			CB_TRY(add_pool_rule(run, &functions, function, &watched, &probe));
		if (probe.rule.frees && !probe.rule.gives) {
			probe.event = CB_PROBE_FREE;
			CB_TRY(add_once(probes, binary, function->address, probe));
			last = NULL;
		}
		if (probe.pool && !probe.rule.gives)
			continue;
		const struct cb_heap_function *heap =
			cb_heap_function_of(&functions.heap, function);
		bool changes_heap = heap && watched.name && wants_lifetimes(run) &&
				    (watched.name->allocator ||
				     (heap->rule.frees_many && !heap->rule.condition));
		if (!watched.name || !(changes_heap || cb_watches_match(&run->watches, &watched)) ||
		    !cb_binary_offset_of(binary, function->address, &probe.offset))
			continue;
		/* One function can have several names. */
		unsigned rank = cb_symbol_rank(&functions, &watched);
		bool repeats = last && last->address == function->address;
		if (repeats && (rank <= last_rank || last->indirect))
			continue;
		probes->places.count -= repeats;
		last = function;
		last_rank = rank;
		probe.symbol = strcmp(watched.name->raw, "malloc") ? function->name : "malloc";
		struct cb_size_rule size;
		CB_TRY(cb_symbol_size_rule(&functions, function, &watched, &size,
					   &probe.size_bytes));
		if (changes_heap)
			probe.rule = heap->rule;
		probe.rule.size = size.size;
		probe.rule.count = size.count;
		probe.event = size.count  ? CB_PROBE_ARRAY
			      : size.size ? CB_PROBE_SIZED
					  : CB_PROBE_CALL;
		if (function->indirect)
			CB_TRY(cb_profile_note(
				run->profile, CB_LOSS,
				"%s in %s is chosen when the program starts, so it cannot be "
				"probed; `callblame run` without --perf counts its calls",
				function->name, cb_basename(path)));
		else
			CB_TRY(CB_PUSH(&probes->places, probe));
	}
	for (size_t end = probes->places.count; first < end; first++)
		CB_TRY(add_results(probes, binary, first));
	return wants_lifetimes(run) ? add_frees(probes, way, &functions) : NULL;
}

/* The program would run, or the process be probed, only for the report to fail at the end. */
static struct cb_error *check_request(const struct cb_probes *probes,
				      const struct cb_settings *settings)
{
	enum cb_value value = settings->value;
	bool lifetimes = value == CB_PEAK || value == CB_LEAKED || value == CB_TEMPORARY;
	bool allocations = cb_probes_have(probes, CB_PROBE_ALLOCATION);
	bool sizes = allocations || cb_probes_have(probes, CB_PROBE_SIZED) ||
		     cb_probes_have(probes, CB_PROBE_ARRAY);
	if (!lifetimes && value != CB_VALUE_AUTO && value != CB_CALLS && value != CB_BYTES)
		return cb_error_new(
			"probes give calls, bytes, peak, leaked and temporary, but not %s",
			cb_values[value].name);
	for (size_t i = 0; i < settings->report_count; i++) {
		const char *report = cb_report_names[settings->reports[i]];
		if (cb_is_one_of(report, (const char *const[]){ "numa", "memory", NULL }))
			return cb_error_new("probes do not record what the %s report needs",
					    report);
	}
	if (!allocations && (lifetimes || cb_settings_report(settings, CB_REPORT_TIMELINE)))
		return cb_error_new("%s needs a watched allocator: add `allocations` to WATCH",
				    lifetimes ? cb_values[value].name : "the timeline");
	if (!sizes && (value == CB_BYTES || cb_settings_report(settings, CB_REPORT_SIZES)))
		return cb_error_new("no watched function has a size: name its argument, as in "
				    "WATCH=Arena::alloc@arg2");
	return NULL;
}

static struct cb_error *check_pools(const struct cb_probes *probes,
				    const struct cb_watches *watches)
{
	CB_EACH (watch, watches) {
		bool found = !watch->free_argument;
		CB_EACH (probe, &probes->places)
			found |= probe->pool && probe->rule.frees &&
				 !strcmp(cb_watches_pool(watches, probe->pool), watch->title);
		if (!found)
			return cb_error_new(
				"no function matches %s, so nothing frees the blocks of %s",
				cb_watch_text(watch), watch->title);
	}
	return NULL;
}

struct cb_error *cb_probes_settle(struct cb_probes *probes, const struct cb_run *run)
{
	snprintf(probes->group, sizeof(probes->group), CB_OWN_GROUP "%d", getpid());
	const struct cb_binary *program = probes->covered.items[0];
	if (!(probes->arch = program->arch))
		return cb_error_new("only x86-64 and arm64 programs can be probed");
	bool counts = false;
	CB_EACH (probe, &probes->places)
		counts |= probe->event < CB_PROBE_FREE;
	if (counts) {
		CB_TRY(check_pools(probes, &run->watches));
		return check_request(probes, run->settings);
	}
	if (program->stripped)
		return cb_error_new("%s is stripped, and no watched function was found to probe: "
				    "run a build that keeps its symbols",
				    run->program.path);
	return cb_error_new(
		"no function of %s or its libraries matches WATCH; it may have been inlined",
		run->program.path);
}
