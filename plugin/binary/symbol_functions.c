#include "binary/symbol_functions.h"

#include "binary/provenance.h"
#include "binary/symbols.h"

static struct cb_error *open_dwarf(struct cb_symbol_functions *functions)
{
	return functions->module.runtime
		       ? NULL
		       : cb_binary_load_dwarf(functions->binary, &functions->dwarf);
}

struct cb_error *cb_symbol_functions_init(struct cb_symbol_functions *functions, const char *path,
					  struct cb_binary *binary,
					  const struct cb_watches *watches)
{
	*functions = (struct cb_symbol_functions){ binary, cb_module_at(path), .watches = watches };
	CB_TRY(cb_binary_load_symbols(binary));
	CB_EACH (watch, watches)
		if (watch->pattern && cb_pattern_needs_file(watch->pattern))
			return open_dwarf(functions);
	return NULL;
}

struct cb_error *cb_symbol_functions_find_heap(struct cb_symbol_functions *functions,
					       struct cb_names *names)
{
	return cb_heap_functions_find(&functions->heap, names, &functions->module,
				      functions->binary);
}

static bool is_named_by_watch(const struct cb_watches *watches, const struct cb_function *function)
{
	CB_EACH (watch, watches)
		if (watch->pattern && cb_pattern_name(watch->pattern) &&
		    cb_watch_matches(watch, function))
			return true;
	return false;
}

struct cb_error *cb_symbol_function(struct cb_symbol_functions *functions, struct cb_names *names,
				    const struct cb_symbol *symbol, struct cb_function *ret)
{
	/* The linker's start-up code has no size, and is not what lib: asks for. */
	*ret = (struct cb_function){ .module = symbol->size ? &functions->module : NULL };
	CB_TRY(cb_names_get(names, symbol->name, strlen(symbol->name), &ret->name));
	const struct cb_heap_function *heap = cb_heap_function_of(&functions->heap, symbol);
	if (heap)
		ret->name = heap->name;
	else if (!functions->module.runtime &&
		 cb_only_named_as_allocator(functions->binary, symbol->address, ret->name))
		CB_TRY(cb_names_own(names, ret->name, &ret->name));
	/* libc's strdup calls malloc, so the tables are the same with any allocator. */
	if (heap && heap->name->family == &cb_supplied_allocators && heap->rule.character &&
	    !is_named_by_watch(functions->watches, ret))
		CB_TRY(cb_names_get(names, "malloc", strlen("malloc"), &ret->name));
	struct cb_dwarf *dwarf = functions->dwarf;
	if (!dwarf || !dwarf->units.count)
		return NULL;
	CB_TRY(cb_dwarf_definition(dwarf, symbol->address));
	ret->file = dwarf->frames.count ? dwarf->frames.items[0].file : NULL;
	return NULL;
}

unsigned cb_symbol_rank(const struct cb_symbol_functions *functions,
			const struct cb_function *function)
{
	const struct cb_allocator_family *family = function->name->family;
	return 2 * (family && is_named_by_watch(functions->watches, function)) +
	       (family == &cb_standard_allocators);
}

struct cb_error *cb_symbol_size_rule(struct cb_symbol_functions *functions,
				     const struct cb_symbol *symbol,
				     const struct cb_function *function, struct cb_size_rule *ret,
				     uint8_t *bytes)
{
	*ret = cb_watches_size_rule(functions->watches, function);
	*bytes = 0;
	const struct cb_heap_function *heap = cb_heap_function_of(&functions->heap, symbol);
	if (cb_name_has_other_arguments(function->name) || (heap && heap->rule.character))
		*ret = (struct cb_size_rule){ 0 };
	if (!ret->size || function->name->allocator)
		return NULL;
	struct cb_argument argument = { .place = ret->size };
	CB_TRY(cb_symbol_argument(functions, symbol, &argument));
	ret->size = argument.place;
	*bytes = argument.bytes;
	return NULL;
}

struct cb_error *cb_symbol_argument(struct cb_symbol_functions *functions,
				    const struct cb_symbol *symbol, struct cb_argument *ret)
{
	CB_TRY(open_dwarf(functions));
	return functions->dwarf
		       ? cb_argument_find(functions->dwarf, functions->binary, symbol->address, ret)
		       : NULL;
}

void cb_symbol_functions_deinit(struct cb_symbol_functions *functions)
{
	cb_heap_functions_deinit(&functions->heap);
}
