/* Remembers which frames a piece of text stood for, since a dump repeats the same few thousand
 * lines. It forgets everything when full, so addresses that never repeat cannot use up memory. */
#ifndef CALLBLAME_TEXT_CACHE_H
#define CALLBLAME_TEXT_CACHE_H

#include "callblame/tree.h"
#include "sources/text/span.h"

/* What its file says about one of perf's lines; see perf_callers.h. Zero is not examined. */
struct cb_cached_code {
	int8_t vote;
	uint8_t flags;
};

/* An entry lasts until the next cb_cache_add(). What every line needs comes last, by the text. */
struct cb_cached {
	struct cb_cached *follower; /* what came next, the last time */
	struct cb_cached *same_bucket;
	uint64_t hash;
	/* For perf's lines. Each pair is for a return address, and for an exact one. */
	const void *sites[2];
	uint64_t offset, address;
	struct cb_cached_code code[2];
	bool inlined, unwound_root, has_offset;

	bool at_entry;
	const char *text;
	uint32_t length, count;
	cb_frame frames[]; /* leaf first: several where the text is a chain of inlined calls */
};

/* Zero is empty. */
struct cb_cache {
	struct cb_cached **buckets;
	struct cb_cached **by_address; /* the latest entry for each cb_cache_slot() */
	struct cb_cached *latest;
	size_t bytes;
};

/* The entry for `text`, or NULL. */
struct cb_cached *cb_cache_find(struct cb_cache *cache, struct cb_span text);

struct cb_error *cb_cache_add(struct cb_cache *cache, struct cb_span text, const cb_frame *frames,
			      size_t count, struct cb_cached **ret);

#define CB_CACHE_SLOT_BITS 16
/* Where the column of addresses ends in a frame's line from perf. */
#define CB_CACHE_ADDRESS_END 17

/* A line's address nearly always tells it from all others, and takes one load to read. */
static inline struct cb_cached **cb_cache_slot(const struct cb_cache *cache, const char *line)
{
	uint64_t digits;
	memcpy(&digits, line + CB_CACHE_ADDRESS_END - sizeof(digits), sizeof(digits));
	return &cache->by_address[cb_mix(digits) >> (64 - CB_CACHE_SLOT_BITS)];
}

/* Whether an entry is the whole line at the start of `unread`. */
static inline bool cb_cached_starts(const struct cb_cached *entry, struct cb_span unread)
{
	return entry && entry->length < cb_span_length(unread) &&
	       unread.start[entry->length] == '\n' &&
	       !memcmp(unread.start, entry->text, entry->length);
}

/* As cb_cache_find_line(), but by the address alone, so that it may miss. */
static inline struct cb_cached *cb_cache_guess_line(const struct cb_cache *cache,
						    struct cb_span unread)
{
	if (!cache->latest || cb_span_length(unread) < CB_CACHE_ADDRESS_END ||
	    *unread.start == '\n')
		return NULL;
	struct cb_cached *guess = *cb_cache_slot(cache, unread.start);
	return cb_cached_starts(guess, unread) ? guess : NULL;
}

/* The entry for the whole line at the start of `unread`, or NULL. */
struct cb_cached *cb_cache_find_line(struct cb_cache *cache, struct cb_span unread);

void cb_cache_deinit(struct cb_cache *cache);

#endif
