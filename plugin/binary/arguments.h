/* Where an argument of a function arrives. A returned object, a floating-point number or a
 * struct before it moves it from the place that its number suggests. */
#ifndef CALLBLAME_BINARY_ARGUMENTS_H
#define CALLBLAME_BINARY_ARGUMENTS_H

#include "binary/debug_info.h"

struct cb_argument {
	uint8_t place; /* from 1: the integer registers, then the words of the stack */
	uint8_t bytes; /* of its type, or 0 */
};

/* Finds the argument whose number, from 1, is in ret->place. If the debug information does not
 * say, *ret stays as it is. */
struct cb_error *cb_argument_find(struct cb_dwarf *dwarf, struct cb_binary *binary,
				  uint64_t function, struct cb_argument *ret);

#endif
