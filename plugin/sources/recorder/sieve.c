#include "sources/recorder/sieve.h"

#include <ctype.h>

#define START 3

/* Of the first START bytes. One load reads them and the next, which may be the terminator. */
static unsigned hash_of(const char *text)
{
	uint32_t word;
	memcpy(&word, text, sizeof(word));
	return le32toh(word) * 0x3779b100u >> 18;
}

static struct cb_error *add_needle(struct cb_sieve *sieve, struct cb_needle needle)
{
	if (needle.length < START) {
		sieve->passes_all = true;
		return NULL;
	}
	sieve->starts[hash_of(needle.text)] |= 1 << sieve->needles.count % CHAR_BIT;
	return CB_PUSH(&sieve->needles, needle);
}

struct cb_error *cb_sieve_add_text(struct cb_sieve *sieve, const char *text)
{
	if (cb_starts_with(text, "operator new"))
		text = "_Zn";
	else if (cb_starts_with(text, "operator delete"))
		text = "_Zd";
	return add_needle(sieve, (struct cb_needle){ text, strlen(text), true });
}

/* The demanglers write these words where a symbol has only a code. */
static bool may_be_spelt_out(const char *word, size_t length)
{
	static const char words[] = "std allocator basic_string basic_istream basic_ostream "
				    "basic_iostream operator new delete co_await anonymous "
				    "namespace lambda closure shim unnamed type";
	return memmem(words, sizeof(words), word, length);
}

struct cb_error *cb_sieve_add_pattern(struct cb_sieve *sieve, const struct cb_pattern *pattern)
{
	const struct cb_name *name = cb_pattern_name(pattern);
	const char *text = name ? name->form[CB_FORM_SIMPLE] : cb_pattern_text(pattern);
	if (name && name->forwards)
		return cb_sieve_add_text(sieve, text);
	/* Only identifiers in plain scopes are used, since every mangling keeps those verbatim. */
	struct cb_needle longest = { .whole = name };
	while (*text && !cb_starts_with(text, "operator")) {
		size_t length = 0;
		while (isalnum((unsigned char)text[length]) || text[length] == '_')
			length++;
		size_t separator = cb_starts_with(text + length, "::")
					   ? 2
					   : strchr("*~", text[length]) != NULL;
		if (!separator && !strchr("<(", text[length]))
			break;
		if (length > longest.length && !may_be_spelt_out(text, length))
			longest = (struct cb_needle){ text, length, longest.whole };
		if (!separator || !text[length])
			break;
		text += length + separator;
	}
	return add_needle(sieve, longest);
}

static bool is_at(const struct cb_needle *needle, const char *symbol, const char *at)
{
	/* Rust puts an underscore after the length of some. */
	return (!needle->whole || *symbol != '_' || at == symbol || at[-1] == '_' ||
		at[-1] == (char)('0' + needle->length % 10)) &&
	       !strncmp(at, needle->text, needle->length);
}

bool cb_sieve_passes(const struct cb_sieve *sieve, const char *symbol)
{
	if (sieve->passes_all)
		return true;
	size_t length = strlen(symbol);
#pragma GCC unroll 4
	for (size_t at = 0; at + START <= length; at++)
		for (unsigned bits = sieve->starts[hash_of(symbol + at)]; bits; bits &= bits - 1)
			for (size_t i = __builtin_ctz(bits); i < sieve->needles.count;
			     i += CHAR_BIT)
				if (is_at(&sieve->needles.items[i], symbol, symbol + at))
					return true;
	return false;
}

void cb_sieve_deinit(struct cb_sieve *sieve)
{
	free(sieve->needles.items);
}
