/* A file's symbols and GOT slots. */
#ifndef CALLBLAME_BINARY_SYMBOLS_H
#define CALLBLAME_BINARY_SYMBOLS_H

#include <gelf.h>

#include "callblame/binary.h"

/* What each function of a -finstrument-functions build calls. */
#define CB_INSTRUMENTER "__cyg_profile_func_enter"

/* Each works once, skips damaged entries, and fails only for lack of memory. */
struct cb_error *cb_binary_load_symbols(struct cb_binary *binary);
struct cb_error *cb_binary_load_got(struct cb_binary *binary);

/* A stripped file gets the symbols of its debug file, and is then no longer `stripped`. But
 * cb_binary_load_symbols() leaves out a standard library's, which are seldom shown; this loads
 * them too, and ends the life of the symbols that were handed out before. */
struct cb_error *cb_binary_load_all_symbols(struct cb_binary *binary);

/* The first alias of the function that holds an address, or NULL. Needs the symbols loaded. */
const struct cb_symbol *cb_binary_symbol_at(const struct cb_binary *binary, uint64_t address);

/* The first section of a type, or NULL. */
Elf_Data *cb_binary_section(const struct cb_binary *binary, GElf_Word type, GElf_Shdr *header);

/* Needs the symbols loaded. */
bool cb_binary_imports(const struct cb_binary *binary, const char *name);

/* The address of the function that a file exports by this name, or 0. It loads nothing. */
uint64_t cb_binary_export(const struct cb_binary *binary, const char *name);

/* The next name of the same function, or NULL. */
static inline const struct cb_symbol *cb_binary_next_alias(const struct cb_binary *binary,
							   const struct cb_symbol *symbol)
{
	const struct cb_symbol *next = symbol + 1;
	bool last = next == binary->functions.items + binary->functions.count;
	return !last && next->address == symbol->address ? next : NULL;
}

static inline bool cb_prefetch_name(const struct cb_symbol *symbol, const struct cb_symbol *end)
{
	enum { AHEAD = 12, LINE = 64 };
	if (symbol != end && end - symbol > AHEAD) {
		__builtin_prefetch(symbol[AHEAD].name);
		__builtin_prefetch(symbol[AHEAD].name + LINE);
	}
	return symbol != end;
}

/* CB_EACH over the functions, for a loop that reads their names. Those lie in another order, so
 * each would be a cache miss. */
#define CB_EACH_NAMED(symbol, binary)                                                              \
	for (const struct cb_symbol *symbol = (binary)->functions.items,                           \
				    *symbol##_end = symbol ? symbol + (binary)->functions.count    \
							   : NULL;                                 \
	     cb_prefetch_name(symbol, symbol##_end); symbol++)

/* Tells a function's names apart in 32 bits. Recordings store it. */
uint32_t cb_symbol_crc(const char *name);

/* NULL if no slot is there. Needs the GOT loaded. */
const struct cb_got_slot *cb_binary_got_slot(const struct cb_binary *binary, uint64_t address);

#endif
