#include "sources/recorder/launch.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include "sources/recorder/system.h"

/* The kernel reads this much of a file, and follows up to five scripts to a program. */
#define HEAD_SIZE 256
#define MOST_FILES 6

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for our own ELF header */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

union head {
	char text[HEAD_SIZE];
	ElfW(Ehdr) elf;
};

/* The loader has no interpreter either, but unlike a static program it has a DT_SONAME. */
static bool is_library(long fd, const ElfW(Phdr) * dynamic)
{
	ElfW(Dyn) entry = { 0 };
	for (size_t at = 0; at < dynamic->p_filesz && entry.d_tag != DT_SONAME; at += sizeof(entry))
		if (CB_SYSCALL(pread64, fd, &entry, sizeof(entry), dynamic->p_offset + at) <= 0)
			break;
	return entry.d_tag == DT_SONAME;
}

static enum cb_skip_reason check_loader(long fd, union head *head)
{
	ElfW(Ehdr) elf = head->elf;
	if (elf.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
	    elf.e_machine != __ehdr_start.e_machine)
		return CB_FOREIGN;
	ElfW(Phdr) dynamic = { 0 };
	for (unsigned i = 0; i < elf.e_phnum; i++) {
		ElfW(Phdr) segment = { 0 };
		if (CB_SYSCALL(pread64, fd, &segment, sizeof(segment),
			       elf.e_phoff + i * sizeof(segment)) == -CB_FORBIDDEN)
			return CB_SECCOMP;
		if (segment.p_type == PT_DYNAMIC)
			dynamic = segment;
		if (segment.p_type != PT_INTERP)
			continue;
		CB_SYSCALL(pread64, fd, head->text, HEAD_SIZE - 1, segment.p_offset);
		return cb_after(cb_file_name(head->text), "ld-musl") ? CB_FOREIGN : CB_NOT_SKIPPED;
	}
	return is_library(fd, &dynamic) ? CB_NOT_SKIPPED : CB_STATIC;
}

static const char *cut_interpreter(char *line)
{
	while (*line == ' ' || *line == '\t')
		line++;
	char *end = line;
	while (*end && *end != ' ' && *end != '\t' && *end != '\n')
		end++;
	*end = '\0';
	return line;
}

static bool changes_identity(const struct statx *file)
{
	return file->stx_mode & S_ISUID ||
	       (file->stx_mode & S_ISGID && file->stx_gid != CB_SYSCALL(getgid));
}

enum cb_skip_reason cb_launch_skip_reason(int folder, const char *path)
{
	union head head;
	for (int left = MOST_FILES; left; left--, folder = AT_FDCWD) {
		struct statx file = { 0 };
		long failure = CB_SYSCALL(statx, folder, path, 0, STATX_BASIC_STATS, &file);
		if (failure == -ENOENT && cb_after(path, "/proc/"))
			return CB_NO_ACCESS;
		if (failure == -ENOENT || failure == -ENOTDIR ||
		    (!failure && !S_ISREG(file.stx_mode)))
			return CB_NO_SUCH_FILE;
		long fd = CB_SYSCALL(openat, folder, path, O_RDONLY | O_CLOEXEC);
		head = (union head){ 0 };
		CB_SYSCALL(read, fd, head.text, HEAD_SIZE - 1);
		bool script = cb_after(head.text, "#!");
		enum cb_skip_reason skip_reason =
			cb_after(head.text, ELFMAG) ? check_loader(fd, &head) : CB_NOT_SKIPPED;
		CB_SYSCALL(close, fd);
		if (!script)
			return changes_identity(&file) ? CB_SET_ID : skip_reason;
		path = cut_interpreter(head.text + 2);
	}
	return CB_NO_SUCH_FILE;
}

const char *cb_launch_variable(char *const *environment, const char *name)
{
	const char *last = NULL;
	for (; environment && *environment; environment++)
		if (cb_after(*environment, name))
			last = cb_after(*environment, name);
	return last;
}

static size_t count_variables(char *const *environment)
{
	size_t count = 0;
	while (environment && environment[count])
		count++;
	return count;
}

/* FNV-1a. */
uint64_t cb_exec_id(const char *path, enum cb_skip_reason skip_reason)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325) + skip_reason;
	while (*path)
		hash = (hash ^ (uint8_t)*path++) * UINT64_C(0x100000001b3);
	return hash | 1;
}

size_t cb_launch_room(const struct cb_launch *launch)
{
	const size_t names =
		sizeof(CB_RECORDER_VARIABLE "::") + CB_HEX_DIGITS + sizeof(CB_PRELOAD_VARIABLE ":");
	return (count_variables(launch->environment) + 3) * sizeof(char *) + names +
	       cb_length(launch->shared->path) + cb_length(launch->shared->library) +
	       cb_length(launch->filters) +
	       cb_length(cb_launch_variable(launch->environment, CB_PRELOAD_VARIABLE));
}

char **cb_launch_environment(const struct cb_launch *launch, void *room)
{
	const struct cb_shared *shared = launch->shared;
	char *const *environment = launch->environment;
	size_t count = count_variables(environment);
	char **next = room, *text = (char *)(next + count + 3);
	const char *end = (char *)room + cb_launch_room(launch);
	for (size_t i = 0; i < count; i++)
		if (!cb_after(environment[i], CB_RECORDER_VARIABLE))
			*next++ = environment[i];

	*next++ = text;
	text = cb_put_hex(cb_append(text, end, CB_RECORDER_VARIABLE), launch->exec);
	text = cb_append(cb_append(text, end, ":"), end, shared->path);
	text = cb_append(cb_append(text, end, ":"), end, launch->filters) + 1;

	*next++ = text;
	text = cb_append(cb_append(text, end, CB_PRELOAD_VARIABLE), end, shared->library);
	const char *preload = cb_launch_variable(environment, CB_PRELOAD_VARIABLE);
	if (preload)
		cb_append(cb_append(text, end, ":"), end, preload);
	*next = NULL;
	return room;
}
