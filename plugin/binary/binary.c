/* Opening an ELF file, and its headers. */
#include "callblame/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>

#include "binary/debug_info.h"

static struct cb_error *libelf_error(void)
{
	return errno == ENOMEM ? &cb_no_memory : cb_error_new("%s", elf_errmsg(-1));
}

static struct cb_error *read_build_id(struct cb_binary *binary, const GElf_Phdr *segment)
{
	errno = 0;
	/* Not by p_align: mold puts notes that are aligned to 4 bytes in a segment aligned to 8. */
	Elf_Data *data = elf_getdata_rawchunk(binary->elf, (int64_t)segment->p_offset,
					      segment->p_filesz, ELF_T_NHDR);
	GElf_Nhdr note;
	size_t at = 0, name, id;
	while (data && (at = gelf_getnote(data, at, &note, &name, &id))) {
		const uint8_t *bytes = data->d_buf;
		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			continue;
		for (size_t i = 0; i < note.n_descsz && i < sizeof(binary->build_id) / 2; i++)
			snprintf(binary->build_id + 2 * i, 3, "%02x", bytes[id + i]);
	}
	return !data && errno == ENOMEM ? &cb_no_memory : NULL;
}

static struct cb_error *read_segment(struct cb_binary *binary, GElf_Phdr *header)
{
	header->p_offset = MIN(header->p_offset, binary->size);
	header->p_filesz = MIN(header->p_filesz, binary->size - header->p_offset);
	const uint8_t *bytes = binary->image + header->p_offset;
	if (header->p_type == PT_INTERP && memchr(bytes, 0, header->p_filesz))
		binary->interpreter = (const char *)bytes;
	if (header->p_type == PT_NOTE)
		return read_build_id(binary, header);
	if (header->p_type == PT_GNU_EH_FRAME)
		binary->eh_frame_hdr = (struct cb_range){ header->p_vaddr, header->p_filesz };
	if (header->p_type != PT_LOAD)
		return NULL;
	struct cb_segment segment = {
		.address = header->p_vaddr,
		.memory_size = header->p_memsz,
		.offset = header->p_offset,
		.file_size = header->p_filesz,
		.executable = header->p_flags & PF_X,
		.writable = header->p_flags & PF_W,
	};
	return CB_PUSH(&binary->segments, segment);
}

static struct cb_error *read_sections(struct cb_binary *binary)
{
	static const char *const plts[] = { ".plt", ".plt.sec", ".plt.got", ".iplt", NULL };
	size_t names;
	binary->stripped = true;
	if (elf_getshdrstrndx(binary->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header))
			return libelf_error();
		binary->stripped &= header.sh_type != SHT_SYMTAB;
		const char *name = elf_strptr(binary->elf, names, header.sh_name);
		struct cb_range range = { header.sh_addr, header.sh_size };
		if (!name)
			continue;
		binary->has_dwarf |=
			header.sh_type != SHT_NOBITS &&
			(!strcmp(name, ".debug_info") || !strcmp(name, ".zdebug_info"));
		/* The files of `perf inject --jit` have one segment, and the note outside it. */
		if (!strcmp(name, ".note.gnu.build-id") && binary->segments.count == 1 &&
		    !*binary->build_id)
			CB_TRY(read_build_id(binary, &(GElf_Phdr){ .p_offset = header.sh_offset,
								   .p_filesz = header.sh_size }));
		else if (!strcmp(name, ".got"))
			binary->got = range;
		else if (!strcmp(name, ".rodata"))
			binary->rodata = range;
		else if (!strcmp(name, ".gnu_debugdata") && header.sh_type == SHT_PROGBITS)
			binary->mini_debug.section =
				(struct cb_range){ header.sh_offset, header.sh_size };
		else if (!strcmp(name, ".eh_frame"))
			binary->eh_frame = range;
		else if (cb_is_one_of(name, plts))
			CB_TRY(CB_PUSH(&binary->plts, range));
	}
	return NULL;
}

static struct cb_error *read_headers(struct cb_binary *binary)
{
	GElf_Ehdr file;
	if (!binary->elf)
		return libelf_error();
	if (elf_kind(binary->elf) != ELF_K_ELF)
		return cb_error_os(ENOEXEC, "not an ELF file");
	binary->image = (const uint8_t *)elf_rawfile(binary->elf, &binary->size);
	if (!binary->image || !gelf_getehdr(binary->elf, &file))
		return libelf_error();
	binary->arch = file.e_ident[EI_CLASS] == ELFCLASS64 ? cb_arch_of_elf(file.e_machine) : NULL;
	binary->fixed = file.e_type == ET_EXEC;
	binary->entry = file.e_entry;
	for (int i = 0; i < file.e_phnum; i++) {
		GElf_Phdr header;
		if (!gelf_getphdr(binary->elf, i, &header))
			return libelf_error();
		CB_TRY(read_segment(binary, &header));
	}
	return read_sections(binary);
}

struct cb_error *cb_binary_open(struct cb_binary *binary, const char *path)
{
	/* O_NONBLOCK: a path from a recording may name a FIFO by now. */
	CB_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return cb_error_os(errno, "cannot open %s", path);
	if (!(binary->path = strdup(path)))
		return &cb_no_memory;
	elf_version(EV_CURRENT);
	errno = 0;
	/* Writable, or the kernel would put anyone's uprobe breakpoints into what we read. */
	binary->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	/* ELF_C_FDREAD: libelf has no more use for the descriptor. */
	bool failed = binary->elf && elf_cntl(binary->elf, ELF_C_FDREAD);
	return cb_error_wrap(failed ? libelf_error() : read_headers(binary), "cannot read %s",
			     path);
}

struct cb_error *cb_binary_parse(struct cb_binary *binary, const char *path, const void *image,
				 size_t size)
{
	if (path && !(binary->path = strdup(path)))
		return &cb_no_memory;
	elf_version(EV_CURRENT);
	errno = 0;
	binary->elf = elf_memory((char *)image, size);
	return read_headers(binary);
}

bool cb_binary_is_at(const struct cb_binary *binary, const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return false;
	struct cb_file_version now = cb_file_version(&status);
	return !memcmp(&now, &binary->version, sizeof(now));
}

bool cb_binary_was_overwritten(const struct cb_binary *binary, const char *path)
{
	struct stat now;
	return !binary->copied && !stat(path, &now) && now.st_dev == binary->version.device &&
	       now.st_ino == binary->version.inode && !cb_binary_is_at(binary, path);
}

void cb_binary_unload(struct cb_binary *binary)
{
	cb_dwarf_destroy(binary->dwarf);
	binary->dwarf = NULL;
	free(binary->functions.items);
	free(binary->imports.items);
	memset(&binary->functions, 0, sizeof(binary->functions));
	memset(&binary->imports, 0, sizeof(binary->imports));
	binary->symbols_loaded = false;
}

void cb_binary_deinit(struct cb_binary *binary)
{
	cb_binary_unload(binary);
	free(binary->path);
	free(binary->segments.items);
	free(binary->plts.items);
	free(binary->got_slots.items);
	free(binary->unwind_index);
	free(binary->heap.proven.items);
	free(binary->heap.mappers.items);
	free(binary->heap.inlined);
	free(binary->heap.holder);
	free(binary->heap.doubted_free);
	elf_end(binary->mini_debug.elf);
	free(binary->mini_debug.image);
	elf_end(binary->elf);
	*binary = (struct cb_binary){ 0 };
}

bool cb_binary_in_plt(const struct cb_binary *binary, uint64_t address)
{
	CB_EACH (plt, &binary->plts)
		if (cb_range_holds(*plt, address))
			return true;
	return false;
}

const uint8_t *cb_binary_bytes(const struct cb_binary *binary, uint64_t address, size_t *available)
{
	CB_EACH (segment, &binary->segments) {
		uint64_t within = address - segment->address;
		if (within < segment->file_size) {
			*available = segment->file_size - within;
			return binary->image + segment->offset + within;
		}
	}
	*available = 0;
	return NULL;
}

struct cb_code cb_binary_code(const struct cb_binary *binary, struct cb_range range)
{
	size_t available;
	const uint8_t *bytes = cb_binary_bytes(binary, range.start, &available);
	return (struct cb_code){ bytes, MIN(available, range.size), range.start,
				 .arch = binary->arch };
}

bool cb_binary_address_of(const struct cb_binary *binary, uint64_t offset, uint64_t *ret)
{
	CB_EACH (segment, &binary->segments) {
		if (offset - segment->offset < segment->file_size) {
			*ret = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool cb_binary_offset_of(const struct cb_binary *binary, uint64_t address, uint64_t *ret)
{
	size_t available;
	const uint8_t *bytes = cb_binary_bytes(binary, address, &available);
	if (bytes)
		*ret = (uint64_t)(bytes - binary->image);
	return bytes;
}
