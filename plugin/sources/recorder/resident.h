/* What /proc/PID/smaps and pagemap say of a process's resident pages. */
#ifndef CALLBLAME_RECORDER_RESIDENT_H
#define CALLBLAME_RECORDER_RESIDENT_H

#include "callblame/util.h"

enum cb_vma_kind {
	CB_VMA_ANONYMOUS, /* shared or not */
	CB_VMA_FILE,
	CB_VMA_BSS, /* anonymous, and just after a file's writable data */
	CB_VMA_HEAP,
	CB_VMA_STACK,
	CB_VMA_RECORDER,
};

/* One entry of smaps: the kernel's virtual memory area. */
struct cb_vma {
	uint64_t start, end;
	uint64_t resident; /* bytes */
	enum cb_vma_kind kind;
};

/* Zero is empty. */
struct cb_vmas {
	struct cb_vma *items; /* by address */
	size_t count, capacity;
	uint64_t resident; /* in all */
};

/* How to know the recorder's memory. */
struct cb_recorder_marks {
	uint64_t library;	/* its inode */
	uint64_t process_chunk; /* its offset in the shared file */
};

/* Closes `smaps`. Leaves the list empty if that cannot be read, or the process no longer maps the
 * chunk: it has ended, or runs another program. */
struct cb_error *cb_vmas_read(struct cb_vmas *vmas, int smaps, struct cb_recorder_marks marks);

void cb_vmas_deinit(struct cb_vmas *vmas);

/* The resident bytes of an area from `start` to `end`, and at most `most`. pagemap also counts a
 * page that was only read, and that has no memory of its own; smaps does not. */
uint64_t cb_vma_resident(const struct cb_vma *vma, int pagemap, uint64_t start, uint64_t end,
			 uint64_t most);

#endif
