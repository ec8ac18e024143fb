#include "binary/inlined_class_new.h"

#include "binary/debug_info.h"
#include "binary/symbols.h"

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

static bool has_call(const struct cb_binary *binary, struct cb_range range)
{
	const struct cb_symbol *holder = cb_binary_symbol_at(binary, range.start);
	struct cb_code code = cb_binary_code(binary, range);
	for (struct cb_instruction next; cb_code_next(&code, &next);)
		if (next.kind == CB_INSN_CALL ||
		    (next.kind == CB_INSN_JUMP &&
		     (!next.direct || cb_binary_symbol_at(binary, next.target) != holder)))
			return true;
	return !holder;
}

struct cb_error *cb_find_inlined_class_new(struct cb_heap_functions *functions,
					   struct cb_names *names, struct cb_binary *binary)
{
	if (cb_inlining_is_sure(functions) || !binary->has_dwarf ||
	    !may_have_class_new(binary->elf))
		return NULL;
	struct cb_dwarf *dwarf;
	CB_SCOPED(cb_inlined_calls, calls);
	CB_SCOPED(cb_map, callers);
	uint32_t id;
	CB_TRY(cb_binary_load_dwarf(binary, &dwarf));
	/* libdw has now inflated what was compressed. */
	if (!may_have_class_new(dwarf->file.elf))
		return NULL;
	CB_TRY(cb_dwarf_inlined_calls(dwarf, (const char *[]){ "operator new", NULL }, 0, &calls));
	CB_EACH (call, &calls)
		if (has_call(binary, call->code))
			CB_TRY(cb_map_add(&callers, call->name, strlen(call->name), &id));
	CB_EACH (call, &calls) {
		const struct cb_name *name;
		if (cb_map_find(&callers, call->name, strlen(call->name), &id))
			continue;
		CB_TRY(cb_names_get(names, call->name, strlen(call->name), &name));
		CB_TRY(cb_names_allocator(names, name, &name));
		const struct cb_symbol *holder = cb_binary_symbol_at(binary, call->code.start);
		if (name->family == &cb_class_allocators && holder)
			cb_set_inlined(functions, name->form[CB_FORM_SIMPLE], holder, 0);
	}
	return NULL;
}
