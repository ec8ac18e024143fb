/* Rewrites the addresses that the loader has filled in. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/preload.h"

#ifdef __x86_64__

struct file {
	uintptr_t base;
	uintptr_t sealed, sealed_end; /* the pages that are read-only once relocated */
	const struct dl_phdr_info *info;
	const ElfW(Sym) * symbols;
	const char *names;
	void *(*choose)(const struct cb_link *link);
};

uintptr_t cb_page_of(uintptr_t address)
{
	return address & -(uintptr_t)getpagesize();
}

const ElfW(Phdr) * cb_segment_at(const struct dl_phdr_info *file, uintptr_t address)
{
	for (int i = 0; i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD &&
		    address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* Code that was not built to be moved has links in its text. */
static bool is_data(const struct file *file, uintptr_t address)
{
	const ElfW(Phdr) *segment = cb_segment_at(file->info, address);
	return segment && segment->p_flags & PF_W;
}

static void store(const struct file *file, void **place, void *value)
{
	uintptr_t page = cb_page_of((uintptr_t)place);
	bool sealed = page >= file->sealed && page < file->sealed_end;
	if (sealed && mprotect(cb_pointer(page), 1, PROT_READ | PROT_WRITE))
		return;
	*place = value;
	if (sealed)
		mprotect(cb_pointer(page), 1, PROT_READ);
}

static void relink_table(const struct file *file, const ElfW(Rela) * table, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*table); i++) {
		unsigned type = ELF64_R_TYPE(table[i].r_info);
		const ElfW(Sym) *symbol = &file->symbols[ELF64_R_SYM(table[i].r_info)];
		uintptr_t place = file->base + table[i].r_offset;
		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		     type != R_X86_64_64) ||
		    symbol->st_shndx != SHN_UNDEF || !is_data(file, place))
			continue;
		struct cb_link link = { file->names + symbol->st_name, cb_pointer(place),
					type == R_X86_64_JUMP_SLOT  ? CB_LINK_PLT
					: type == R_X86_64_GLOB_DAT ? CB_LINK_GOT
								    : CB_LINK_DATA };
		void *value = file->choose(&link);
		if (value)
			store(file, link.place, value);
	}
}

static uintptr_t dynamic_value(const ElfW(Dyn) * entry, long tag)
{
	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_un.d_val;
}

/* glibc has added the base to these, unless it cannot write to them. */
static const void *dynamic_address(const struct file *file, const ElfW(Dyn) * entries, long tag)
{
	uintptr_t value = dynamic_value(entries, tag);
	return cb_pointer(value < file->base ? value + file->base : value);
}

bool cb_is_left_alone(const char *path)
{
	static const char *const prefixes[] = { "libc.so", "libc-2.", "ld-", "libmcount",
						"callblame-preload" };
	const char *name = basename(path);
	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static int relink_file(struct dl_phdr_info *info, size_t size, void *choose)
{
	(void)size;
	struct file file = { info->dlpi_addr, .info = info, .choose = choose };
	const ElfW(Dyn) *entries = NULL;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
		uintptr_t start = file.base + segment->p_vaddr;
		if (segment->p_type == PT_DYNAMIC)
			entries = cb_pointer(start);
		if (segment->p_type != PT_GNU_RELRO)
			continue;
		file.sealed = cb_page_of(start);
		file.sealed_end = cb_page_of(start + segment->p_memsz);
	}
	if (!entries || cb_is_left_alone(info->dlpi_name))
		return 0;
	file.symbols = dynamic_address(&file, entries, DT_SYMTAB);
	file.names = dynamic_address(&file, entries, DT_STRTAB);
	relink_table(&file, dynamic_address(&file, entries, DT_RELA),
		     dynamic_value(entries, DT_RELASZ));
	relink_table(&file, dynamic_address(&file, entries, DT_JMPREL),
		     dynamic_value(entries, DT_PLTRELSZ));
	return 0;
}

void cb_relink(void *(*choose)(const struct cb_link *link))
{
	dl_iterate_phdr(relink_file, choose);
}

#endif
