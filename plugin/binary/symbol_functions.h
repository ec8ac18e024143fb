/* A file's symbols as the functions that watches are matched against, before any has run. */
#ifndef CALLBLAME_BINARY_SYMBOL_FUNCTIONS_H
#define CALLBLAME_BINARY_SYMBOL_FUNCTIONS_H

#include "binary/arguments.h"
#include "binary/debug_info.h"
#include "binary/heap_functions.h"
#include "callblame/watch.h"

struct cb_symbol_functions {
	struct cb_binary *binary;
	struct cb_module module;
	const struct cb_watches *watches;
	struct cb_dwarf *dwarf; /* NULL unless a watch asks for source files or an argument */
	struct cb_heap_functions heap; /* empty until cb_symbol_functions_find_heap() */
};

/* Loads the binary's symbols. `path` must outlast `functions`. */
struct cb_error *cb_symbol_functions_init(struct cb_symbol_functions *functions, const char *path,
					  struct cb_binary *binary,
					  const struct cb_watches *watches);

/* Call it if an allocator is watched, with the `names` that later calls get. */
struct cb_error *cb_symbol_functions_find_heap(struct cb_symbol_functions *functions,
					       struct cb_names *names);

/* *ret lasts as long as `functions` and `names`. */
struct cb_error *cb_symbol_function(struct cb_symbol_functions *functions, struct cb_names *names,
				    const struct cb_symbol *symbol, struct cb_function *ret);

/* Of an allocator's names, the one with the highest rank is shown: malloc, not tc_malloc. */
unsigned cb_symbol_rank(const struct cb_symbol_functions *functions,
			const struct cb_function *function);

/* As cb_watches_size_rule(), but for where the arguments are when the function is entered.
 * Sets *bytes to the width of the size, or to 0. */
struct cb_error *cb_symbol_size_rule(struct cb_symbol_functions *functions,
				     const struct cb_symbol *symbol,
				     const struct cb_function *function, struct cb_size_rule *ret,
				     uint8_t *bytes);

/* As cb_argument_find(). */
struct cb_error *cb_symbol_argument(struct cb_symbol_functions *functions,
				    const struct cb_symbol *symbol, struct cb_argument *ret);

void cb_symbol_functions_deinit(struct cb_symbol_functions *functions);

#endif
