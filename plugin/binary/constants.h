/* The texts and classes that code refers to, which are still there in a stripped file. */
#ifndef CALLBLAME_BINARY_CONSTANTS_H
#define CALLBLAME_BINARY_CONSTANTS_H

#include "callblame/binary.h"

/* Sets bit N if the code has the address of a string that starts with prefixes[N], or of the
 * vtable of a class whose mangled name does. The list ends in NULL. */
unsigned cb_constants_among(const struct cb_binary *binary, struct cb_range code,
			    const char *const *prefixes);

#endif
