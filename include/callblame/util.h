/* Scope guards, growing arrays and text buffers. */
#ifndef CALLBLAME_UTIL_H
#define CALLBLAME_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "callblame/error.h"

#define CB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline void cb_free_guard(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cb_fclose_guard(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void cb_close_guard(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define CB_AUTO_FREE __attribute__((cleanup(cb_free_guard)))
#define CB_AUTO_CLOSE __attribute__((cleanup(cb_fclose_guard)))
#define CB_AUTO_FD __attribute__((cleanup(cb_close_guard)))

/* Declares a zeroed `struct TYPE NAME` that TYPE_deinit() releases at the end of the scope. */
#define CB_SCOPED(type, name) __attribute__((cleanup(type##_deinit))) struct type name = { 0 }

/* Resizes the array that `array` points to. New items are not set, so they take no memory until
 * they are. On failure the array is unchanged. */
struct cb_error *cb_resize(void *array, size_t count, size_t item_size);

/* Makes room for `needed` items in the array that `array` points to. New items are zero.
 * On failure the array is unchanged. */
struct cb_error *cb_grow(void *array, size_t *capacity, size_t needed, size_t item_size);

/* The same, with no call if there is room. */
static inline struct cb_error *cb_reserve(void *array, size_t *capacity, size_t needed,
					  size_t item_size)
{
	return needed <= *capacity ? NULL : cb_grow(array, capacity, needed, item_size);
}

/* A growing array; zero is empty, and free(items) releases it. */
#define CB_ARRAY(type)                                                                             \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define CB_RESERVE(array, needed)                                                                  \
	cb_reserve(&(array)->items, &(array)->capacity, needed, sizeof(*(array)->items))

/* Appends a value. Evaluates to NULL or an error. */
#define CB_PUSH(array, ...)                                                                        \
	({                                                                                         \
		struct cb_error *cb_push_ = CB_RESERVE(array, (array)->count + 1);                 \
		if (!cb_push_)                                                                     \
			(array)->items[(array)->count++] = __VA_ARGS__;                            \
		cb_push_;                                                                          \
	})

#define CB_EACH(item, array)                                                                       \
	for (__typeof__(*(array)->items) *item = (array)->items,                                   \
					 *item##_end = item ? item + (array)->count : NULL;        \
	     item != item##_end; item++)

/* qsort() that accepts an empty, unallocated array. */
#define CB_SORT(array, compare)                                                                    \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare)  \
			: (void)0)

/* -1, 0 or 1, for comparison functions. */
#define CB_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* 2^64 over the golden ratio, the factor of Fibonacci hashing. */
#define CB_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Scatters a key's bits, for hash tables. */
static inline uint64_t cb_mix(uint64_t key)
{
	key *= CB_GOLDEN_RATIO;
	return key ^ key >> 32;
}

/* Text under construction; zero is empty. Appending cannot fail: a lack of memory is kept
 * until cb_buf_check() asks for it. */
struct cb_buf {
	char *data;
	size_t length, capacity;
	bool failed;
};

void cb_buf_add(struct cb_buf *buf, const char *bytes, size_t length);
void cb_buf_puts(struct cb_buf *buf, const char *text);
void cb_buf_number(struct cb_buf *buf, uint64_t number); /* in decimal */
void cb_buf_printf(struct cb_buf *buf, const char *format, ...) CB_PRINTF(2, 3);
void cb_buf_truncate(struct cb_buf *buf, size_t length);
void cb_buf_deinit(struct cb_buf *buf);

static inline struct cb_error *cb_buf_check(const struct cb_buf *buf)
{
	return buf->failed ? &cb_no_memory : NULL;
}

/* Always a C string; it lasts until the next change. */
static inline const char *cb_buf_text(const struct cb_buf *buf)
{
	return buf->data ? buf->data : "";
}

static inline bool cb_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* `ret` needs room for two digits to a byte, and a NUL. */
void cb_spell_hex(const uint8_t *bytes, size_t length, char *ret);

bool cb_ends_with(const char *text, const char *suffix);

/* Whether `word` is one of the NULL-terminated `words`. */
bool cb_is_one_of(const char *word, const char *const *words);

/* The length of the first of the NULL-terminated `prefixes` that starts `text`, or 0. */
size_t cb_prefix_among(const char *text, const char *const *prefixes);

/* Whether any of the NULL-terminated `parts` is in `text`. */
bool cb_contains_any(const char *text, const char *const *parts);

/* The part after the last slash. */
const char *cb_basename(const char *path);

/* Whether two paths lead to one regular file. */
bool cb_same_file(const char *a, const char *b);

/* As pread, but short only at the end of the file. 9p and FUSE may give less than was asked for. */
ssize_t cb_read_at(int fd, void *buffer, size_t size, uint64_t offset);

/* Cuts white space from both ends, in place. */
char *cb_trim(char *text);

/* Reads a whole string of decimal digits. False if it is anything else, or past 64 bits. */
bool cb_parse_u64(const char *text, uint64_t *ret);

#endif
