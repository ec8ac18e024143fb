/* The programs and libraries of a recording, from its .sym and .dbg files. */
#ifndef CALLBLAME_UFTRACE_MODULES_H
#define CALLBLAME_UFTRACE_MODULES_H

#include "callblame/keyed.h"

struct cb_uf_function;

struct cb_uf_symbol {
	uint64_t start, end; /* from the module's base */
	const char *name;    /* mangled */
	char type;	     /* T, t, w, or P for a PLT stub */
	uint32_t line;
	const char *specs[2];		 /* from the .dbg file: arguments, return value; or NULL */
	struct cb_uf_function *function; /* NULL until a record needs it */
};

struct cb_uf_module {
	const char *path, *build_id;
	bool loaded, debug_loaded, unsorted;
	char *symbol_file; /* NULL if the recording has none */
	CB_ARRAY(struct cb_uf_symbol) symbols;
	struct cb_map exports, texts;
	struct cb_uf_symbol nameless; /* stands for every address that has no symbol */
};

/* Zero, with `directory` set, is empty. */
struct cb_uf_modules {
	const char *directory;
	CB_ARRAY(const char *) files; /* the directory's .sym files; borrowed */
	CB_KEYED(struct cb_uf_module) all;
};

/* Finds or adds a module, without reading anything. `build_id` may be "". */
struct cb_error *cb_uf_modules_get(struct cb_uf_modules *modules, const char *path,
				   const char *build_id, struct cb_uf_module **ret);
void cb_uf_modules_deinit(struct cb_uf_modules *modules);

/* Reads the module's symbols, once. With no .sym file it has none. */
struct cb_error *cb_uf_module_load(const struct cb_uf_modules *modules,
				   struct cb_uf_module *module);

/* Fills in the symbols' specs, once. */
struct cb_error *cb_uf_module_load_debug(struct cb_uf_module *module);

/* The symbol that holds an offset, or else module->nameless. */
struct cb_uf_symbol *cb_uf_module_find(struct cb_uf_module *module, uint64_t offset);

/* Where its last function ends. */
static inline uint64_t cb_uf_module_extent(const struct cb_uf_module *module)
{
	return module->symbols.count ? module->symbols.items[module->symbols.count - 1].end : 0;
}

bool cb_uf_module_exports(const struct cb_uf_module *module, const char *name);

#endif
