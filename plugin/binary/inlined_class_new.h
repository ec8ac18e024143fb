/* Finds in the debug information a class's operator new that was inlined, and calls no allocator.
 * One that is defined in its class often has no original left. */
#ifndef CALLBLAME_BINARY_INLINED_CLASS_NEW_H
#define CALLBLAME_BINARY_INLINED_CLASS_NEW_H

#include "binary/heap_functions.h"

/* Sets functions->inlined if it finds one, and does nothing if that is set already. */
struct cb_error *cb_find_inlined_class_new(struct cb_heap_functions *functions,
					   struct cb_names *names, struct cb_binary *binary);

#endif
