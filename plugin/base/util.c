#include "callblame/util.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>

#define SMALLEST_STEP (16 << 10)

struct cb_error *cb_resize(void *array, size_t count, size_t item_size)
{
	void *items;
	memcpy(&items, array, sizeof(items));
	if (!(items = reallocarray(items, count, item_size)))
		return &cb_no_memory;
	memcpy(array, &items, sizeof(items));
	return NULL;
}

struct cb_error *cb_grow(void *array, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return NULL;
	size_t room = 8;
	while (room < needed && room <= SIZE_MAX / 2)
		room *= 2;
	CB_TRY(cb_resize(array, MAX(room, needed), item_size));
	/* A page takes no memory until it is cleared, so that is done in smaller steps. */
	size_t larger = MIN(room, needed + MAX(needed / 16, SMALLEST_STEP / item_size));
	char *items;
	memcpy(&items, array, sizeof(items));
	memset(items + *capacity * item_size, 0, (larger - *capacity) * item_size);
	*capacity = larger;
	return NULL;
}

static bool make_room(struct cb_buf *buf, size_t more)
{
	if (!buf->failed && cb_grow(&buf->data, &buf->capacity, buf->length + more + 1, 1))
		buf->failed = true;
	return !buf->failed;
}

void cb_buf_add(struct cb_buf *buf, const char *bytes, size_t length)
{
	if (!make_room(buf, length))
		return;
	memcpy(buf->data + buf->length, bytes, length);
	buf->length += length;
	buf->data[buf->length] = '\0';
}

void cb_buf_puts(struct cb_buf *buf, const char *text)
{
	cb_buf_add(buf, text, strlen(text));
}

void cb_buf_number(struct cb_buf *buf, uint64_t number)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;
	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	cb_buf_add(buf, first, (size_t)(end - first));
}

void cb_buf_printf(struct cb_buf *buf, const char *format, ...)
{
	char small[128];
	va_list args;
	va_start(args, format);
	int length = vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if ((size_t)length < sizeof(small)) {
		cb_buf_add(buf, small, (size_t)length);
		return;
	}
	if (length < 0)
		buf->failed = true;
	if (!make_room(buf, (size_t)length))
		return;
	va_start(args, format);
	vsnprintf(buf->data + buf->length, (size_t)length + 1, format, args);
	va_end(args);
	buf->length += (size_t)length;
}

void cb_buf_truncate(struct cb_buf *buf, size_t length)
{
	if (length < buf->length)
		buf->data[buf->length = length] = '\0';
}

void cb_buf_deinit(struct cb_buf *buf)
{
	free(buf->data);
}

bool cb_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && !strcmp(text + length - tail, suffix);
}

bool cb_is_one_of(const char *word, const char *const *words)
{
	while (*words && (*word != **words || strcmp(word, *words)))
		words++;
	return *words != NULL;
}

size_t cb_prefix_among(const char *text, const char *const *prefixes)
{
	/* Most differ within a letter or two, sooner than a call to strlen() would return. */
	for (; *prefixes; prefixes++) {
		size_t length = 0;
		while ((*prefixes)[length] && (*prefixes)[length] == text[length])
			length++;
		if (!(*prefixes)[length])
			return length;
	}
	return 0;
}

bool cb_contains_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts;
}

const char *cb_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

ssize_t cb_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	size_t done = 0;
	for (ssize_t got = 1; got && done < size; done += (size_t)got)
		if ((got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done))) <
		    0)
			return -1;
	return (ssize_t)done;
}

bool cb_same_file(const char *a, const char *b)
{
	struct stat first, second;
	return !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

char *cb_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

void cb_spell_hex(const uint8_t *bytes, size_t length, char *ret)
{
	for (size_t i = 0; i < length; i++) {
		*ret++ = "0123456789abcdef"[bytes[i] >> 4];
		*ret++ = "0123456789abcdef"[bytes[i] & 15];
	}
	*ret = '\0';
}

bool cb_parse_u64(const char *text, uint64_t *ret)
{
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}
