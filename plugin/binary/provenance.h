/* Whose code a function of a program is, where its name cannot tell. */
#ifndef CALLBLAME_BINARY_PROVENANCE_H
#define CALLBLAME_BINARY_PROVENANCE_H

#include "callblame/binary.h"
#include "callblame/name.h"

/* The module that stands for libc's part of a static program. */
#define CB_STATIC_LIBC "libc.a"

/* Where libc lies in a static program; empty in any other file. Needs the symbols loaded. */
struct cb_range cb_binary_static_libc(const struct cb_binary *binary);

/* Whether a file has a symbol that marks a family. The search starts at one of its symbols. */
bool cb_binary_has_family(const struct cb_binary *binary, const struct cb_symbol *near,
			  const struct cb_allocator_family *family);

/* Whether the function at an address has only the name of an allocator's. A real one replaces
 * libc's, comes with a malloc and a free, or comes with the rest of its family. Needs the symbols
 * loaded. */
bool cb_only_named_as_allocator(const struct cb_binary *binary, uint64_t address,
				const struct cb_name *name);

/* Whether cb_heap_functions_find() has found an allocator there that its name does not show. */
bool cb_binary_proves_allocator(const struct cb_binary *binary, uint64_t address);

/* Compilers and linkers give functions with the same code one address. Sets *ret to the name of
 * another function at a symbol's address, or to NULL. */
struct cb_error *cb_find_twin(const struct cb_binary *binary, struct cb_names *names,
			      const struct cb_symbol *symbol, const struct cb_name **ret);

#endif
