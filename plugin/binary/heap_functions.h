/* The functions of a file that allocate or free. Most are known by their names. The file gives the
 * evidence for the others: jemalloc under any prefix, an allocator's strdup, Rust's global
 * allocator, and a class's operator new that has a pool of its own. */
#ifndef CALLBLAME_BINARY_HEAP_FUNCTIONS_H
#define CALLBLAME_BINARY_HEAP_FUNCTIONS_H

#include "callblame/binary.h"
#include "callblame/function.h"
#include "callblame/name.h"

struct cb_heap_function {
	const struct cb_symbol *symbol;
	const struct cb_name *name;
	struct cb_heap_rule rule; /* the table's, less what does not hold for this code */
};

/* In the order of their symbols. Zero is empty. It lasts as long as the symbols and the names. */
struct cb_heap_functions {
	struct cb_heap_function *items;
	size_t count, capacity;
	const char *inlined;		/* one that has copies, or NULL */
	const struct cb_symbol *holder; /* of one such copy, or NULL */
	uint64_t first_mapping;		/* of its family */
	const struct cb_name
		*doubted_free; /* one that may have copies which leave no trace, or NULL */
};

/* If the copy that was found may never run, the search goes on for one that surely does. */
static inline bool cb_inlining_is_sure(const struct cb_heap_functions *functions)
{
	return functions->inlined && !functions->first_mapping;
}

static inline void cb_set_inlined(struct cb_heap_functions *functions, const char *inlined,
				  const struct cb_symbol *holder, uint64_t first_mapping)
{
	if (cb_inlining_is_sure(functions) && first_mapping)
		return;
	functions->inlined = inlined;
	functions->holder = holder;
	functions->first_mapping = first_mapping;
}

/* Also sets binary->heap. Needs the symbols loaded. */
struct cb_error *cb_heap_functions_find(struct cb_heap_functions *functions, struct cb_names *names,
					const struct cb_module *module, struct cb_binary *binary);

/* The title of an allocator that a stripped file holds, if that may have run though the file's code
 * mapped no more than this at once; or NULL. It may read all of the file's constants. */
const char *cb_stripped_allocator(const struct cb_binary *binary, uint64_t largest_mapping);

/* NULL if the symbol is none. */
const struct cb_heap_function *cb_heap_function_of(const struct cb_heap_functions *functions,
						   const struct cb_symbol *symbol);

void cb_heap_functions_deinit(struct cb_heap_functions *functions);

#endif
