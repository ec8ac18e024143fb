#include "recorder/lost/disguised.h"

#include "recorder/start.h"

#define WORD sizeof(uintptr_t)
#define PAIRS (1 << 16)
/* Ordinary numbers look like addresses below this, where a program that is no PIE has its heap. */
#define LOW_ADDRESSES (UINT64_C(1) << 32)

/* Wherever a pointer starts, either its bytes 2 and 3 or its bytes 3 and 4 are an aligned pair. So
 * four looks into a table of pairs cover the eight places in a word. */
enum { BYTES_2_AND_3 = 1, BYTES_3_AND_4 = 2 };

struct cb_disguises {
	uint8_t pairs[PAIRS]; /* which bytes of an unmarked block's address each could be */
};

static void add_pairs(struct cb_marks *marks, const struct cb_marked *found)
{
	uintptr_t last = (found->start + found->block.size) >> 16;
	for (uintptr_t high = found->start >> 16; high <= last; high++) {
		marks->disguises->pairs[high % PAIRS] |= BYTES_2_AND_3;
		marks->disguises->pairs[(high >> 8) % PAIRS] |= BYTES_3_AND_4;
	}
}

bool cb_disguises_begin(struct cb_marks *marks)
{
	_Static_assert(sizeof(*marks->disguises) <= CB_SCRATCH_STEP, "one step is enough");
	if (!cb_scratch_grow(&marks->disguises, &(size_t){ 0 })) {
		marks->failed = true;
		return false;
	}
	cb_marks_each_unmarked(marks, add_pairs);
	return true;
}

void cb_disguises_end(struct cb_marks *marks)
{
	cb_scratch_free(marks->disguises, CB_SCRATCH_STEP);
	marks->disguises = NULL;
}

static uintptr_t word_at(uintptr_t place)
{
	uintptr_t word;
	__builtin_memcpy(&word, cb_pointer(place), sizeof(word));
	return word;
}

/* `at` is known to be readable. */
static bool is_readable_too(struct cb_marks *marks, uintptr_t at, uintptr_t address)
{
	if (address / CB_PAGE == at / CB_PAGE)
		return true;
	cb_pages_ask(marks->pages, address - address % cb_page_size, 1);
	return marks->pages->touched[0] & 1 && cb_probe(address);
}

/* Seven times as many words could look like pointers by chance, so less is allowed than for an
 * aligned one: it may have a tag or point into the block, but not both, and neither if it is low.
 */
static CB_APART void follow_unaligned(struct cb_marks *marks, uintptr_t at, uintptr_t place,
				      enum cb_word_source source)
{
	if (!is_readable_too(marks, at, place) || !is_readable_too(marks, at, place + WORD - 1))
		return;
	struct cb_marked found;
	uintptr_t word = word_at(place), address = word & CB_POINTER_MASK;
	if (address >= marks->low && marks->zones[cb_zone_of(marks, address)] &&
	    cb_lookup_holder(&marks->lookup, address, false, &found) &&
	    (word != address) + (address != found.start) <= (address >= LOW_ADDRESSES))
		cb_marks_reach(marks, &found, place, source);
}

/* A coroutine that has not started yet has its stack pointer one past the end. */
static CB_APART void follow_mangled(struct cb_marks *marks, uintptr_t place, uintptr_t address,
				    enum cb_word_source source)
{
	struct cb_marked found;
	if (cb_lookup_holder(&marks->lookup, address, false, &found) ||
	    (address && cb_lookup_holder(&marks->lookup, address - 1, false, &found)))
		cb_marks_reach(marks, &found, place, source);
}

static uintptr_t unrotate(uintptr_t word)
{
	return word >> cb_machine_mangling_rotation | word << (-cb_machine_mangling_rotation & 63);
}

static CB_INLINE unsigned pair_at(const uint8_t *pairs, uintptr_t place)
{
	uint16_t pair;
	__builtin_memcpy(&pair, cb_pointer(place), sizeof(pair));
	return pairs[pair];
}

CB_APART void cb_disguised_follow(struct cb_marks *marks, struct cb_addresses span,
				  enum cb_word_source source)
{
	const uint8_t *pairs = marks->disguises->pairs;
	const uintptr_t guard = cb_pointer_guard;
	for (uintptr_t at = span.start - span.start % WORD; at < span.end; at += WORD) {
		__builtin_prefetch(cb_pointer(at + CB_PAGE));
		uintptr_t demangled = unrotate(word_at(at)) ^ guard;
		if (CB_UNLIKELY(demangled <= CB_POINTER_MASK))
			follow_mangled(marks, at, demangled, source);
		/* The first pass has had the pointer that starts at `at`. */
		if (CB_LIKELY(!(pair_at(pairs, at) | (pair_at(pairs, at + 2) & BYTES_3_AND_4) |
				pair_at(pairs, at + 4) | pair_at(pairs, at + 6))))
			continue;
		for (uintptr_t pair = at; pair < at + WORD; pair += 2) {
			if (pair_at(pairs, pair) & BYTES_2_AND_3 && pair != at + 2)
				follow_unaligned(marks, at, pair - 2, source);
			if (pair_at(pairs, pair) & BYTES_3_AND_4)
				follow_unaligned(marks, at, pair - 3, source);
		}
	}
}
