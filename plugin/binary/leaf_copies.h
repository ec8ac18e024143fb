/* Finds the inlined copies of a leaf function that updates no variable, such as a free that only
 * marks its block's header. A copy stores the same constants at the same offsets. */
#ifndef CALLBLAME_BINARY_LEAF_COPIES_H
#define CALLBLAME_BINARY_LEAF_COPIES_H

#include "callblame/binary.h"
#include "callblame/map.h"

struct cb_leaf_copy {
	const struct cb_symbol *holder; /* a function that seems to hold a copy, or NULL */
	bool traceless;			/* a copy would look like any other code */
};

/* `own` has the addresses of the functions that do not count. Needs the symbols, the GOT and the
 * unwind tables loaded. */
struct cb_error *cb_find_leaf_copy(const struct cb_binary *binary, const struct cb_symbol *leaf,
				   const struct cb_map *own, struct cb_leaf_copy *ret);

/* Whether it is a leaf that stores its first argument on the stack, as one does only at -O0. */
bool cb_is_unoptimised_leaf(const struct cb_binary *binary, const struct cb_symbol *symbol);

#endif
