#include "sources/recorder/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* The file is sparse: only what is written takes memory. */
#define FILE_SIZE (UINT64_C(16) << 30)
/* Chunks are aligned to their size, so each lies whole in one window. */
#define WINDOW_SIZE (UINT64_C(4) << 20)
#define FEWEST_UNITS 8

/* Calls set_robust_list itself: a robust pthread mutex would keep pointers in the shared file. */
static struct cb_error *hold_robust_futex(struct cb_shared_file *file)
{
	file->robust_entry.next = &file->robust_head.list;
	file->robust_head = (struct robust_list_head){
		{ &file->robust_entry },
		.futex_offset = (char *)&file->header->command - (char *)&file->robust_entry,
	};
	file->header->command = file->tid = (uint32_t)gettid();
	return syscall(SYS_set_robust_list, &file->robust_head, sizeof(file->robust_head))
		       ? cb_error_os(errno, "cannot lock the recorder's memory")
		       : NULL;
}

static struct cb_error *create(struct cb_shared_file *file)
{
	void *header = MAP_FAILED;
	int fd = memfd_create("callblame", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 && !ftruncate(fd, (off_t)file->size) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		header = mmap(NULL, file->header_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (header == MAP_FAILED) {
		struct cb_error *err = cb_error_os(errno, "cannot make the recorder's memory");
		cb_close_guard(&fd);
		return err;
	}
	file->header = header;
	file->fd = fd;
	return NULL;
}

struct cb_error *cb_shared_file_open(struct cb_shared_file *file)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
	getrlimit(RLIMIT_FSIZE, &limit);
	uint64_t unit = MAX(CB_SMALLEST_UNIT, (uint64_t)getpagesize());
	uint64_t count = MIN(FILE_SIZE, limit.rlim_cur) / unit, words = howmany(count, 64);
	if (count < FEWEST_UNITS)
		return cb_error_new(
			"the limit on file size (ulimit -f) leaves the recorder no room");
	file->size = count * unit;
	file->header_size = sizeof(struct cb_shared) + words * sizeof(uint64_t);
	file->adopted = (struct cb_units){ calloc(words, sizeof(_Atomic uint64_t)), words, unit };
	if (!file->adopted.taken)
		return &cb_no_memory;
	CB_TRY(create(file));
	*file->header = (struct cb_shared){ CB_SHARED_MAGIC, file->header_size, unit, words,
					    .page_size = (uint64_t)getpagesize() };
	snprintf(file->header->path, sizeof(file->header->path), "/proc/%d/fd/%d", getpid(),
		 file->fd);
	file->units = (struct cb_units){ file->header->taken, words, unit };
	/* The header, and what the bitmap covers beyond the file, are taken for good. */
	for (int both = 0; both < 2; both++) {
		const struct cb_units *units = both ? &file->units : &file->adopted;
		cb_units_take_at(units, 0, file->header_size);
		cb_units_take_at(units, file->size, 64 * words * unit - file->size);
	}
	return hold_robust_futex(file);
}

void cb_shared_file_seal(struct cb_shared_file *file)
{
	memcpy(file->settings, file->header, sizeof(file->settings));
}

bool cb_shared_file_is_intact(const struct cb_shared_file *file)
{
	return file->header->command == file->tid &&
	       !memcmp(file->settings, (const char *)file->header, sizeof(file->settings));
}

void cb_shared_file_hang_up(struct cb_shared_file *file)
{
	file->header->command = 0;
}

struct cb_error *cb_shared_file_peek(struct cb_shared_file *file, uint64_t offset, void **ret)
{
	*ret = NULL;
	if (offset % file->units.unit || offset >= file->size)
		return NULL;
	size_t index = offset / WINDOW_SIZE;
	CB_TRY(CB_RESERVE(&file->windows, index + 1));
	file->windows.count = MAX(file->windows.count, index + 1);
	char **window = &file->windows.items[index];
	if (!*window) {
		char *mapped = mmap(NULL, WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd,
				    (off_t)(index * WINDOW_SIZE));
		if (mapped == MAP_FAILED)
			return cb_error_os(errno, "cannot map the recorder's memory");
		*window = mapped;
	}
	*ret = *window + offset % WINDOW_SIZE;
	return NULL;
}

struct cb_error *cb_shared_file_adopt(struct cb_shared_file *file, struct cb_mapped_chunk *chunk)
{
	CB_TRY(cb_shared_file_peek(file, chunk->offset, &chunk->start));
	if (chunk->start &&
	    (chunk->size > MIN(CB_LARGEST_CHUNK, WINDOW_SIZE - chunk->offset % WINDOW_SIZE) ||
	     !cb_units_take_at(&file->adopted, chunk->offset, chunk->size)))
		chunk->start = NULL;
	return NULL;
}

void cb_shared_file_discard(struct cb_shared_file *file, const struct cb_mapped_chunk *chunk)
{
	file->header->room += chunk->charge;
	if (fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)chunk->offset,
		      (off_t)roundup(chunk->size, file->units.unit)))
		return;
	cb_units_give(&file->adopted, chunk->offset, chunk->size);
	cb_units_give(&file->units, chunk->offset, chunk->size);
}

struct cb_error *cb_shared_file_store(struct cb_shared_file *file, const void *bytes, size_t size,
				      uint64_t *ret)
{
	*ret = 0;
	uint64_t padded = roundup(size, CB_RECORD_ALIGNMENT);
	if (file->plans_end - file->plans_next < padded) {
		uint64_t offset = cb_units_take(&file->units, padded);
		if (!offset || !cb_units_take_at(&file->adopted, offset, padded)) {
			file->header->out_of_room = true;
			return NULL;
		}
		file->plans_next = offset;
		file->plans_end = offset + roundup(padded, file->units.unit);
	}
	if (pwrite(file->fd, bytes, size, (off_t)file->plans_next) != (ssize_t)size)
		return cb_error_os(errno, "cannot write to the recorder's memory");
	file->header->room -= (int64_t)padded;
	*ret = file->plans_next;
	file->plans_next += padded;
	return NULL;
}

struct cb_error *cb_shared_file_lend(struct cb_shared_file *file, const void *bytes, size_t size,
				     struct cb_mapped_chunk *chunk)
{
	if (chunk->offset)
		cb_shared_file_discard(file, chunk);
	uint64_t offset = size ? cb_units_take(&file->units, size) : 0;
	*chunk = (struct cb_mapped_chunk){ 0 };
	if (!offset || !cb_units_take_at(&file->adopted, offset, size))
		return NULL;
	*chunk = (struct cb_mapped_chunk){ NULL, offset, size, 0 };
	return pwrite(file->fd, bytes, size, (off_t)offset) == (ssize_t)size
		       ? NULL
		       : cb_error_os(errno, "cannot write to the recorder's memory");
}

void cb_shared_file_deinit(struct cb_shared_file *file)
{
	CB_EACH (window, &file->windows)
		if (*window)
			munmap(*window, WINDOW_SIZE);
	free(file->windows.items);
	free(file->adopted.taken);
	if (!file->header)
		return;
	cb_shared_file_hang_up(file);
	syscall(SYS_set_robust_list, NULL, sizeof(file->robust_head));
	munmap(file->header, file->header_size);
	close(file->fd);
}
