/* Searches units for the places where functions were inlined. debug_info.h declares it. */
#include <dwarf.h>

#include "binary/dwarf_sieve.h"
#include "binary/dwarf_units.h"

struct inlined_search {
	const char *const *prefixes;
	uint64_t address;
	struct cb_map *seen;		/* the functions */
	struct cb_inlined_calls *calls; /* or NULL */
};

static struct cb_error *add_code(struct cb_inlined_calls *calls, const char *name, Dwarf_Die *call)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(call, at, &base, &start, &end)) > 0;)
		if (start < end)
			CB_TRY(CB_PUSH(calls,
				       (struct cb_inlined_call){ name, { start, end - start } }));
	return NULL;
}

static struct cb_error *add_inlined(struct cb_dwarf *dwarf, const struct inlined_search *search,
				    Dwarf_Die *function, Dwarf_Die *call)
{
	Dwarf_Die origin;
	uint32_t id;
	if (!cb_dwarf_origin(call, &origin) ||
	    cb_map_find(search->seen, &origin.addr, sizeof(origin.addr), &id))
		return NULL;
	const char *name = dwarf_diename(&origin);
	bool wanted = false;
	for (const char *const *prefix = search->prefixes; name && *prefix; prefix++)
		wanted |= cb_dwarf_name_is(name, *prefix);
	if (wanted && cb_dwarf_is_own_part(function, call))
		return NULL;
	if (!wanted || !search->calls)
		CB_TRY(cb_map_add(search->seen, &origin.addr, sizeof(origin.addr), &id));
	if (!wanted)
		return NULL;
	struct cb_source_frame frame = { 0 };
	CB_TRY(cb_dwarf_name(&dwarf->namer, &origin, &dwarf->text));
	CB_TRY(cb_dwarf_take_text(dwarf, &frame.name));
	if (search->calls && frame.name)
		return add_code(search->calls, frame.name, call);
	CB_TRY(cb_dwarf_find_file(dwarf, &origin, DW_AT_decl_file, &frame.file));
	return frame.name ? CB_PUSH(&dwarf->frames, frame) : NULL;
}

/* `function` is the innermost that holds the scope, or the unit. */
static struct cb_error *list_inlined(struct cb_dwarf *dwarf, const struct inlined_search *search,
				     Dwarf_Die *function, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		bool call = tag == DW_TAG_inlined_subroutine;
		if (call)
			CB_TRY(add_inlined(dwarf, search, function, &die));
		if (depth < DEEPEST_SCOPE && dwarf_haschildren(&die) > 0 &&
		    !(tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration)))
			CB_TRY(list_inlined(dwarf, search,
					    call || tag == DW_TAG_subprogram ? &die : function,
					    &die, depth + 1));
	}
	return NULL;
}

static struct cb_error *list_all_inlined(struct cb_dwarf *dwarf, const void *query)
{
	const struct inlined_search *search = query;
	const struct cb_dwarf_span *only = cb_dwarf_find_span(&dwarf->spans, search->address);
	struct cb_dwarf_sieve sieve = { 0 };
	if (!search->address)
		cb_dwarf_sieve_init(&sieve, dwarf->file.dwarf, search->prefixes);
	CB_EACH (unit, &dwarf->units) {
		if (search->address && (!only || unit != &dwarf->units.items[only->owner]))
			continue;
		Dwarf_Die contents = cb_dwarf_contents(dwarf, unit);
		if (!cb_dwarf_sieve_rules_out(&sieve, &contents))
			CB_TRY(list_inlined(dwarf, search, &contents, &contents, 0));
	}
	return NULL;
}

struct cb_error *cb_dwarf_inlined(struct cb_dwarf *dwarf, const char *const *prefixes,
				  uint64_t address)
{
	return cb_dwarf_inlined_calls(dwarf, prefixes, address, NULL);
}

struct cb_error *cb_dwarf_inlined_calls(struct cb_dwarf *dwarf, const char *const *prefixes,
					uint64_t address, struct cb_inlined_calls *calls)
{
	CB_SCOPED(cb_map, seen);
	return cb_dwarf_ask(dwarf, list_all_inlined,
			    &(struct inlined_search){ prefixes, address, &seen, calls });
}
