/* What belongs to the standard libraries and the allocators. */
#ifndef CALLBLAME_NAMES_RUNTIME_H
#define CALLBLAME_NAMES_RUNTIME_H

#include "names/demangle.h"

/* The public name behind one of libc's aliases, as a pointer into `name` or a literal. */
const char *cb_libc_public_name(const char *name);

/* Sets all that follows from the name's forms. For `proven`, see cb_allocator_find(). */
void cb_name_classify(struct cb_name *name, enum cb_language language, bool proven);

#endif
