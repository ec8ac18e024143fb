#include "binary/inlined_class_new.h"

#include "binary/code_walk.h"
#include "binary/debug_info.h"
#include "binary/functions.h"
#include "binary/symbols.h"

#define DEEPEST 3

/* Whether the debug information may name a class's operator new. Reading every unit is slow, so
 * this looks for the end of its mangled name. */
static bool may_have_class_new(Elf *elf)
{
	static const char *const ends[] = { "nwEm", "naEm", ".dwo" };
	GElf_Shdr header;
	size_t names;
	if (!elf || elf_getshdrstrndx(elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		Elf_Data *data =
			name && !strcmp(name, ".debug_str") ? elf_getdata(section, NULL) : NULL;
		for (size_t i = 0; data && data->d_buf && i < CB_COUNT(ends); i++)
			if (header.sh_flags & SHF_COMPRESSED ||
			    memmem(data->d_buf, data->d_size, ends[i], strlen(ends[i]) + 1))
				return true;
	}
	return false;
}

/* Adds the name of an inlined function to `wrappers` if this piece of it may call an allocator. */
static struct cb_error *note_wrapper(struct cb_map *wrappers, struct cb_names *names,
				     const struct cb_binary *binary,
				     const struct cb_inlined_call *call)
{
	CB_SCOPED(cb_reach, reach);
	uint32_t id;
	if (cb_map_find(wrappers, call->name, strlen(call->name), &id))
		return NULL;
	CB_TRY(cb_reach_from_code(&reach, binary, names, call->code, DEEPEST));
	return reach.gives || reach.open || !cb_binary_symbol_at(binary, call->code.start)
		       ? cb_map_add(wrappers, call->name, strlen(call->name), &id)
		       : NULL;
}

struct cb_error *cb_find_inlined_class_new(struct cb_heap_functions *functions,
					   struct cb_names *names, struct cb_binary *binary)
{
	if (cb_inlining_is_sure(functions) || !binary->has_dwarf ||
	    !may_have_class_new(binary->elf))
		return NULL;
	struct cb_dwarf *dwarf;
	CB_SCOPED(cb_inlined_calls, calls);
	CB_SCOPED(cb_map, wrappers);
	uint32_t id;
	CB_TRY(cb_binary_load_dwarf(binary, &dwarf));
	/* libdw has now inflated what was compressed. */
	if (!may_have_class_new(dwarf->file.elf))
		return NULL;
	CB_TRY(cb_dwarf_inlined_calls(dwarf, (const char *[]){ "operator new", NULL }, 0, &calls));
	CB_TRY(cb_binary_load_got(binary));
	CB_TRY(cb_binary_load_unwind(binary));
	CB_EACH (call, &calls)
		CB_TRY(note_wrapper(&wrappers, names, binary, call));
	CB_EACH (call, &calls) {
		const struct cb_name *name;
		if (cb_map_find(&wrappers, call->name, strlen(call->name), &id))
			continue;
		CB_TRY(cb_names_get(names, call->name, strlen(call->name), &name));
		CB_TRY(cb_names_allocator(names, name, &name));
		const struct cb_symbol *holder = cb_binary_symbol_at(binary, call->code.start);
		if (name->family == &cb_class_allocators && holder)
			cb_set_inlined(functions, name->form[CB_FORM_SIMPLE], holder, 0);
	}
	return NULL;
}
