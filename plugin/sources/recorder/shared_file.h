/* The command's side of the file that it shares with the recorders. A program can write over any of
 * it, so what the command relies on is kept here. */
#ifndef CALLBLAME_RECORDER_SHARED_FILE_H
#define CALLBLAME_RECORDER_SHARED_FILE_H

#include <linux/futex.h>

#include "callblame/recorder.h"
#include "callblame/util.h"
#include "sources/recorder/units.h"

/* Zero is closed. */
struct cb_shared_file {
	struct cb_shared *header;
	uint64_t header_size, size;
	int fd;
	char settings[offsetof(struct cb_shared, command)]; /* the header's fixed part */
	struct cb_units units;
	struct cb_units adopted; /* the chunks that the command has accepted, in private memory */
	/* The file is mapped in windows, so that it takes no more addresses than it has used. */
	CB_ARRAY(char *) windows;
	uint64_t plans_next, plans_end;
	uint32_t tid; /* of the thread that holds the robust futex */
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
};

/* A chunk that the command has taken in. */
struct cb_mapped_chunk {
	void *start;
	uint64_t offset, size;
	int64_t charge; /* what the recorder charged against the room */
};

/* The calling thread must last as long as the file: processes stop recording when it ends. */
struct cb_error *cb_shared_file_open(struct cb_shared_file *file);

/* Comes once the header is filled in. From then on its fields before `command` must not change. */
void cb_shared_file_seal(struct cb_shared_file *file);

/* False if the header was written over, which can stop the recorders without a word. It is false
 * after a hang-up too. */
bool cb_shared_file_is_intact(const struct cb_shared_file *file);

/* Tells the recorders that the command is gone. */
void cb_shared_file_hang_up(struct cb_shared_file *file);

/* Sets *ret to the bytes at an offset, or to NULL if no chunk can start there. They reach to the
 * end of a unit. */
struct cb_error *cb_shared_file_peek(struct cb_shared_file *file, uint64_t offset, void **ret);

/* Sets chunk->start, or leaves it NULL if no recorder can have made such a chunk. */
struct cb_error *cb_shared_file_adopt(struct cb_shared_file *file, struct cb_mapped_chunk *chunk);

/* Frees a chunk's memory, for another to use. */
void cb_shared_file_discard(struct cb_shared_file *file, const struct cb_mapped_chunk *chunk);

/* Writes bytes that stay for good, and sets *ret to their offset, or to 0 if there is no room. */
struct cb_error *cb_shared_file_store(struct cb_shared_file *file, const void *bytes, size_t size,
				      uint64_t *ret);

/* Writes bytes in place of those that `chunk` held, if any. They stay until it is discarded. Its
 * offset is 0 if there are none, or if there is no room. */
struct cb_error *cb_shared_file_lend(struct cb_shared_file *file, const void *bytes, size_t size,
				     struct cb_mapped_chunk *chunk);

void cb_shared_file_deinit(struct cb_shared_file *file);

#endif
