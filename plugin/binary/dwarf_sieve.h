/* Tells from a unit's bytes that none of some functions was inlined there, which is far quicker
 * than to walk it. Such a unit would hold the name, or its offset in .debug_str, or refer to
 * another. */
#ifndef CALLBLAME_BINARY_DWARF_SIEVE_H
#define CALLBLAME_BINARY_DWARF_SIEVE_H

#include <elfutils/libdw.h>

#include "callblame/util.h"

/* Each is one pass over the bytes, so with more of them the walk is quicker. */
#define CB_MOST_SIEVED_OFFSETS 16

/* Zero rules out nothing. */
struct cb_dwarf_sieve {
	Dwarf *dwarf;
	const char *const *names;
	Elf_Data *units, *string_offsets;
	uint32_t offsets[CB_MOST_SIEVED_OFFSETS];
	size_t count;
};

/* Whether a DIE's name is `name`, alone or with template arguments or the like. All are "". */
bool cb_dwarf_name_is(const char *text, const char *name);

/* A NULL ends `names`, which must last as long as the sieve. */
void cb_dwarf_sieve_init(struct cb_dwarf_sieve *sieve, Dwarf *dwarf, const char *const *names);

bool cb_dwarf_sieve_rules_out(const struct cb_dwarf_sieve *sieve, Dwarf_Die *unit);

#endif
