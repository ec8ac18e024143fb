/* The scan's own memory, and which of the program's pages are worth reading. */
#ifndef CALLBLAME_RECORDER_LOST_PAGES_H
#define CALLBLAME_RECORDER_LOST_PAGES_H

#include "recorder/lost/machine.h"

/* A growing array in a mapping of its own. Zero is empty. */
#define CB_SCRATCH(type)                                                                           \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, size; /* the latter in bytes */                                      \
	}

#define CB_SCRATCH_RESERVE(array, more)                                                            \
	(CB_LIKELY(((array)->count + (more)) * sizeof(*(array)->items) <= (array)->size) ||        \
	 cb_scratch_grow(&(array)->items, &(array)->size))

/* Adds at least CB_SCRATCH_STEP bytes. On failure the array is unchanged. */
#define CB_SCRATCH_STEP (64 << 10)
bool cb_scratch_grow(void *items, size_t *size);
void cb_scratch_free(void *items, size_t size);

typedef CB_SCRATCH(char) cb_scratch_text;

/* Each replaces the text with all that can be read, and a NUL that is not counted. It returns 0 or
 * minus an errno. */
long cb_scratch_read(cb_scratch_text *text, long folder, const char *path);
long cb_scratch_read_open(cb_scratch_text *text, long fd);

/* For a system call on /proc. */
enum cb_scan_result cb_scan_result_of(long result);

#define CB_WINDOW_PAGES 512

struct cb_pages {
	long pagemap; /* a descriptor, or minus an errno */
	bool may_be_swapped;
	uint8_t touched[CB_WINDOW_PAGES];
	uint64_t entries[CB_WINDOW_PAGES];
};

void cb_pages_open(struct cb_pages *pages);

/* Sets touched[i] to whether page i from `start` can hold anything that the program wrote. To read
 * any other would take time, and could make it resident or wait for a userfaultfd. */
void cb_pages_ask(struct cb_pages *pages, uintptr_t start, size_t count);

void cb_pages_close(const struct cb_pages *pages);

#endif
