/* What the two searches of the debug information share: by address, and for inlined calls. */
#ifndef CALLBLAME_BINARY_DWARF_UNITS_H
#define CALLBLAME_BINARY_DWARF_UNITS_H

#include "binary/debug_info.h"

/* How deep scopes are followed. A damaged file must not use up the stack. */
enum { DEEPEST_SCOPE = 256 };

/* Some of the code of a unit or a function. */
struct cb_dwarf_span {
	uint64_t start, end;
	size_t owner; /* its index */
};

/* Most functions lie directly in a unit or a namespace, and the others cost far more to find. */
enum search_depth { NAMESPACES, EVERYWHERE, SEARCH_DEPTHS };

struct cb_dwarf_unit {
	Dwarf_Die die; /* with split DWARF, the skeleton */
	bool split;
	enum search_depth searches; /* how many are done */
	struct cb_die_list functions;
	struct cb_dwarf_spans spans[SEARCH_DEPTHS]; /* of the functions that each search added */
};

const struct cb_dwarf_span *cb_dwarf_find_span(const struct cb_dwarf_spans *spans,
					       uint64_t address);

/* The DIE that holds a unit's functions, which split DWARF keeps in another file. */
Dwarf_Die cb_dwarf_contents(struct cb_dwarf *dwarf, struct cb_dwarf_unit *unit);

/* Interns and empties dwarf->text. *ret is NULL if that was empty. */
struct cb_error *cb_dwarf_take_text(struct cb_dwarf *dwarf, const char **ret);

struct cb_error *cb_dwarf_find_file(struct cb_dwarf *dwarf, Dwarf_Die *die, unsigned attribute,
				    const char **ret);

/* gcc splits a function, inlines the part again, and calls that a call from the definition. */
bool cb_dwarf_is_own_part(Dwarf_Die *function, Dwarf_Die *call);

struct cb_error *cb_dwarf_ask(struct cb_dwarf *dwarf, cb_dwarf_work *work, const void *query);

#endif
