/* The one table of allocators: their families, and what each function takes, gives and frees. */
#ifndef CALLBLAME_ALLOCATORS_H
#define CALLBLAME_ALLOCATORS_H

#include "callblame/hook.h"

struct cb_allocator {
	const char *name; /* simple, without its family's prefix */
	struct cb_heap_rule rule;
	bool usual; /* the default WATCH names it */
};

/* Each list ends with a NULL, and any but `functions` may be NULL itself. */
struct cb_allocator_family {
	const char *title;
	const struct cb_allocator *functions;
	/* A function with one of these before its name is known by that name alone. Any other needs
	 * evidence from its file: see binary/heap_functions.h. */
	const char *const *prefixes;
	/* Parts of symbols that show that a file has this allocator, and no namesakes. */
	const char *const *marks;
	/* Parts of the names of its inner functions. */
	const char *const *internals;
	/* The same for those that only its fast paths call, wherever these were inlined. */
	const char *const *slow_paths;
	/* The same for those that call mmap, which its constructor may reach before any allocation.
	 */
	const char *const *mappers;
	const char *text; /* shows it in a stripped file */
	/* It maps at least this much at once before its first block; or 0. A file may hold it and
	 * never use it, as CPython does. */
	uint64_t first_mapping;
};

/* C's and C++'s own functions. */
extern const struct cb_allocator_family cb_standard_allocators;
/* What libc builds on malloc, as it does strdup, but another allocator may not. */
extern const struct cb_allocator_family cb_supplied_allocators;
/* A class's operator new and operator delete. */
extern const struct cb_allocator_family cb_class_allocators;
/* What Rust makes of a #[global_allocator]. */
extern const struct cb_allocator_family cb_rust_allocators;
extern const struct cb_allocator_family cb_jemalloc;

/* All of them, and a NULL. */
extern const struct cb_allocator_family *const cb_allocator_families[];

/* The entry for a simple name, and in *family its family; or NULL for both. With `proven`, the name
 * may also be one that needs evidence. */
const struct cb_allocator *cb_allocator_find(const char *name, bool proven,
					     const struct cb_allocator_family **family);

/* False if a raw name cannot be in the table. It is far quicker than parsing the name. */
bool cb_symbol_may_use_heap(const char *symbol);

#endif
