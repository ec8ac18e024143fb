/* The libraries and the wrappers that blame passes through. */
#ifndef CALLBLAME_RUNTIME_H
#define CALLBLAME_RUNTIME_H

#include "callblame/name.h"

/* Whether a path or file name is that of a standard library or an allocator. NULL is not. */
bool cb_module_is_runtime(const char *module);

/* Whether a name is like xmalloc, Alloc, sqlite3DbRealloc, Arena::allocate or g_strdup. */
bool cb_name_says_allocator(const struct cb_name *name);

#endif
