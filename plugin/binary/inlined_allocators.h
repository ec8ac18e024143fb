/* Finds allocators that the compiler copied into their callers, where no hook or probe sees them.
 * The search sets functions->inlined if it finds one, and does nothing if that is set already. */
#ifndef CALLBLAME_BINARY_INLINED_ALLOCATORS_H
#define CALLBLAME_BINARY_INLINED_ALLOCATORS_H

#include "binary/heap_functions.h"

/* Whether to look for a function that hands its work to another allocator, which is still seen. */
enum cb_forwarders { CB_NO_FORWARDERS, CB_EVEN_FORWARDERS };

/* Looks for copies of `functions`. A copy uses the variables and the helpers that the original
 * does, so it shows without debug information. Where there is some, that decides. */
struct cb_error *cb_find_inlined_copy(struct cb_heap_functions *functions, struct cb_names *names,
				      struct cb_binary *binary, enum cb_forwarders forwarders);

#endif
