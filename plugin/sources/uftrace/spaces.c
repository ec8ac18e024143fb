/* Which module an address belongs to, in a given process at a given time. */
#include "sources/uftrace/spaces.h"

#include "callblame/lines.h"
#include "sources/uftrace/forks.h"

static const struct cb_uf_space *find_space(const struct cb_uf_process *process, uint64_t time,
					    uint64_t *until)
{
	size_t low = 0, high = process->spaces.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (process->spaces.items[middle].since <= time)
			low = middle + 1;
		else
			high = middle;
	}
	*until = low < process->spaces.count ? process->spaces.items[low].since : UINT64_MAX;
	return low ? &process->spaces.items[low - 1] : process->inherited;
}

/* The parent must have begun. */
static void begin(struct cb_uf_process *process)
{
	uint64_t until;
	if (process->parent)
		process->inherited =
			find_space(process->parent,
				   process->origin ? process->origin->time : process->born, &until);
	const struct cb_uf_space *before = process->inherited;
	CB_EACH (space, &process->spaces) {
		if (space->opened.module) {
			space->before = before;
			space->image = before ? before->image : NULL;
		}
		before = space;
	}
	process->begun = true;
}

void cb_uf_process_begin(struct cb_uf_process *process)
{
	while (!process->begun) {
		struct cb_uf_process *eldest = process;
		while (eldest->parent && !eldest->parent->begun)
			eldest = eldest->parent;
		begin(eldest);
	}
}

const struct cb_uf_space *cb_uf_space_at(struct cb_uf_process *process, uint64_t time,
					 uint64_t *until)
{
	cb_uf_process_begin(process);
	return find_space(process, time, until);
}

struct map_reader {
	struct cb_uf_image *image;
	struct cb_uf_modules *modules;
};

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH [build-id:HEX] */
static struct cb_error *read_mapping(void *context, char *line)
{
	struct map_reader *reader = context;
	char *at;
	struct cb_uf_mapping mapping = { .start = strtoull(line, &at, 16) };
	if (at == line || *at != '-')
		return cb_error_new("expected START-END and a path");
	mapping.end = strtoull(at + 1, &at, 16);
	for (int skipped = 0; skipped < 4; skipped++) {
		at += strspn(at, " ");
		at += strcspn(at, " ");
	}
	char *build_id = strstr(at, " build-id:");
	if (build_id)
		*build_id = '\0';
	at = cb_trim(at);
	if (!*at || *at == '[')
		return NULL;
	CB_TRY(cb_uf_modules_get(reader->modules, at,
				 build_id ? build_id + strlen(" build-id:") : "", &mapping.module));

	struct cb_uf_image *image = reader->image;
	struct cb_uf_mapping *last =
		image->mappings.count ? &image->mappings.items[image->mappings.count - 1] : NULL;
	if (!last || last->module != mapping.module)
		return CB_PUSH(&image->mappings, mapping);
	last->end = mapping.end;
	return NULL;
}

static struct cb_error *load_image(struct cb_uf_image *image, struct cb_uf_modules *modules)
{
	if (image->loaded)
		return NULL;
	image->loaded = true;
	CB_SCOPED(cb_buf, path);
	cb_buf_printf(&path, "%s/sid-%s.map", modules->directory, image->session);
	CB_TRY(cb_buf_check(&path));
	return cb_read_whole_lines(path.data, read_mapping, &(struct map_reader){ image, modules });
}

struct cb_error *cb_uf_space_find(const struct cb_uf_space *space, struct cb_uf_modules *modules,
				  uint64_t address, struct cb_uf_mapping *ret)
{
	*ret = (struct cb_uf_mapping){ 0 };
	if (!space || !space->image)
		return NULL;
	CB_TRY(load_image(space->image, modules));
	CB_EACH (mapping, &space->image->mappings) {
		if (address >= mapping->start && address < mapping->end) {
			*ret = *mapping;
			return cb_uf_module_load(modules, mapping->module);
		}
	}
	/* Nothing tells of a dlclose, so of two libraries at one address the newer is there. */
	for (; space && space->opened.module; space = space->before) {
		struct cb_uf_module *module = space->opened.module;
		if (address < space->opened.start)
			continue;
		CB_TRY(cb_uf_module_load(modules, module));
		uint64_t end = space->opened.start + cb_uf_module_extent(module);
		/* With no symbols its size is unknown, and an older library's names could be wrong.
		 */
		if (!module->symbol_file)
			end = space->opened.end ? space->opened.end : UINT64_MAX;
		if (address < end) {
			*ret = space->opened;
			break;
		}
	}
	return NULL;
}

static bool exports_alias(const struct cb_uf_module *module, char *name)
{
	if (cb_starts_with(name, "_Z")) { /* the two variants of a constructor or destructor */
		bool found = false;
		for (char *at = name; !found && (at = strpbrk(at + 1, "12"));) {
			if ((at[-1] == 'C' || at[-1] == 'D') && (at[1] == 'E' || at[1] == 'I')) {
				*at ^= '1' ^ '2';
				found = cb_uf_module_exports(module, name);
				*at ^= '1' ^ '2';
			}
		}
		return found;
	}
	if (!strcmp(name, "free"))
		return cb_uf_module_exports(module, "cfree");
	if (cb_ends_with(name, "64"))
		name[strlen(name) - 2] = '\0';
	return cb_uf_module_exports(module, name + strspn(name, "_"));
}

struct cb_error *cb_uf_space_bind(const struct cb_uf_space *space, struct cb_uf_modules *modules,
				  const char *name, struct cb_uf_module **ret)
{
	CB_AUTO_FREE char *copy = strdup(name);
	if (!copy)
		return &cb_no_memory;
	/* The program comes first. Libraries are mapped downwards, in the order of the search. A
	 * .sym file has only one name for each address, so a second round looks for aliases. */
	size_t count = space->image->mappings.count;
	for (size_t step = 0; step < 2 * count; step++) {
		size_t place = step < count ? step : step - count;
		*ret = space->image->mappings.items[place ? count - place : 0].module;
		const char *file = cb_basename((*ret)->path);
		if (cb_starts_with(file, "libmcount") ||
		    (step < count && cb_module_at(file).loader))
			continue;
		CB_TRY(cb_uf_module_load(modules, *ret));
		if (cb_uf_module_exports(*ret, name) ||
		    (step >= count && exports_alias(*ret, copy)))
			return NULL;
	}
	*ret = NULL;
	return NULL;
}
