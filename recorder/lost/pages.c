#include "recorder/lost/pages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

/* It lacks PROT_READ, as all the recorder's memory does: see cb_pages_take(). */
CB_COLD bool cb_scratch_grow(void *items, size_t *size)
{
	void *old, *grown;
	memcpy(&old, items, sizeof(old));
	size_t larger = *size ? 2 * *size : CB_SCRATCH_STEP;
	grown = cb_mapped(old ? CB_SYSCALL(mremap, old, *size, larger, MREMAP_MAYMOVE)
			      : CB_SYSCALL(mmap, NULL, larger, PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	if (!grown)
		return false;
	memcpy(items, &grown, sizeof(grown));
	*size = larger;
	return true;
}

void cb_scratch_free(void *items, size_t size)
{
	if (items)
		CB_SYSCALL(munmap, items, size);
}

long cb_scratch_read_open(cb_scratch_text *text, long fd)
{
	long length = 1;
	for (text->count = 0; length > 0; text->count += length > 0 ? (size_t)length : 0) {
		if (!CB_SCRATCH_RESERVE(text, CB_PAGE))
			return -ENOMEM;
		length = CB_SYSCALL(read, fd, text->items + text->count, text->size - text->count);
	}
	text->items[text->count] = '\0';
	return length;
}

long cb_scratch_read(cb_scratch_text *text, long folder, const char *path)
{
	long fd = CB_SYSCALL(openat, folder, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fd;
	long result = cb_scratch_read_open(text, fd);
	CB_SYSCALL(close, fd);
	return result;
}

enum cb_scan_result cb_scan_result_of(long result)
{
	if (result >= 0)
		return CB_SCAN_DONE;
	if (result == -ENOMEM)
		return CB_SCAN_NO_ROOM;
	return result == -CB_FORBIDDEN ? CB_SCAN_SECCOMP : CB_SCAN_NO_PROC;
}

void cb_pages_open(struct cb_pages *pages)
{
	struct sysinfo system = { .totalswap = 1 };
	pages->pagemap =
		CB_SYSCALL(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
	if (pages->pagemap < 0)
		CB_SYSCALL(sysinfo, &system);
	pages->may_be_swapped = system.freeswap != system.totalswap;
}

/* A process that is not dumpable cannot open its own pagemap. mincore() misses swapped pages. */
void cb_pages_ask(struct cb_pages *pages, uintptr_t start, size_t count)
{
	long size = (long)(count * sizeof(*pages->entries));
	if (CB_SYSCALL(pread64, pages->pagemap, pages->entries, size,
		       start / cb_page_size * sizeof(*pages->entries)) == size)
		for (size_t i = 0; i < count; i++)
			pages->touched[i] = !!(pages->entries[i] & PRESENT_OR_SWAPPED);
	else if (pages->may_be_swapped ||
		 CB_SYSCALL(mincore, start, count * cb_page_size, pages->touched))
		memset(pages->touched, 1, count);
}

void cb_pages_close(const struct cb_pages *pages)
{
	if (pages->pagemap >= 0)
		CB_SYSCALL(close, pages->pagemap);
}
