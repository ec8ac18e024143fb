/* Where functions begin and end, with or without symbols. */
#ifndef CALLBLAME_BINARY_FUNCTIONS_H
#define CALLBLAME_BINARY_FUNCTIONS_H

#include "callblame/binary.h"

/* Works once, skips damaged entries, and fails only for lack of memory. */
struct cb_error *cb_binary_load_unwind(struct cb_binary *binary);

/* Finds the function that holds an address, by its symbol or else by its unwind rules. *symbol is
 * its first alias, or NULL. Needs both loaded. */
bool cb_binary_function_at(const struct cb_binary *binary, uint64_t address, struct cb_range *range,
			   const struct cb_symbol **symbol);

/* The instructions of a segment, without the data that some linkers put beside them. */
struct cb_code cb_binary_segment_code(const struct cb_binary *binary,
				      const struct cb_segment *segment);

#endif
