#include "binary/inlined_allocators.h"

#include "binary/code_walk.h"
#include "binary/debug_info.h"
#include "binary/functions.h"
#include "binary/leaf_copies.h"
#include "binary/symbols.h"

#define DEEPEST 6
#define FILTER_SIZE 4096
/* The search for references does not see a jump that is shorter than this. */
#define SHORT_JUMP 130

/* Code that has all of these uses may hold a copy of the function. */
struct fingerprint {
	const struct cb_symbol *symbol;
	const struct cb_name *name;
	struct cb_uses uses;
	bool certain; /* it is a piece of an allocator, which only a copy of the rest would call */
	bool caches;  /* it has blocks of its own, in front of another allocator */
	/* At -O0 it is inlined everywhere or nowhere, so a suspect counts only if nothing calls it.
	 */
	bool unoptimised;
	const struct cb_symbol *suspect;
};

struct allocator_search {
	struct cb_heap_functions *functions;
	struct cb_names *names;
	struct cb_binary *binary;
	const struct cb_allocator_family *family; /* the allocator that the file holds, or NULL */
	struct cb_map own; /* the addresses of the allocators and their helpers */
	CB_ARRAY(struct fingerprint) prints;
	struct cb_map called; /* the addresses of the allocators that other code refers to */
};

static void allocator_search_deinit(struct allocator_search *search)
{
	cb_map_deinit(&search->own);
	cb_map_deinit(&search->called);
	CB_EACH (print, &search->prints)
		cb_uses_deinit(&print->uses);
	free(search->prints.items);
}

static struct cb_error *name_of(const struct allocator_search *search, const char *raw,
				const struct cb_name **ret)
{
	return cb_names_get(search->names, raw, strlen(raw), ret);
}

static void report(const struct allocator_search *search, const struct cb_name *name,
		   const struct cb_symbol *holder)
{
	bool of_family = search->family && name->family != &cb_class_allocators &&
			 name->family != &cb_rust_allocators;
	cb_set_inlined(search->functions, name->form[CB_FORM_SIMPLE], holder,
		       of_family ? search->family->first_mapping : 0);
}

static struct cb_error *add_certain(struct allocator_search *search, const struct cb_symbol *symbol,
				    const struct cb_name *name)
{
	CB_TRY(CB_PUSH(&search->prints, (struct fingerprint){ symbol, name, .certain = true }));
	return CB_PUSH(&search->prints.items[search->prints.count - 1].uses,
		       (struct cb_use){ symbol->address, .is_function = true });
}

/* Whether other code than an allocator's has reason to call a function. */
static struct cb_error *is_common(const struct allocator_search *search,
				  const struct fingerprint *print, const struct cb_use *use,
				  bool *ret)
{
	const struct cb_name *callee = NULL;
	if (use->symbol)
		CB_TRY(name_of(search, use->symbol, &callee));
	bool in_rust = print->name->family == &cb_rust_allocators;
	/* Code that only reports on a cache does not call what is behind it. */
	if (print->caches && callee && callee->allocator)
		*ret = false;
	else if (!use->address)
		*ret = !in_rust || !callee || callee->libc || callee->runtime;
	else
		*ret = cb_range_holds(search->binary->libc, use->address) ||
		       (callee && callee->runtime && !callee->family &&
			!strstr(callee->raw, "GlobalAlloc"));
	return NULL;
}

/* A copy with a constant size lacks some paths, but still updates the allocator's variables. Code
 * that sets them up only writes them, and code that reports them only reads them. A function that
 * updates none is known by all that it uses, if that includes a helper. Less will do for Rust's,
 * which the compiler inlines whenever it can. */
static struct cb_error *take_print(const struct allocator_search *search, struct fingerprint *print)
{
	struct cb_uses *uses = &print->uses;
	CB_TRY(cb_uses_of(uses, search->binary,
			  (struct cb_range){ print->symbol->address, print->symbol->size }));
	bool updates = false, telling = print->name->family == &cb_rust_allocators;
	CB_EACH (use, uses)
		updates |= use->read && use->written;
	size_t kept = 0;
	CB_EACH (use, uses) {
		bool common;
		CB_TRY(is_common(search, print, use, &common));
		if (updates ? use->read && use->written : !common) {
			telling |= updates || (print->caches ? !!use->address : use->is_function);
			uses->items[kept++] = *use;
		}
	}
	uses->count = telling ? kept : 0;
	return NULL;
}

static struct cb_error *add_function(struct allocator_search *search,
				     const struct cb_heap_function *function,
				     enum cb_forwarders forwarders)
{
	const struct cb_symbol *symbol = function->symbol;
	const struct cb_name *name = function->name;
	CB_SCOPED(cb_reach, near);
	CB_SCOPED(cb_reach, far);
	CB_TRY(cb_reach_from(&near, search->binary, search->names, symbol->address, 1));
	CB_TRY(cb_reach_from(&far, search->binary, search->names, symbol->address, DEEPEST));
	for (uint32_t helper = 0, id; helper < far.functions.count; helper++)
		CB_TRY(cb_map_add(&search->own, cb_map_key(&far.functions, helper),
				  sizeof(uint64_t), &id));
	/* A real allocator's slow paths may call its other functions for their own needs. */
	const struct cb_reach *reach = function->rule.forwards ? &far : &near;
	bool forwards =
		forwarders == CB_NO_FORWARDERS && (name->allocator ? reach->gives : reach->frees);
	unsigned bypass = 0;
	if (forwards && !function->rule.frees && !search->family)
		CB_TRY(cb_bypass_from(search->binary, search->names, symbol->address,
				      CB_BYPASS_DEPTH, &bypass));
	bool caches = bypass & CB_BYPASS_STORES;
	if (function->rule.frees_many || (forwards && !caches))
		return NULL;
	if (cb_name_has_other_arguments(name))
		return function->rule.gives ? NULL : add_certain(search, symbol, name);
	if (search->family && search->family->slow_paths && name->family != &cb_class_allocators)
		return NULL;
	CB_TRY(CB_PUSH(&search->prints, (struct fingerprint){ symbol, name, .caches = caches,
							      .unoptimised = cb_is_unoptimised_leaf(
								      search->binary, symbol) }));
	return take_print(search, &search->prints.items[search->prints.count - 1]);
}

/* Link-time optimisation may leave only the slow paths of an allocator. */
static struct cb_error *add_slow_paths(struct allocator_search *search)
{
	CB_EACH_NAMED (symbol, search->binary) {
		if (symbol->name[0] == '_' && symbol->name[1] == 'Z' && symbol->name[2] == 'N')
			continue;
		for (const struct cb_allocator_family *const *family = cb_allocator_families;
		     *family; family++) {
			if (!(*family)->slow_paths ||
			    !cb_contains_any(symbol->name, (*family)->slow_paths))
				continue;
			const struct cb_name *name;
			search->family = *family;
			CB_TRY(name_of(search, strstr(symbol->name, "malloc") ? "malloc" : "free",
				       &name));
			CB_TRY(add_certain(search, symbol, name));
		}
	}
	return NULL;
}

static bool is_own(const struct allocator_search *search, uint64_t address)
{
	const struct cb_symbol *symbol = cb_binary_symbol_at(search->binary, address);
	uint32_t id;
	return !symbol ||
	       cb_map_find(&search->own, &symbol->address, sizeof(symbol->address), &id) ||
	       cb_range_holds(search->binary->libc, address) ||
	       (search->family && cb_contains_any(symbol->name, search->family->internals));
}

static bool has_print(const struct cb_uses *uses, const struct fingerprint *print)
{
	size_t found = 0;
	CB_EACH (wanted, &print->uses)
		CB_EACH (use, uses)
			found += use->address == wanted->address &&
				 (use->address || use->symbol == wanted->symbol) &&
				 use->read >= wanted->read && use->written >= wanted->written;
	return found && found >= print->uses.count;
}

/* Asks the unit that holds `address` for a copy outside the allocator. *known is false if there is
 * no such unit. */
static struct cb_error *ask_dwarf(const struct allocator_search *search,
				  const struct fingerprint *print, uint64_t address, bool *known)
{
	struct cb_dwarf *dwarf;
	CB_TRY(cb_binary_load_dwarf(search->binary, &dwarf));
	/* The symbol may be an alias, and then a copy has another name. But a trivial free may have
	 * been folded with any function. */
	const char *raw = NULL;
	const struct cb_name *defined = print->name;
	if (print->name->family != &cb_rust_allocators &&
	    (print->name->allocator || print->uses.count))
		CB_TRY(cb_dwarf_defined_name(dwarf, print->symbol->address, &raw));
	if (raw)
		CB_TRY(name_of(search, raw, &defined));
	CB_TRY(cb_dwarf_definition(dwarf, address));
	*known = dwarf->frames.count;
	const char *simple = defined->form[CB_FORM_SIMPLE], *colon = strrchr(simple, ':');
	CB_SCOPED(cb_inlined_calls, calls);
	CB_TRY(cb_dwarf_inlined_calls(dwarf, (const char *[]){ colon ? colon + 1 : simple, NULL },
				      address, &calls));
	CB_EACH (call, &calls) {
		const struct cb_name *name;
		CB_TRY(name_of(search, call->name, &name));
		bool same = print->name->family == &cb_rust_allocators ||
			    name->form[CB_FORM_SIMPLE] == simple;
		if (same && !name->placement && !is_own(search, call->code.start))
			report(search, print->name,
			       cb_binary_symbol_at(search->binary, call->code.start));
	}
	return NULL;
}

static struct cb_error *examine(const struct allocator_search *search,
				const struct cb_symbol *suspect)
{
	CB_SCOPED(cb_uses, uses);
	CB_TRY(cb_uses_of(&uses, search->binary,
			  (struct cb_range){ suspect->address, suspect->size }));
	CB_EACH (print, &search->prints) {
		bool known = false;
		if (!has_print(&uses, print))
			continue;
		if (!print->certain)
			CB_TRY(ask_dwarf(search, print, suspect->address, &known));
		if (!known && print->unoptimised)
			print->suspect = suspect;
		else if (!known)
			report(search, print->name, suspect);
	}
	return NULL;
}

/* Whether its code may not show a copy, and no symbol of a known allocator would. A copy of a cache
 * with a constant size refers to one element of its table, not to the start. */
static bool is_featureless(const struct allocator_search *search, const struct fingerprint *print)
{
	return (!print->uses.count || print->caches || print->unoptimised) && !search->family &&
	       print->name->family != &cb_rust_allocators;
}

/* A class's operators belong together, and so do all other allocators of a file. */
static bool have_same_scope(const struct cb_name *a, const struct cb_name *b)
{
	const char *one = a->form[CB_FORM_SIMPLE], *other = b->form[CB_FORM_SIMPLE];
	const char *end = strstr(one, "::operator ");
	return end ? !strncmp(one, other, (size_t)(end - one) + strlen("::operator "))
		   : !strstr(other, "::operator ");
}

static struct cb_error *note_short_jumps(struct allocator_search *search, uint64_t target)
{
	CB_SCOPED(cb_uses, uses);
	const struct cb_symbol *last = NULL;
	uint32_t id;
	for (uint64_t at = target - MIN(target, SHORT_JUMP); at < target + SHORT_JUMP; at++) {
		const struct cb_symbol *near = cb_binary_symbol_at(search->binary, at);
		if (near == last || is_own(search, at))
			continue;
		last = near;
		CB_TRY(cb_uses_of(&uses, search->binary,
				  (struct cb_range){ near->address, near->size }));
		CB_EACH (use, &uses)
			CB_TRY(cb_map_add(&search->called, &use->address, sizeof(use->address),
					  &id));
	}
	return NULL;
}

static bool is_called_with(const struct allocator_search *search, const struct fingerprint *print,
			   const struct cb_symbol *symbol, const struct cb_name *name)
{
	uint32_t id;
	return have_same_scope(print->name, name) &&
	       cb_map_find(&search->called, &symbol->address, sizeof(symbol->address), &id);
}

/* If the file calls what gives blocks and nothing that frees them, or the reverse, that side was
 * inlined. A function with no print only passes its calls on, perhaps for another allocator. */
static struct cb_error *judge_featureless(const struct allocator_search *search,
					  const struct fingerprint *print)
{
	bool gives = print->name->allocator, own_side = false, other_side = false;
	CB_EACH (function, search->functions)
		own_side |= !function->name->allocator != gives &&
			    is_called_with(search, print, function->symbol, function->name);
	CB_EACH (other, &search->prints)
		other_side |= !other->name->allocator == gives &&
			      is_called_with(search, print, other->symbol, other->name);
	struct cb_leaf_copy copy = { .holder = own_side ? NULL : print->suspect };
	if (!print->unoptimised)
		CB_TRY(cb_find_leaf_copy(search->binary, print->symbol, &search->own, &copy));
	/* A program would not have a cache that it never uses. */
	other_side |= print->caches && search->binary->interpreter;
	if (copy.holder || (other_side && !own_side))
		report(search, print->name, copy.holder);
	else if (copy.traceless && other_side && !gives)
		search->functions->doubted_free = print->name;
	return NULL;
}

/* Decoding a whole file is slow, so only the functions that seem to refer to the first address of
 * some fingerprint, or to its GOT slot, are decoded. */
static struct cb_error *scan(struct allocator_search *search)
{
	const struct cb_binary *binary = search->binary;
	CB_SCOPED(cb_map, keys);
	bool filter[FILTER_SIZE] = { false };
	uint32_t id;
	bool notes_calls = false;
	CB_EACH (print, &search->prints)
		notes_calls |= is_featureless(search, print);
	for (size_t i = 0; notes_calls && i < search->functions->count; i++) {
		uint64_t address = search->functions->items[i].symbol->address;
		CB_TRY(cb_map_add(&keys, &address, sizeof(address), &id));
		CB_TRY(note_short_jumps(search, address));
	}
	CB_EACH (print, &search->prints) {
		if (!print->uses.count)
			continue;
		const struct cb_use *first = print->uses.items;
		while (print->caches && !first->address &&
		       first < print->uses.items + print->uses.count - 1)
			first++;
		for (uint64_t key = first->address;
		     key && first->address - key <= CB_REFERENCE_SLACK; key--)
			CB_TRY(cb_map_add(&keys, &key, sizeof(key), &id));
		CB_EACH (slot, &binary->got_slots)
			if (first->address ? (slot->name ? slot->definition : slot->target) ==
						     first->address
					   : slot->name == first->symbol)
				CB_TRY(cb_map_add(&keys, &slot->address, sizeof(slot->address),
						  &id));
	}
	for (id = 0; id < keys.count; id++)
		filter[*(const uint64_t *)cb_map_key(&keys, id) % FILTER_SIZE] = true;
	const struct cb_symbol *last = NULL;
	CB_EACH (segment, &binary->segments) {
		struct cb_reference_scan at = {
			cb_binary_code(binary,
				       (struct cb_range){ segment->address, segment->file_size }),
			.at = 0
		};
		while (keys.count && segment->executable &&
		       !cb_inlining_is_sure(search->functions) &&
		       binary->arch->next_reference(&at)) {
			if (!filter[at.target % FILTER_SIZE] ||
			    !cb_map_find(&keys, &at.target, sizeof(at.target), &id))
				continue;
			const struct cb_symbol *suspect = cb_binary_symbol_at(binary, at.from);
			if (is_own(search, at.from))
				continue;
			CB_TRY(cb_map_add(&search->called, &at.target, sizeof(at.target), &id));
			if (suspect != last)
				CB_TRY(examine(search, last = suspect));
		}
	}
	return NULL;
}

/* gcc's, linked statically, is not exported. */
static bool has_sanitizer(const struct cb_binary *binary)
{
	CB_EACH_NAMED (symbol, binary)
		if (!strcmp(symbol->name, "__sanitizer_get_allocated_size"))
			return true;
	return false;
}

struct cb_error *cb_find_inlined_copy(struct cb_heap_functions *functions, struct cb_names *names,
				      struct cb_binary *binary, enum cb_forwarders forwarders)
{
	CB_SCOPED(allocator_search, search);
	search = (struct allocator_search){ functions, names, .binary = binary };
	if (forwarders == CB_NO_FORWARDERS)
		CB_TRY(add_slow_paths(&search));
	/* A sanitizer's allocator is built apart from the program. */
	if (functions->inlined || !(functions->count || search.family) || has_sanitizer(binary))
		return NULL;
	CB_TRY(cb_binary_load_got(binary));
	CB_TRY(cb_binary_load_unwind(binary));
	CB_EACH (function, functions)
		if (!search.family && function->name->family->internals)
			search.family = function->name->family;
	CB_EACH (function, functions)
		if (!cb_range_holds(binary->libc, function->symbol->address))
			CB_TRY(add_function(&search, function, forwarders));
	CB_TRY(scan(&search));
	/* A function may use no variable at all. Its own unit is where it is most often inlined. */
	CB_EACH (print, &search.prints) {
		bool known = false;
		if (!functions->inlined && !print->certain && !search.family && binary->has_dwarf)
			CB_TRY(ask_dwarf(&search, print, print->symbol->address, &known));
		if (!functions->inlined && !known && is_featureless(&search, print))
			CB_TRY(judge_featureless(&search, print));
	}
	return NULL;
}
