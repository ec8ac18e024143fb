#include "binary/heap_functions.h"

#include "binary/code_walk.h"
#include "binary/functions.h"
#include "binary/inlined_allocators.h"
#include "binary/inlined_class_new.h"
#include "binary/provenance.h"
#include "binary/symbols.h"

/* An unoptimised Rust allocator is this many calls from malloc. */
#define DEEPEST 6
#define RUSTS "the #[global_allocator]"

struct survey {
	struct cb_heap_functions *functions;
	struct cb_heap_functions candidates; /* which need evidence */
	struct cb_names *names;
	const struct cb_module *module;
	struct cb_binary *binary;
};

static void survey_deinit(struct survey *survey)
{
	cb_heap_functions_deinit(&survey->candidates);
}

static const struct cb_allocator *entry_of(const struct cb_name *name)
{
	return name->allocator ? name->allocator : name->deallocator;
}

/* The optimiser may have dropped or split the arguments of a clone. */
static struct cb_heap_rule rule_of(const struct cb_name *name)
{
	struct cb_heap_rule rule = entry_of(name)->rule;
	if (!cb_name_has_other_arguments(name))
		return rule;
	bool returns =
		rule.gives == CB_RETURNS_BLOCK && !rule.frees && name->stage != CB_STAGE_PART;
	return (struct cb_heap_rule){ returns ? CB_RETURNS_BLOCK : CB_NO_BLOCK, .forwards = returns,
				      .frees_many = rule.frees_many && !rule.condition };
}

/* A class forbids an operator with one that only aborts. */
static bool may_return(const struct cb_binary *binary, const struct cb_symbol *symbol)
{
	struct cb_code code =
		cb_binary_code(binary, (struct cb_range){ symbol->address, symbol->size });
	for (struct cb_instruction next; cb_code_next(&code, &next);)
		if (next.kind == CB_INSN_RETURN || cb_is_jump(&next))
			return true;
	return false;
}

static struct cb_error *sort_symbol(struct survey *survey, const struct cb_symbol *symbol)
{
	const struct cb_name *name;
	CB_TRY(cb_names_get(survey->names, symbol->name, strlen(symbol->name), &name));
	struct cb_heap_functions *list = name->family ? survey->functions : &survey->candidates;
	const struct cb_allocator_family *family;
	if (!name->family && cb_allocator_find(name->form[CB_FORM_SIMPLE], true, &family))
		CB_TRY(cb_names_allocator(survey->names, name, &name));
	else if (!survey->module->runtime &&
		 cb_only_named_as_allocator(survey->binary, symbol->address, name))
		return NULL;
	/* A program's own cfree is no free. */
	if (!entry_of(name) || name->stage == CB_STAGE_COLD ||
	    (name->deallocator && name->renamed && !survey->module->runtime))
		return NULL;
	if (name->family == &cb_class_allocators && !may_return(survey->binary, symbol))
		return NULL;
	return CB_PUSH(list, (struct cb_heap_function){ symbol, name, rule_of(name) });
}

/* The function whose simple name is the first `length` bytes of `start`, and then `end`. */
static const struct cb_heap_function *find(const struct cb_heap_functions *list, const char *start,
					   size_t length, const char *end)
{
	CB_EACH (function, list) {
		const char *name = function->name->form[CB_FORM_SIMPLE];
		if (!strncmp(name, start, length) && !strcmp(name + length, end))
			return function;
	}
	return NULL;
}

/* The candidate that has the same prefix or scope as `function`, and this name after it. */
static const struct cb_heap_function *
sibling(const struct survey *survey, const struct cb_heap_function *function, const char *end)
{
	const struct cb_name *name = function->name;
	const char *simple = name->form[CB_FORM_SIMPLE];
	size_t own = strlen(entry_of(name)->name);
	return find(&survey->candidates, simple, strlen(simple) - own, end);
}

static struct cb_error *reach_from(const struct survey *survey, const struct cb_symbol *symbol,
				   struct cb_reach *reach)
{
	CB_TRY(cb_binary_load_got(survey->binary));
	CB_TRY(cb_binary_load_unwind(survey->binary));
	return cb_reach_from(reach, survey->binary, survey->names, symbol->address, DEEPEST);
}

static bool comes_with_malloc(const struct survey *survey, const struct cb_heap_function *function)
{
	const struct cb_heap_function *first = find(survey->functions, "", 0, "malloc");
	return first && !survey->module->libc && !survey->module->loader &&
	       function->symbol->binding != CB_BIND_LOCAL &&
	       !cb_range_holds(survey->binary->libc, first->symbol->address) &&
	       !cb_range_holds(survey->binary->libc, function->symbol->address);
}

static struct cb_error *calls_no_allocator(const struct survey *survey,
					   const struct cb_symbol *symbol, bool *ret)
{
	CB_SCOPED(cb_reach, reach);
	CB_TRY(reach_from(survey, symbol, &reach));
	*ret = !reach.gives && !reach.open && survey->binary->arch;
	return NULL;
}

/* A class's operator new that calls an allocator is a wrapper, or a pool of counted blocks. Each
 * overload is judged alone. An operator delete belongs to a pool if any of them does. */
static struct cb_error *has_own_pool(const struct survey *survey, struct cb_heap_function *function,
				     bool *ret)
{
	bool array = cb_ends_with(function->name->form[CB_FORM_SIMPLE], "[]");
	const struct cb_heap_function *first =
		sibling(survey, function, array ? "::operator new[]" : "::operator new");
	*ret = false;
	CB_EACH (taker, &survey->candidates)
		if (first && !*ret &&
		    (function->name->allocator ? taker->symbol == function->symbol
					       : taker->name->form[CB_FORM_SIMPLE] ==
							 first->name->form[CB_FORM_SIMPLE]))
			CB_TRY(calls_no_allocator(survey, taker->symbol, ret));
	/* An arena's blocks have no lifetimes. */
	if (!sibling(survey, function, array ? "::operator delete[]" : "::operator delete"))
		function->rule = (struct cb_heap_rule){ .size = function->rule.size };
	return NULL;
}

static struct cb_error *admit(const struct survey *survey, struct cb_heap_function function)
{
	CB_TRY(CB_PUSH(&survey->binary->heap.proven, function.symbol->address));
	return CB_PUSH(survey->functions, function);
}

static struct cb_error *weigh(const struct survey *survey, struct cb_heap_function function)
{
	const struct cb_allocator_family *family = function.name->family;
	bool proven = false;
	if (family == &cb_supplied_allocators)
		proven = comes_with_malloc(survey, &function);
	else if (family == &cb_jemalloc)
		proven = sibling(survey, &function, "sdallocx") &&
			 sibling(survey, &function, "mallocx") &&
			 cb_binary_has_family(survey->binary, function.symbol, family);
	else if (family == &cb_class_allocators && !survey->module->runtime)
		CB_TRY(has_own_pool(survey, &function, &proven));
	return proven ? admit(survey, function) : NULL;
}

/* Without debug information, a class's operator new that was inlined everywhere may have left its
 * operator delete. Code that updates the same variables, and calls no allocator, holds a copy. */
static struct cb_error *find_new_by_delete(const struct survey *survey)
{
	struct cb_heap_functions *functions = survey->functions;
	CB_SCOPED(cb_heap_functions, deletes);
	CB_EACH (function, &survey->candidates)
		if (function->name->family == &cb_class_allocators && function->rule.frees &&
		    !sibling(survey, function, "::operator new") &&
		    !sibling(survey, function, "::operator new[]"))
			CB_TRY(CB_PUSH(&deletes, *function));
	if (cb_inlining_is_sure(functions) || !deletes.count || survey->binary->has_dwarf)
		return NULL;
	CB_TRY(cb_find_inlined_copy(&deletes, survey->names, survey->binary, CB_NO_FORWARDERS));
	if (!deletes.holder)
		return NULL;
	CB_SCOPED(cb_reach, reach);
	CB_TRY(reach_from(survey, deletes.holder, &reach));
	if (!reach.gives)
		cb_set_inlined(functions, "a class's operator new", deletes.holder, 0);
	return NULL;
}

/* Rust's default allocator needs calloc and posix_memalign. The standard library calls malloc and
 * realloc for itself, whichever allocator the program has. */
static bool imports_rusts_allocator(const struct cb_binary *binary)
{
	const struct cb_allocator_family *family;
	CB_EACH (import, &binary->imports) {
		const struct cb_allocator *entry = cb_allocator_find(*import, false, &family);
		if (entry && entry->rule.gives && strcmp(*import, "malloc") &&
		    strcmp(*import, "realloc"))
			return true;
	}
	return false;
}

/* What a file's symbols show of its Rust code. */
struct rust {
	const struct cb_symbol *alloc;
	bool grows;	      /* it has the code that grows a Vec, and so allocates */
	bool is_default;      /* __rust_alloc only leads to the system's allocator */
	bool passes_on;	      /* to an allocator that is counted anyway */
	bool keeps_arguments; /* link-time optimisation has not been at them */
};

static struct cb_error *examine_rust(const struct survey *survey, struct rust *rust)
{
	static const char *const growers[] = { "11finish_grow", "21do_reserve_and_handle",
					       "8grow_one", NULL };
	CB_EACH (function, &survey->candidates)
		if (cb_ends_with(function->name->form[CB_FORM_SIMPLE], "__rust_alloc"))
			rust->alloc = function->symbol;
	bool caches = false;
	CB_EACH_NAMED (symbol, survey->binary) {
		const char *name = symbol->name;
		/* The lengths in these show that they are mangled by Rust or as it does. */
		if (name[0] != '_' || !(name[1] == 'R' || cb_starts_with(name, "_ZN4core") ||
					cb_starts_with(name, "_ZN5alloc") || name[1] == '_'))
			continue;
		rust->keeps_arguments |=
			cb_ends_with(name, "__rust_no_alloc_shim_is_unstable_v2") ||
			(strstr(name, "4core9panicking") && symbol->binding != CB_BIND_LOCAL);
		/* The standard library has vectors of its own that use System. */
		bool grows = !rust->alloc && !strstr(name, "6System") &&
			     strstr(name, "5alloc7raw_vec") && cb_contains_any(name, growers);
		rust->grows |= grows;
		if (rust->passes_on || (symbol != rust->alloc && !grows))
			continue;
		CB_SCOPED(cb_reach, reach);
		CB_TRY(reach_from(survey, symbol, &reach));
		rust->passes_on = reach.gives;
		/* A vector stores its result on every path. */
		unsigned bypass, caching = CB_BYPASS_STORES | (grows ? CB_BYPASS_USES_VARIABLE : 0);
		CB_TRY(cb_bypass_from(survey->binary, survey->names, symbol->address,
				      CB_BYPASS_DEPTH, &bypass));
		caches |= (bypass & caching) == caching;
	}
	rust->passes_on &= !caches;
	CB_EACH (import, &survey->binary->imports)
		rust->is_default |= cb_ends_with(*import, "__rdl_alloc") ||
				    cb_ends_with(*import, "__rust_alloc");
	if (!rust->alloc) {
		/* Under legacy mangling, a name does not show those that use System. */
		rust->passes_on &=
			survey->functions->count || imports_rusts_allocator(survey->binary);
		return NULL;
	}
	CB_SCOPED(cb_uses, uses);
	CB_TRY(cb_uses_of(&uses, survey->binary,
			  (struct cb_range){ rust->alloc->address, rust->alloc->size }));
	CB_EACH (use, &uses)
		rust->is_default |= use->symbol && cb_ends_with(use->symbol, "__rdl_alloc");
	return NULL;
}

/* Rust's functions are counted only if every call goes through them, with the arguments that the
 * table knows. Failing that, the allocator beneath them will do. */
static struct cb_error *weigh_rust(const struct survey *survey)
{
	struct rust rust = { 0 };
	CB_TRY(examine_rust(survey, &rust));
	if (rust.is_default || !(rust.alloc || rust.grows))
		return NULL;
	CB_SCOPED(cb_heap_functions, shims);
	CB_EACH (function, &survey->candidates)
		if (function->name->family == &cb_rust_allocators)
			CB_TRY(CB_PUSH(&shims, *function));
	bool whole = rust.alloc && rust.keeps_arguments;
	if (whole)
		CB_TRY(cb_find_inlined_copy(&shims, survey->names, survey->binary,
					    CB_EVEN_FORWARDERS));
	if (whole && !shims.inlined) {
		CB_EACH (function, &shims)
			CB_TRY(admit(survey, *function));
	} else if (!rust.passes_on) {
		cb_set_inlined(survey->functions, RUSTS, shims.holder, 0);
		survey->binary->heap.is_rust = true;
	}
	return NULL;
}

static bool has_text(const struct cb_binary *binary, const char *text)
{
	size_t size;
	const uint8_t *constants = cb_binary_bytes(binary, binary->rodata.start, &size);
	if (constants && binary->rodata.size)
		return memmem(constants, MIN(size, binary->rodata.size), text, strlen(text));
	return memmem(binary->image, binary->size, text, strlen(text));
}

static bool exports_family(const struct survey *survey, const struct cb_allocator_family *family)
{
	CB_EACH (function, survey->functions)
		if (function->name->family == family)
			return true;
	return false;
}

/* Exporting malloc is not enough, as the file may call the rest of the interface itself. But it
 * must import what an allocator, or Rust, always does. */
static void suspect_stripped(const struct survey *survey)
{
	struct cb_binary *binary = survey->binary;
	if (!binary->stripped)
		return;
	binary->heap.stripped_rust = cb_binary_imports(binary, "sigaltstack") &&
				     cb_binary_imports(binary, "pthread_getattr_np") &&
				     !imports_rusts_allocator(binary) &&
				     !find(survey->functions, "", 0, "malloc");
	bool advises = cb_binary_imports(binary, "madvise");
	for (unsigned i = 0; advises && cb_allocator_families[i]; i++)
		if (cb_allocator_families[i]->text &&
		    !exports_family(survey, cb_allocator_families[i]))
			binary->heap.stripped_families |= UINT32_C(1) << i;
}

const char *cb_stripped_allocator(const struct cb_binary *binary, uint64_t largest_mapping)
{
	for (unsigned i = 0; largest_mapping && cb_allocator_families[i]; i++) {
		const struct cb_allocator_family *family = cb_allocator_families[i];
		if (binary->heap.stripped_families >> i & 1 &&
		    largest_mapping >= family->first_mapping && has_text(binary, family->text))
			return family->title;
	}
	return binary->heap.stripped_rust && has_text(binary, "library/std/src/") ? RUSTS : NULL;
}

static struct cb_error *find_mappers(const struct survey *survey)
{
	struct cb_binary *binary = survey->binary;
	binary->heap.mappers.count = 0;
	for (const struct cb_allocator_family *const *family = cb_allocator_families; *family;
	     family++) {
		if (!(*family)->mappers || !exports_family(survey, *family))
			continue;
		CB_EACH_NAMED (symbol, binary)
			if (cb_contains_any(symbol->name, (*family)->mappers))
				CB_TRY(CB_PUSH(&binary->heap.mappers,
					       (struct cb_range){ symbol->address, symbol->size }));
	}
	return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct cb_heap_function *a = left, *b = right;
	return CB_ORDER(a->symbol, b->symbol);
}

struct cb_error *cb_heap_functions_find(struct cb_heap_functions *functions, struct cb_names *names,
					const struct cb_module *module, struct cb_binary *binary)
{
	CB_SCOPED(survey, survey);
	survey = (struct survey){ functions, .names = names, module, binary };
	CB_EACH_NAMED (symbol, binary)
		if (cb_symbol_may_use_heap(symbol->name))
			CB_TRY(sort_symbol(&survey, symbol));
	CB_EACH (function, &survey.candidates)
		CB_TRY(weigh(&survey, *function));
	if (!module->runtime && !module->libc && binary->arch) {
		suspect_stripped(&survey);
		CB_TRY(find_mappers(&survey));
		CB_TRY(cb_find_inlined_copy(functions, names, binary, CB_NO_FORWARDERS));
		CB_TRY(cb_find_inlined_class_new(functions, names, binary));
		CB_TRY(find_new_by_delete(&survey));
		CB_TRY(weigh_rust(&survey));
	}
	CB_SORT(functions, compare_symbols);
	if (functions->doubted_free && !binary->heap.doubted_free &&
	    !(binary->heap.doubted_free = strdup(functions->doubted_free->form[CB_FORM_SIMPLE])))
		return &cb_no_memory;
	if (!functions->inlined || binary->heap.inlined)
		return NULL;
	binary->heap.inlined_mapping = functions->first_mapping;
	if (functions->holder) {
		const struct cb_name *holder;
		CB_TRY(cb_names_get(names, functions->holder->name, strlen(functions->holder->name),
				    &holder));
		if (!(binary->heap.holder = strdup(holder->form[CB_FORM_SIMPLE])))
			return &cb_no_memory;
	}
	return (binary->heap.inlined = strdup(functions->inlined)) ? NULL : &cb_no_memory;
}

const struct cb_heap_function *cb_heap_function_of(const struct cb_heap_functions *functions,
						   const struct cb_symbol *symbol)
{
	const struct cb_heap_function key = { .symbol = symbol };
	return functions->count ? bsearch(&key, functions->items, functions->count, sizeof(key),
					  compare_symbols)
				: NULL;
}

void cb_heap_functions_deinit(struct cb_heap_functions *functions)
{
	free(functions->items);
}
