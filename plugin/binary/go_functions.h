/* Finds the functions of a Go program or library. Go's own table names them in a stripped one. */
#ifndef CALLBLAME_BINARY_GO_FUNCTIONS_H
#define CALLBLAME_BINARY_GO_FUNCTIONS_H

#include "callblame/binary.h"

bool cb_binary_is_go(const struct cb_binary *binary);

/* False if the file has no such function. If it has the name, but in a table that cannot be read,
 * *ret is empty. Needs the symbols loaded. */
bool cb_go_function(const struct cb_binary *binary, const char *name, struct cb_range *ret);

#endif
