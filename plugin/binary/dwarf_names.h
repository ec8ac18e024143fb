/* What DWARF calls a function, and where it says that one is. */
#ifndef CALLBLAME_BINARY_DWARF_NAMES_H
#define CALLBLAME_BINARY_DWARF_NAMES_H

#include <elfutils/libdw.h>

#include "callblame/map.h"

struct cb_die_list {
	Dwarf_Die *items;
	size_t count, capacity;
};

/* Zero is ready. A DIE does not know its parent, so this keeps the children of those searched. */
struct cb_dwarf_namer {
	struct cb_map parents;
	CB_ARRAY(struct cb_die_list) children; /* by parent */
};

/* Appends a function's mangled name. Where there is none, as gcc has it for what no other file can
 * call, it is spelt as the demangler would, less the parameters. */
struct cb_error *cb_dwarf_name(struct cb_dwarf_namer *namer, Dwarf_Die *function,
			       struct cb_buf *out);

void cb_dwarf_namer_deinit(struct cb_dwarf_namer *namer);

/* The DIE that declares what this one defines or is a copy of. */
Dwarf_Die cb_dwarf_declaration(Dwarf_Die *die);

/* Sets *ret to the DIE that this one is a copy of, if it is one. */
bool cb_dwarf_origin(Dwarf_Die *die, Dwarf_Die *ret);

/* An attribute of a DIE or of what it is a copy of; 0 if there is none. */
uint32_t cb_dwarf_number(Dwarf_Die *die, unsigned attribute);

/* Appends the path of a file in a unit's line table, absolute if the unit's folder is. */
void cb_dwarf_path(Dwarf_Die *unit, const char *file, struct cb_buf *out);

/* The file of DW_AT_decl_file or DW_AT_call_file, or NULL. Sets *unit to the one that lists it. */
const char *cb_dwarf_file_attribute(Dwarf_Die *die, unsigned attribute, Dwarf_Die *unit);

#endif
