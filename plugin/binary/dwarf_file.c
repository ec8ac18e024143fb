#include "binary/dwarf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <setjmp.h>

#include "binary/debug_file.h"
#include "binary/debug_info.h"

static _Thread_local jmp_buf *escape;

__attribute__((noreturn)) static void give_up(void)
{
	longjmp(*escape, 1);
}

void cb_dwarf_protect(Dwarf *dwarf)
{
	if (dwarf)
		dwarf_new_oom_handler(dwarf, give_up);
}

struct cb_error *cb_dwarf_guard(cb_dwarf_work *work, struct cb_dwarf *dwarf, const void *query)
{
	jmp_buf here;
	struct cb_error *err = &cb_no_memory;
	escape = &here;
	errno = 0;
	if (!setjmp(here))
		err = work(dwarf, query);
	else
		dwarf->file.broken = true;
	escape = NULL;
	return !err && errno == ENOMEM ? &cb_no_memory : err;
}

/* libdw inflates every compressed section at once, and these are a third of them. */
static void hide_unused_sections(struct cb_dwarf_file *file, Elf *elf)
{
	static const char *const unused[] = { ".debug_loc", ".debug_mac", ".debug_pub", NULL };
	size_t names;
	if (elf_getshdrstrndx(elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		const char *name = elf_strptr(elf, names, header.sh_name);
		file->compressed = true;
		header.sh_type = SHT_NOBITS;
		if (name && cb_prefix_among(name, unused))
			gelf_update_shdr(section, &header);
	}
}

/* libdw finds a file's other parts, such as .dwo files, in the folder of its descriptor. So the
 * file is opened again, unless `path` no longer leads to `binary`, which may be NULL. */
static Dwarf *open_dwarf(struct cb_dwarf_file *file, const char *path,
			 const struct cb_binary *binary, Elf **elf)
{
	bool moved = binary && !cb_binary_is_at(binary, path);
	CB_AUTO_FD int fd = moved ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	*elf = moved ? elf_memory((char *)binary->image, binary->size)
		     : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (!*elf)
		return NULL;
	if (binary && !moved)
		cb_binary_overlay_copy(binary, elf_rawfile(*elf, NULL));
	hide_unused_sections(file, *elf);
	cb_zstd_sections_inflate(&file->inflated, *elf);
	Dwarf *dwarf = dwarf_begin_elf(*elf, DWARF_C_READ, NULL);
	elf_cntl(*elf, ELF_C_FDREAD);
	return dwarf;
}

static bool has_build_id(Dwarf *dwarf, const void *id, ssize_t length)
{
	const void *own;
	return dwarf && dwelf_elf_gnu_build_id(dwarf_getelf(dwarf), &own) == length &&
	       !memcmp(own, id, (size_t)length);
}

/* libdw takes whatever file has the name, and does not ask debuginfod. */
static struct cb_error *open_shared(struct cb_dwarf_file *file)
{
	const char *name;
	const void *id;
	ssize_t length = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &name, &id);
	if (length <= 0 || has_build_id(dwarf_getalt(file->dwarf), id, length))
		return NULL;
	CB_SCOPED(cb_buf, hex);
	for (ssize_t i = 0; i < length; i++)
		cb_buf_printf(&hex, "%02x", ((const uint8_t *)id)[i]);
	CB_TRY(cb_buf_check(&hex));
	CB_AUTO_FREE char *path = NULL;
	CB_TRY(cb_find_debug_file(hex.data, &path));
	file->shared = path ? open_dwarf(file, path, NULL, &file->shared_elf) : NULL;
	if (has_build_id(file->shared, id, length)) {
		dwarf_setalt(file->dwarf, file->shared);
		return NULL;
	}
	cb_dwarf_file_deinit(file);
	file->unreadable = "the file that dwz made for it is missing, or another build's";
	return NULL;
}

struct cb_error *cb_dwarf_file_open(struct cb_dwarf_file *file, const struct cb_binary *binary)
{
	if (!binary->path)
		return NULL;
	if (!binary->has_dwarf) {
		if (dwelf_elf_gnu_debuglink(binary->elf, &(GElf_Word){ 0 }) &&
		    !cb_binary_is_at(binary, binary->path))
			file->unreadable =
				"it was replaced while it ran, and its debug file is not found";
		return NULL;
	}
	errno = 0;
	file->dwarf = open_dwarf(file, binary->path, binary, &file->elf);
	if (errno == ENOMEM)
		return &cb_no_memory;
	if (!file->dwarf) {
		file->unreadable = file->elf ? dwarf_errmsg(-1) : "its file has gone";
		return NULL;
	}
	CB_TRY(open_shared(file));
	cb_dwarf_protect(file->dwarf);
	cb_dwarf_protect(dwarf_getalt(file->dwarf));
	return errno == ENOMEM ? &cb_no_memory : NULL;
}

void cb_dwarf_file_deinit(struct cb_dwarf_file *file)
{
	/* libdw drops its list of threads if it cannot grow it, and dwarf_end() then crashes. The
	 * error ends the command, so the handles are only kept where a leak checker finds them. */
	static Dwarf *volatile abandoned[2] __attribute__((unused));
	if (file->broken) {
		abandoned[0] = file->dwarf;
		abandoned[1] = file->shared;
	} else {
		dwarf_end(file->dwarf);
		dwarf_end(file->shared);
	}
	elf_end(file->elf);
	elf_end(file->shared_elf);
	cb_zstd_sections_deinit(&file->inflated);
	*file = (struct cb_dwarf_file){ 0 };
}
