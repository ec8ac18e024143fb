#include "sources/recorder/sieve.h"

#include <ctype.h>

#define START 3

/* Shifts a byte into a window of the last START bytes. */
static uint32_t slide(uint32_t window, char next)
{
	return (window | (unsigned char)next) << 8;
}

static unsigned hash_of(uint32_t window)
{
	return window * 0x9e3779b1u >> 16;
}

static struct cb_error *add_needle(struct cb_sieve *sieve, struct cb_needle needle)
{
	if (needle.length < START) {
		sieve->passes_all = true;
		return NULL;
	}
	unsigned hash =
		hash_of(slide(slide(slide(0, needle.text[0]), needle.text[1]), needle.text[2]));
	sieve->starts[hash / 8] |= 1 << hash % 8;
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
	if (*at != *needle->text || strncmp(at, needle->text, needle->length))
		return false;
	/* Rust puts an underscore after the length of some. */
	return !needle->whole || *symbol != '_' || at == symbol || at[-1] == '_' ||
	       at[-1] == (char)('0' + needle->length % 10);
}

bool cb_sieve_passes(const struct cb_sieve *sieve, const char *symbol)
{
	if (sieve->passes_all)
		return true;
	uint32_t window = 0;
	for (const char *at = symbol; *at; at++) {
		unsigned hash = hash_of(window = slide(window, *at));
		if (sieve->starts[hash / 8] >> hash % 8 & 1 && at - symbol >= START - 1)
			CB_EACH (needle, &sieve->needles)
				if (is_at(needle, symbol, at - (START - 1)))
					return true;
	}
	return false;
}

void cb_sieve_deinit(struct cb_sieve *sieve)
{
	free(sieve->needles.items);
}
