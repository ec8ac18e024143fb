/* Reads a file or a pipe, gzipped or not, as bytes or as lines. */
#ifndef CALLBLAME_LINES_H
#define CALLBLAME_LINES_H

#include <stdatomic.h>

#include "callblame/util.h"

/* Zero is closed. */
struct cb_lines {
	const char *path; /* for messages; borrowed */
	uint64_t number;  /* of the line last returned, from 1 */
	bool unended;	  /* that line was the last and had no line end */
	/* The unread bytes are start..end, and a reader in a hurry may consume them itself. */
	char *buffer, *start, *end;
	bool at_end;			/* nothing follows `end` */
	atomic_uint_fast64_t *progress; /* if set, counts the bytes read */
	struct gzFile_s *file;
};

/* Takes ownership of `fd`, even on failure. */
struct cb_error *cb_lines_init(struct cb_lines *lines, int fd, const char *path);

/* Both open a regular file, and refuse anything that could block. */
struct cb_error *cb_open_regular(const char *path, int *ret);
struct cb_error *cb_lines_open(struct cb_lines *lines, const char *path);

void cb_lines_deinit(struct cb_lines *lines);

/* Reads on until `wanted` bytes, at most CB_MAX_LINE + 2, are unread or the input ends.
 * It moves the buffer's contents. A damaged or cut gzip stream is an error. */
struct cb_error *cb_lines_fill(struct cb_lines *lines, size_t wanted);

/* Sets *ret to the next line, or to NULL at the end. The line has no LF or CRLF, nor a BOM, ends
 * in a NUL, may be changed in place and lasts until the next call. `length` may be NULL.
 * A line over CB_MAX_LINE is an error. */
struct cb_error *cb_lines_next(struct cb_lines *lines, char **ret, size_t *length);

/* Puts "PATH:LINE: " before an error about the line last returned. NULL stays NULL. */
struct cb_error *cb_lines_blame(const struct cb_lines *lines, struct cb_error *err);

typedef struct cb_error *cb_line_handler(void *context, char *line);

/* Calls `handle` for each line, and adds the place to its errors. A NUL byte is an error. */
struct cb_error *cb_lines_each(struct cb_lines *lines, cb_line_handler *handle, void *context);

/* The same for a regular file. */
struct cb_error *cb_read_lines(const char *path, cb_line_handler *handle, void *context);

/* The same for a file that a program wrote, where a last line with no end shows a cut. */
struct cb_error *cb_read_whole_lines(const char *path, cb_line_handler *handle, void *context);

#endif
