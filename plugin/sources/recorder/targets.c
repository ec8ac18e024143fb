#include "sources/recorder/targets.h"

#include "binary/functions.h"
#include "binary/symbol_functions.h"
#include "binary/symbols.h"
#include "callblame/runtime.h"
#include "callblame/thread.h"
#include "sources/recorder/raw_execs.h"

/* The functions of libc and the loader that the recorder needs for itself. */
static const struct {
	const char *name;
	enum cb_service service;
} services[] = {
	{ "_dl_debug_state", CB_SERVICE_LOADER },
	{ "__libc_start_main", CB_SERVICE_START },
	{ "execve", CB_SERVICE_EXECVE },
	{ "execveat", CB_SERVICE_EXECVEAT },
	{ "fexecve", CB_SERVICE_FEXECVE },
	{ "syscall", CB_SERVICE_SYSCALL },
	{ "_Fork", CB_SERVICE_FORK },
	{ "fork", CB_SERVICE_FORK },
	{ "prctl", CB_SERVICE_PRCTL },
	{ "sigaltstack", CB_SERVICE_SIGALTSTACK },
	{ "makecontext", CB_SERVICE_MAKECONTEXT },
	{ "kill", CB_SERVICE_KILL },
	{ "exit", CB_SERVICE_EXIT },
	{ "_exit", CB_SERVICE_END },
	{ "wait4", CB_SERVICE_WAIT4 },
	{ "waitid", CB_SERVICE_WAITID },
	{ "clone", CB_SERVICE_CLONE },
	{ "mmap", CB_SERVICE_MMAP },
	{ "mremap", CB_SERVICE_MREMAP },
	{ "munmap", CB_SERVICE_MUNMAP },
	{ "brk", CB_SERVICE_BRK },
};

/* Symbols. Fewer are read in about the time that a thread takes to start. */
#define FEWEST_FOR_THREAD 4096

/* How a sanitizer exits once it has reported an error. */
#define SANITIZER_EXIT "_ZN11__sanitizer14internal__exitEi"

struct cb_error *cb_chooser_init(struct cb_chooser *chooser, const struct cb_watches *watches)
{
	chooser->watches = watches;
	if (!(chooser->matched = calloc(watches->count + 1, sizeof(*chooser->matched))))
		return &cb_no_memory;
	CB_EACH (watch, watches)
		if (watch->pattern)
			CB_TRY(cb_sieve_add_pattern(&chooser->sieve, watch->pattern));
	for (size_t i = 0; i < CB_COUNT(services); i++)
		CB_TRY(cb_sieve_add_text(&chooser->runtime_sieve, services[i].name));
	CB_TRY(cb_sieve_add_text(&chooser->sieve, CB_INSTRUMENTER));
	CB_TRY(cb_sieve_add_text(&chooser->sieve, SANITIZER_EXIT));
	return cb_watches_match_allocator(watches, &chooser->allocations);
}

void cb_chooser_deinit(struct cb_chooser *chooser)
{
	cb_sieve_deinit(&chooser->sieve);
	cb_sieve_deinit(&chooser->runtime_sieve);
	cb_names_deinit(&chooser->names);
	free(chooser->matched);
}

struct search {
	struct cb_targets *targets;
	struct cb_chooser *chooser;
	struct cb_binary *binary;
	struct cb_symbol_functions *functions;
	bool is_libc, is_loader;
	bool imports_instrumenter;
	uint64_t instrumenter; /* its own, or 0 */
	bool *passes;	       /* by symbol: the sieves' verdict */
};

/* The loader has copies of these functions, which are of no use to hook. */
static enum cb_service if_wanted(const struct search *search, enum cb_service service)
{
	if (service == CB_SERVICE_KILL && (!search->chooser->saves || search->is_loader))
		return CB_NO_SERVICE;
	if (service != CB_SERVICE_END && (service < CB_SERVICE_MMAP || service > CB_SERVICE_BRK))
		return service;
	if (search->is_loader)
		return CB_NO_SERVICE;
	if (search->chooser->allocations)
		return service;
	return service == CB_SERVICE_END ? CB_SERVICE_RAW_EXIT : CB_NO_SERVICE;
}

static enum cb_service service_of(const struct search *search, const struct cb_symbol *symbol)
{
	for (size_t i = 0; i < CB_COUNT(services) && (search->is_libc || search->is_loader); i++)
		if (!strcmp(symbol->name, services[i].name))
			return if_wanted(search, services[i].service);
	if (!strcmp(symbol->name, SANITIZER_EXIT))
		return CB_SERVICE_RAW_EXIT;
	/* An exported one in a library needs no hook: the recorder interposes it. */
	if (symbol->address == search->instrumenter &&
	    (search->binary->interpreter || symbol->binding == CB_BIND_LOCAL))
		return CB_SERVICE_INSTRUMENTED;
	return CB_NO_SERVICE;
}

static struct cb_heap_rule rule_of(const struct search *search, const struct cb_symbol *symbol,
				   const struct cb_name *name, bool watched)
{
	static const struct cb_heap_rule none;
	/* Their operator delete only calls free. */
	static const char *const standard[] = { "libstdc++.so", "libc++.so", "libc++abi.so", NULL };
	bool deletes = name->deallocator && name->forwards;
	if (deletes && watched && !cb_name_has_other_arguments(name))
		return name->deallocator->rule;
	const struct cb_heap_function *heap = cb_heap_function_of(&search->functions->heap, symbol);
	if (!heap ||
	    (deletes && cb_prefix_among(cb_basename(search->functions->module.path), standard)))
		return none;
	struct cb_heap_rule rule = heap->rule;
	/* If mallctl is watched by name, all its calls count. */
	if (watched && rule.frees_many)
		rule.condition = CB_EVERY_CALL;
	return rule;
}

static bool is_watched(struct cb_chooser *chooser, const struct cb_function *function)
{
	bool any = false;
	CB_EACH (watch, chooser->watches)
		if (cb_watch_matches(watch, function)) {
			chooser->matched[watch - chooser->watches->items] = true;
			any |= cb_watch_counts(watch);
		}
	return any;
}

static struct cb_error *add_pool_rule(const struct search *search, struct cb_target *target,
				      const struct cb_function *function)
{
	struct cb_pool_rule pool = cb_watches_pool_rule(search->chooser->watches, function);
	struct cb_hook *hook = &target->hook;
	if (!pool.pool || cb_target_is_needed(target))
		return NULL;
	/* A .part is entered from its function, or from where that was inlined. */
	if (function->name->stage == CB_STAGE_PART) {
		hook->counted = false;
		return NULL;
	}
	struct cb_argument block = { .place = pool.frees };
	if (pool.frees)
		CB_TRY(cb_symbol_argument(search->functions, target->symbol, &block));
	hook->heap = pool.pool;
	hook->rule.gives = pool.size ? CB_RETURNS_BLOCK : CB_NO_BLOCK;
	hook->rule.frees = block.place;
	target->is_unusable =
		cb_name_has_other_arguments(function->name) || !pool.frees != !block.place;
	return NULL;
}

static bool calls_instrumenter(const struct search *search, struct cb_range function)
{
	const struct cb_binary *binary = search->binary;
	struct cb_code code = cb_binary_code(binary, function);
	for (struct cb_instruction found; cb_code_next(&code, &found);) {
		uint64_t address = found.target;
		if (found.direct && search->instrumenter && address == search->instrumenter)
			return true;
		if (found.direct && cb_binary_in_plt(binary, address))
			cb_code_is_stub(cb_binary_code(binary, (struct cb_range){ address, 16 }),
					&address);
		const struct cb_got_slot *slot =
			found.relative_size ? cb_binary_got_slot(binary, address) : NULL;
		if (slot && slot->name && !strcmp(slot->name, CB_INSTRUMENTER))
			return true;
	}
	return false;
}

static struct cb_error *add_at(const struct search *search, struct cb_target target,
			       uint64_t address)
{
	const struct cb_symbol *symbol;
	if (!cb_binary_function_at(search->binary, address, &target.function, &symbol) ||
	    target.function.start != address)
		target.function = (struct cb_range){ address, 0 };
	target.instrumented = target.hook.counted && !cb_target_is_needed(&target) &&
			      (search->imports_instrumenter || search->instrumenter) &&
			      calls_instrumenter(search, target.function);
	return CB_PUSH(search->targets, target);
}

/* An IFUNC's code only chooses among functions, so all whose addresses it takes are hooked. */
static struct cb_error *add_choices(const struct search *search, struct cb_target target)
{
	size_t before = search->targets->count;
	struct cb_range resolver = { target.symbol->address, target.symbol->size }, choice;
	struct cb_code code = cb_binary_code(search->binary, resolver);
	const struct cb_symbol *symbol;
	/* These lead to the vDSO, and have only their last resort in this file. */
	static const char *const of_kernel[] = { "time", "gettimeofday", "__gettimeofday", NULL };
	bool elsewhere = search->is_libc && cb_is_one_of(target.symbol->name, of_kernel);
	for (struct cb_instruction found; !elsewhere && cb_code_next(&code, &found);) {
		const struct cb_got_slot *slot = cb_binary_got_slot(search->binary, found.target);
		uint64_t address = slot ? slot->target : found.target;
		if (found.relative_size && !cb_is_branch(&found) &&
		    cb_binary_function_at(search->binary, address, &choice, &symbol) &&
		    choice.start == address)
			CB_TRY(add_at(search, target, address));
	}
	target.function = (struct cb_range){ resolver.start, 0 };
	return search->targets->count > before ? NULL : CB_PUSH(search->targets, target);
}

static struct cb_error *consider(const struct search *search, const struct cb_symbol *symbol)
{
	struct cb_chooser *chooser = search->chooser;
	struct cb_function function;
	CB_TRY(cb_symbol_function(search->functions, &chooser->names, symbol, &function));
	const struct cb_name *name = function.name;
	/* A thunk ends in its function, and a cold part is entered from it. The loader's malloc
	 * leads to libc's. */
	if (name->stage == CB_STAGE_THUNK || name->stage == CB_STAGE_COLD ||
	    (name->allocator && (search->is_loader || name->stage == CB_STAGE_PART)))
		return NULL;
	struct cb_target target = { .symbol = symbol,
				    .name = name,
				    .rank = cb_symbol_rank(search->functions, &function) };
	struct cb_hook *hook = &target.hook;
	bool watched = is_watched(chooser, &function);
	hook->service = (uint8_t)service_of(search, symbol);
	hook->rule = rule_of(search, symbol, name, watched);
	const struct cb_heap_function *heap = cb_heap_function_of(&search->functions->heap, symbol);
	hook->has_own_pool = heap && heap->name->family == &cb_class_allocators;
	hook->counted = watched || hook->rule.gives || hook->rule.frees_many;
	hook->leaf = search->is_libc && !hook->rule.frees && !hook->rule.count &&
		     hook->rule.gives == CB_RETURNS_BLOCK;
	struct cb_size_rule rule;
	uint8_t bytes;
	CB_TRY(cb_symbol_size_rule(search->functions, symbol, &function, &rule, &bytes));
	hook->spare_bits = (uint8_t)(-8 * bytes & 63);
	hook->rule.size = rule.size;
	hook->rule.count = rule.count;
	CB_TRY(add_pool_rule(search, &target, &function));
	if (!hook->counted && !cb_target_is_needed(&target) && !target.is_unusable)
		return NULL;
	return symbol->indirect ? add_choices(search, target)
				: add_at(search, target, symbol->address);
}

/* Among the names of one function, a counted one comes first, and then the most public. */
static int compare_targets(const void *left, const void *right)
{
	const struct cb_target *a = left, *b = right;
	if (a->function.start != b->function.start)
		return CB_ORDER(a->function.start, b->function.start);
	if (a->hook.counted != b->hook.counted)
		return CB_ORDER(b->hook.counted, a->hook.counted);
	if (cb_target_is_needed(a) != cb_target_is_needed(b))
		return cb_target_is_needed(a) ? -1 : 1;
	if (a->rank != b->rank)
		return CB_ORDER(b->rank, a->rank);
	if (a->hook.rule.forwards != b->hook.rule.forwards)
		return a->hook.rule.forwards ? 1 : -1;
	return CB_ORDER(a->symbol, b->symbol);
}

static void merge_aliases(struct cb_targets *targets)
{
	CB_SORT(targets, compare_targets);
	struct cb_target *kept = NULL;
	CB_EACH (target, targets) {
		if (!kept || kept->function.start != target->function.start) {
			*(kept = kept ? kept + 1 : targets->items) = *target;
		} else if (!cb_target_is_needed(kept)) {
			/* A counted name came first, so this one allocates nothing. */
			kept->hook.service = target->hook.service;
			kept->hook.heap = target->hook.heap;
			kept->hook.rule.frees = target->hook.rule.frees;
			kept->hook.rule.forwards = target->hook.rule.forwards;
		}
	}
	targets->count = kept ? (size_t)(kept + 1 - targets->items) : 0;
}

static void sift(void *context)
{
	struct search *search = context;
	const struct cb_chooser *chooser = search->chooser;
	bool *passes = search->passes, has_services = search->is_libc || search->is_loader;
	CB_EACH_NAMED (symbol, search->binary) {
		*passes = cb_sieve_passes(&chooser->sieve, symbol->name) ||
			  (has_services && cb_sieve_passes(&chooser->runtime_sieve, symbol->name));
		if (*passes++ && !search->is_libc && !strcmp(symbol->name, CB_INSTRUMENTER))
			search->instrumenter = symbol->address;
	}
}

/* Each of the two reads every name, and the program waits, so its core is free. */
static struct cb_error *read_names(struct search *search)
{
	struct cb_chooser *chooser = search->chooser;
	struct cb_side_thread thread = { 0 };
	if (search->binary->functions.count < FEWEST_FOR_THREAD ||
	    !cb_side_thread_start(&thread, sift, search))
		sift(search);
	struct cb_error *err =
		chooser->allocations
			? cb_symbol_functions_find_heap(search->functions, &chooser->names)
			: NULL;
	cb_side_thread_join(&thread);
	return err;
}

struct cb_error *cb_targets_choose(struct cb_targets *targets, struct cb_chooser *chooser,
				   const char *path, struct cb_binary *binary)
{
	CB_SCOPED(cb_call_search, execs);
	if (!cb_module_is_runtime(path))
		CB_TRY(cb_call_search_start(&execs, binary, CB_SYSTEM_EXEC));
	CB_SCOPED(cb_symbol_functions, functions);
	CB_TRY(cb_symbol_functions_init(&functions, path, binary, chooser->watches));
	CB_AUTO_FREE bool *passes = malloc(binary->functions.count + 1);
	if (!passes)
		return &cb_no_memory;
	struct search search = { targets,
				 chooser,
				 binary,
				 &functions,
				 .is_libc = functions.module.libc,
				 .is_loader = functions.module.loader,
				 .passes = passes };
	CB_TRY(read_names(&search));
	CB_TRY(cb_binary_load_unwind(binary));
	search.imports_instrumenter = cb_binary_imports(binary, CB_INSTRUMENTER);
	CB_EACH (symbol, &binary->functions) {
		if (!passes[symbol - binary->functions.items] &&
		    !cb_heap_function_of(&functions.heap, symbol))
			continue;
		if (symbol->indirect || search.imports_instrumenter || search.instrumenter)
			CB_TRY(cb_binary_load_got(binary));
		CB_TRY(consider(&search, symbol));
	}
	if (search.instrumenter && !binary->interpreter)
		targets->instrumenter = search.instrumenter;
	if (execs.binary)
		CB_TRY(cb_raw_execs_choose(targets, &chooser->names, &execs));
	merge_aliases(targets);
	CB_EACH (target, targets) {
		target->hook.is_runtime = functions.module.runtime;
		if (chooser->samples && !target->hook.service &&
		    cb_rule_uses_heap(&target->hook.rule))
			target->hook.service = CB_SERVICE_SAMPLE;
	}
	return NULL;
}

static int compare_address(const void *address, const void *target)
{
	return CB_ORDER(*(const uint64_t *)address,
			((const struct cb_target *)target)->function.start);
}

const struct cb_target *cb_targets_find(const struct cb_targets *targets, uint64_t address)
{
	return targets->count ? bsearch(&address, targets->items, targets->count,
					sizeof(*targets->items), compare_address)
			      : NULL;
}
