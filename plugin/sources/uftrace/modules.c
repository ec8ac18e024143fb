#include "sources/uftrace/modules.h"

#include <ctype.h>

#include "callblame/lines.h"

/* On x86-64, uftrace patches in a call, after the endbr64 if there is one. On arm64 its patch lies
 * within the function, and no address is this far from an instruction. */
enum { PATCH_SIZE = 5, ENDBR_SIZE = 4 };

struct cb_error *cb_uf_modules_get(struct cb_uf_modules *modules, const char *path,
				   const char *build_id, struct cb_uf_module **ret)
{
	CB_SCOPED(cb_buf, key);
	cb_buf_add(&key, path, strlen(path) + 1);
	cb_buf_puts(&key, build_id);
	CB_TRY(cb_buf_check(&key));
	CB_TRY(CB_KEYED_GET(&modules->all, key.data, key.length, ret));
	if (!(*ret)->path) {
		(*ret)->path = cb_map_key(&modules->all.keys, (uint32_t)modules->all.count - 1);
		(*ret)->build_id = (*ret)->path + strlen(path) + 1;
	}
	return NULL;
}

void cb_uf_modules_deinit(struct cb_uf_modules *modules)
{
	CB_EACH (item, &modules->all) {
		struct cb_uf_module *module = *item;
		free(module->symbol_file);
		free(module->symbols.items);
		cb_map_deinit(&module->exports);
		cb_map_deinit(&module->texts);
	}
	CB_KEYED_DEINIT(&modules->all);
	free(modules->files.items);
}

/* Sets *ret to whether a .sym file's header speaks of this module. */
static struct cb_error *describes(const char *file, const struct cb_uf_module *module, bool *ret)
{
	static const char path_key[] = "# path name: ", id_key[] = "# build-id: ";
	CB_SCOPED(cb_lines, lines);
	CB_TRY(cb_lines_open(&lines, file));
	*ret = true;
	for (;;) {
		char *line;
		CB_TRY(cb_lines_next(&lines, &line, NULL));
		if (!line || *line != '#')
			return NULL;
		if (cb_starts_with(line, path_key))
			*ret = !strcmp(line + strlen(path_key), module->path);
		else if (cb_starts_with(line, id_key) && *module->build_id)
			*ret = !strcmp(line + strlen(id_key), module->build_id);
	}
}

/* NAME.sym, or NAME-XXXX.sym where two modules share a file name. */
static struct cb_error *find_symbol_file(const struct cb_uf_modules *modules,
					 struct cb_uf_module *module)
{
	const char *name = cb_basename(module->path);
	CB_EACH (file, &modules->files) {
		if (!cb_starts_with(*file, name))
			continue;
		const char *rest = *file + strlen(name);
		if (strcmp(rest, ".sym") && (*rest != '-' || strlen(rest) != strlen("-XXXX.sym")))
			continue;
		CB_SCOPED(cb_buf, path);
		cb_buf_printf(&path, "%s/%s", modules->directory, *file);
		CB_TRY(cb_buf_check(&path));
		bool found;
		CB_TRY(describes(path.data, module, &found));
		if (found)
			return (module->symbol_file = strdup(path.data)) ? NULL : &cb_no_memory;
	}
	return NULL;
}

/* ADDRESS [SIZE] TYPE NAME. With no size, a symbol ends where the next line starts. */
static struct cb_error *read_symbol(void *context, char *line)
{
	static const char *const markers[] = { "__sym_end", "__dynsym_end", "__func_end", NULL };
	struct cb_uf_module *module = context;
	if (*line == '#')
		return NULL;
	char *at;
	struct cb_uf_symbol symbol = { .start = strtoull(line, &at, 16),
				       .line = (uint32_t)module->symbols.count };
	if (at > line && at[0] == ' ' && isdigit((unsigned char)at[1]))
		symbol.end = symbol.start + strtoull(at + 1, &at, 16);
	if (at == line || at[0] != ' ' || !at[1] || at[2] != ' ')
		return cb_error_new("expected ADDRESS [SIZE] TYPE NAME");

	const char *name = at + 3;
	if (strchr("TtwP", at[1]) && *name && !(name[1] == '_' && cb_is_one_of(name, markers))) {
		symbol.type = at[1];
		bool exported = symbol.type == 'T' || symbol.type == 'w';
		CB_TRY(cb_map_text(exported ? &module->exports : &module->texts, name, strlen(name),
				   &symbol.name));
	}
	module->unsorted |=
		symbol.line && symbol.start < module->symbols.items[symbol.line - 1].start;
	return CB_PUSH(&module->symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct cb_uf_symbol *a = left, *b = right;
	return a->start != b->start ? CB_ORDER(a->start, b->start) : CB_ORDER(a->line, b->line);
}

struct cb_error *cb_uf_module_load(const struct cb_uf_modules *modules, struct cb_uf_module *module)
{
	if (module->loaded)
		return NULL;
	module->loaded = true;
	CB_TRY(find_symbol_file(modules, module));
	if (!module->symbol_file)
		return NULL;
	CB_TRY(cb_read_whole_lines(module->symbol_file, read_symbol, module));

	/* Keep the first function at each address, once the other lines have given it an end. */
	if (module->unsorted)
		CB_SORT(&module->symbols, compare_symbols);
	struct cb_uf_symbol *symbols = module->symbols.items;
	size_t kept = 0;
	for (size_t i = 0; i < module->symbols.count; i++) {
		struct cb_uf_symbol *last = kept ? &symbols[kept - 1] : NULL;
		if (last && !last->end && symbols[i].start > last->start)
			last->end = symbols[i].start;
		if (symbols[i].name && (!last || symbols[i].start > last->start))
			symbols[kept++] = symbols[i];
	}
	module->symbols.count = kept;
	return NULL;
}

struct debug_reader {
	struct cb_uf_module *module;
	struct cb_uf_symbol *symbol; /* of the last F: line */
};

static struct cb_error *read_debug(void *context, char *line)
{
	struct debug_reader *reader = context;
	if (cb_starts_with(line, "F: "))
		reader->symbol = cb_uf_module_find(reader->module, strtoull(line + 3, NULL, 16));
	if (!reader->symbol || (!cb_starts_with(line, "A: @") && !cb_starts_with(line, "R: @")))
		return NULL;
	return cb_map_text(&reader->module->texts, line + 4, strlen(line + 4),
			   &reader->symbol->specs[*line == 'R']);
}

struct cb_error *cb_uf_module_load_debug(struct cb_uf_module *module)
{
	if (module->debug_loaded || !module->symbol_file)
		return NULL;
	module->debug_loaded = true;
	CB_SCOPED(cb_buf, path);
	cb_buf_printf(&path, "%.*sdbg", (int)strlen(module->symbol_file) - 3, module->symbol_file);
	CB_TRY(cb_buf_check(&path));
	if (access(path.data, F_OK))
		return NULL;
	return cb_read_whole_lines(path.data, read_debug, &(struct debug_reader){ module, NULL });
}

struct cb_uf_symbol *cb_uf_module_find(struct cb_uf_module *module, uint64_t offset)
{
	size_t low = 0, high = module->symbols.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (module->symbols.items[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return &module->nameless;
	/* A patched function is recorded by the end of its patch, which can lie in its padding. */
	struct cb_uf_symbol *symbol = &module->symbols.items[low - 1];
	uint64_t patch = offset - PATCH_SIZE;
	bool patched = patch == symbol->start || patch == symbol->start + ENDBR_SIZE;
	return offset < symbol->end || patched ? symbol : &module->nameless;
}

bool cb_uf_module_exports(const struct cb_uf_module *module, const char *name)
{
	uint32_t id;
	return cb_map_find(&module->exports, name, strlen(name), &id);
}
