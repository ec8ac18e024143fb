/* Writes the bytes of a made-up perf recording. */
#ifndef CALLBLAME_TESTS_PERF_BYTES_H
#define CALLBLAME_TESTS_PERF_BYTES_H

#include <sys/mman.h>

#include "callblame/util.h"

static inline void put_u64s(struct cb_buf *buf, const uint64_t *values, size_t count)
{
	cb_buf_add(buf, (const char *)values, count * sizeof(*values));
}

#define PUT(buf, ...)                                                                              \
	put_u64s(buf, (const uint64_t[]){ __VA_ARGS__ },                                           \
		 CB_COUNT(((const uint64_t[]){ __VA_ARGS__ })))

/* A new descriptor for a regular file with these bytes. */
static inline int file_of(const char *bytes, size_t length)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);
	if (fd < 0 || pwrite(fd, bytes, length, 0) != (ssize_t)length)
		abort();
	return fd;
}

#endif
