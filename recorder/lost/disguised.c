#include "recorder/lost/disguised.h"

#include <sys/param.h>

#include "recorder/start.h"

#define WORD sizeof(uintptr_t)
#define PAIRS (1 << 16)
/* Ordinary numbers look like addresses below this, where a program that is no PIE has its heap. */
#define LOW_ADDRESSES (UINT64_C(1) << 32)
/* Below this, bytes 3 and 4 are zero, the commonest pair of all. Bytes 1 and 2 stand in for them.
 */
#define TINY_ADDRESSES (UINT64_C(1) << 24)
/* With more values of bytes 1 and 2 than this, too many lines would have one by chance. */
#define FEW_PAIRS 1024
#define LINE 64

/* A table says which bytes of an unmarked block's address each pair of bytes could be. The number
 * of a bit is the pair's offset in the pointer.
 *
 * Wherever a pointer starts, its bytes 2 and 3 or 3 and 4 are an aligned pair, so four looks cover
 * a word. While the table is sparse, two looks are enough, at the word's bytes 2 and 6. One of four
 * pairs in a row is there: those from byte 0 of a low pointer, which is to the start of its block,
 * or those from byte 1 of any other. */
enum {
	BYTES_0_AND_1 = 1,
	BYTES_1_AND_2 = 2,
	BYTES_2_AND_3 = 4,
	BYTES_3_AND_4 = 8,
	BYTES_4_AND_5 = 16,
	MANGLED = 32, /* its bytes 6 and 7 */
	DENSE_BITS = BYTES_1_AND_2 | BYTES_2_AND_3 | BYTES_3_AND_4 | MANGLED,
};

static uintptr_t rotate_right(uintptr_t word, unsigned bits)
{
	return word >> (bits & 63) | word << (-bits & 63);
}

static void add_pairs(struct cb_marks *marks, const struct cb_marked *found)
{
	struct cb_disguises *disguises = &marks->disguises;
	uint8_t *pairs = disguises->pairs;
	uintptr_t start = found->start, end = start + found->block.size;
	for (uintptr_t at = start - start % PAIRS; at <= end; at += PAIRS) {
		pairs[(at >> 16) % PAIRS] |= BYTES_2_AND_3;
		pairs[(at >> 24) % PAIRS] |= at >= TINY_ADDRESSES ? BYTES_3_AND_4 : 0;
		pairs[rotate_right(at ^ cb_pointer_guard, -cb_machine_mangling_rotation) >> 48] |=
			MANGLED;
	}
	disguises->load += 1 + (end < LOW_ADDRESSES ? 0 : found->block.size >> 8);
	disguises->dense |= disguises->load > FEW_PAIRS || start < TINY_ADDRESSES;
	if (start < (disguises->dense ? TINY_ADDRESSES : LOW_ADDRESSES)) {
		pairs[start % PAIRS] |= BYTES_0_AND_1;
		pairs[(start >> 8) % PAIRS] |= BYTES_1_AND_2;
	}
	for (uintptr_t at = MAX(start - start % 256, LOW_ADDRESSES); at < end && !disguises->dense;
	     at += 256) {
		pairs[(at >> 8) % PAIRS] |= BYTES_1_AND_2;
		pairs[(at >> 32) % PAIRS] |= BYTES_4_AND_5;
		pairs[((at | ~CB_POINTER_MASK) >> 32) % PAIRS] |= BYTES_4_AND_5;
	}
}

bool cb_disguises_begin(struct cb_marks *marks)
{
	_Static_assert(PAIRS <= CB_SCRATCH_STEP, "one step is enough");
	if (!cb_scratch_grow(&marks->disguises.pairs, &(size_t){ 0 })) {
		marks->failed = true;
		return false;
	}
	cb_marks_each_unmarked(marks, add_pairs);
	return true;
}

void cb_disguises_end(struct cb_marks *marks)
{
	cb_scratch_free(marks->disguises.pairs, CB_SCRATCH_STEP);
	marks->disguises.pairs = NULL;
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
	    marks->disguises.pairs[(address >> 16) % PAIRS] & BYTES_2_AND_3 &&
	    cb_lookup_holder(&marks->lookup, address, false, &found) &&
	    (word != address) + (address != found.start) <= (address >= LOW_ADDRESSES))
		cb_marks_reach(marks, &found, place, source);
}

/* A coroutine that has not started yet has its stack pointer one past the end. */
static CB_APART void follow_mangled(struct cb_marks *marks, uintptr_t place,
				    enum cb_word_source source)
{
	struct cb_marked found;
	uintptr_t address =
		rotate_right(word_at(place), cb_machine_mangling_rotation) ^ cb_pointer_guard;
	if (address > CB_POINTER_MASK)
		return;
	if (cb_lookup_holder(&marks->lookup, address, false, &found) ||
	    (address && cb_lookup_holder(&marks->lookup, address - 1, false, &found)))
		cb_marks_reach(marks, &found, place, source);
}

static CB_INLINE uint8_t pair_at(const uint8_t *pairs, uintptr_t place)
{
	uint16_t pair;
	__builtin_memcpy(&pair, cb_pointer(place), sizeof(pair));
	return pairs[pair];
}

/* Whether a cache line has any pair of the table. The first pass has had the aligned pointers. */
static CB_INLINE bool has_pair(const uint8_t *pairs, uintptr_t line, bool dense)
{
	uint8_t second = 0, others = 0;
#pragma GCC unroll 8
	for (uintptr_t at = 0; at < LINE; at += WORD) {
		second |= pair_at(pairs, line + at + 2);
		others |= pair_at(pairs, line + at + 6);
		if (dense)
			others |= pair_at(pairs, line + at) | pair_at(pairs, line + at + 4);
		/* Otherwise gcc does all the loads first, and runs out of registers. */
		__asm__("" : "+r"(second), "+r"(others));
	}
	return ((second & ~BYTES_2_AND_3) | others) & (dense ? DENSE_BITS : UINT8_MAX);
}

static CB_INLINE void follow_pair(struct cb_marks *marks, uintptr_t pair, unsigned bits,
				  enum cb_word_source source)
{
	uintptr_t at = pair - pair % WORD;
	for (; CB_UNLIKELY(bits); bits &= bits - 1) {
		uintptr_t place = pair - __builtin_ctz(bits);
		if (bits == MANGLED)
			follow_mangled(marks, at, source);
		else if (place % WORD)
			follow_unaligned(marks, at, place, source);
	}
}

static CB_INLINE void follow_lines(struct cb_marks *marks, struct cb_addresses span,
				   enum cb_word_source source, bool dense)
{
	const uint8_t *pairs = marks->disguises.pairs;
	const unsigned wanted = dense ? DENSE_BITS : UINT8_MAX;
	for (uintptr_t line = span.start - span.start % LINE; line < span.end; line += LINE) {
		__builtin_prefetch(cb_pointer(line + CB_PAGE));
		if (CB_LIKELY(!has_pair(pairs, line, dense)))
			continue;
		for (uintptr_t at = MAX(line, span.start - span.start % WORD);
		     at < MIN(line + LINE, span.end); at += WORD) {
			follow_pair(marks, at + 2, pair_at(pairs, at + 2) & wanted & ~BYTES_2_AND_3,
				    source);
			follow_pair(marks, at + 6, pair_at(pairs, at + 6) & wanted, source);
			if (!dense)
				continue;
			follow_pair(marks, at, pair_at(pairs, at) & wanted, source);
			follow_pair(marks, at + 4, pair_at(pairs, at + 4) & wanted, source);
		}
	}
}

CB_APART void cb_disguised_follow(struct cb_marks *marks, struct cb_addresses span,
				  enum cb_word_source source)
{
	if (marks->disguises.dense)
		follow_lines(marks, span, source, true);
	else
		follow_lines(marks, span, source, false);
}
