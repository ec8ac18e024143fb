/* System calls and strings for code that runs inside the recorded program. There libc's own may
 * be watched or replaced, and would change errno and the vector registers. */
#ifndef CALLBLAME_RECORDER_SYSTEM_H
#define CALLBLAME_RECORDER_SYSTEM_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* In place of an errno: a seccomp filter forbids the call, so it was not made. */
#define CB_FORBIDDEN 4000

/* Returns the result, or minus an errno. The command and the recorder each have their own. */
long cb_syscall(long number, long a, long b, long c, long d, long e, long f);

#define CB_SYSCALL_(number, a, b, c, d, e, f, ...)                                                 \
	cb_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* CB_SYSCALL(close, fd) */
#define CB_SYSCALL(name, ...) CB_SYSCALL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline void *cb_pointer(uintptr_t address)
{
	return (void *)address; /* NOLINT(performance-no-int-to-ptr): registers hold addresses */
}

/* The address that mmap or mremap gave, or NULL. */
static inline void *cb_mapped(long result)
{
	return result < 0 && result > -4096 ? NULL : cb_pointer((uintptr_t)result);
}

/* What follows `prefix` in `text`, or NULL if that is not how it starts. */
static inline const char *cb_after(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (*text != *prefix)
			return NULL;
	return text;
}

static inline const char *cb_file_name(const char *path)
{
	const char *name = path;
	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	return name;
}

/* Copies what fits before `end`, with a NUL, and returns where that NUL is. */
static inline char *cb_append(char *to, const char *end, const char *text)
{
	while (*text && to + 1 < end)
		*to++ = *text++;
	*to = '\0';
	return to;
}

static inline size_t cb_length(const char *text)
{
	size_t length = 0;
	while (text && text[length])
		length++;
	return length;
}

#define CB_HEX_DIGITS 16

/* Writes CB_HEX_DIGITS digits and no NUL, and returns their end. */
static inline char *cb_put_hex(char *to, uint64_t number)
{
	for (unsigned i = CB_HEX_DIGITS; i--; number >>= 4)
		to[i] = "0123456789abcdef"[number & 15];
	return to + CB_HEX_DIGITS;
}

static inline uint64_t cb_get_hex(const char *text)
{
	uint64_t number = 0;
	for (unsigned i = 0; i < CB_HEX_DIGITS && text[i]; i++)
		number = number << 4 | (uint64_t)((text[i] & 15) + (text[i] > '9' ? 9 : 0));
	return number;
}

/* As strtoul(), in base 10 or 16. Returns where it ends. */
static inline const char *cb_read_number(const char *at, unsigned base, uintptr_t *ret)
{
	while (*at == ' ' || *at == '\t')
		at++;
	for (*ret = 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
		*ret = *ret * base + (uintptr_t)((*at & 15) + (*at > '9' ? 9 : 0));
	return at;
}

/* At most 20 digits. */
static inline char *cb_append_number(char *to, uint64_t number)
{
	char *end = to + 1;
	for (uint64_t rest = number; rest /= 10;)
		end++;
	for (char *at = end; at > to; number /= 10)
		*--at = (char)('0' + number % 10);
	*end = '\0';
	return end;
}

#endif
