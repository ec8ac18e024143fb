/* Marks the blocks that pointers reach, in the table of blocks itself, and tallies the rest. */
#ifndef CALLBLAME_RECORDER_LOST_MARKS_H
#define CALLBLAME_RECORDER_LOST_MARKS_H

#include "recorder/lost/lookup.h"
#include "recorder/thread.h"

/* What a range of words is, which decides whether a pointer in it counts. */
enum cb_word_source {
	CB_FROM_BLOCK, /* every one does, as in a register */
	CB_FROM_ROOT,  /* not those inside a block that has no mark, which may itself be lost */
	CB_FROM_LIBC,  /* nor those of malloc's own, to the header of a chunk */
	/* A heap that a fork's child inherited: nor those where the child has freed a block. */
	CB_FROM_INHERITED,
	CB_FROM_HEAP, /* an allocator's mapping: only those inside a block that has a mark */
};

/* A hash of the address space, by which most words are known at once to be no pointers. */
#define CB_ZONE_BITS 26
#define CB_ZONES 1024
#define CB_RECENT 256

/* The filter of the second pass: see disguised.c. */
struct cb_disguises {
	uint8_t *pairs; /* NULL outside that pass */
	uint64_t load;	/* the values of bytes 1 and 2 that it needs to be sparse */
	bool dense;
};

struct cb_marks;
typedef void cb_block_visitor(struct cb_marks *marks, const struct cb_marked *found);

/* Zero, given `thread` and `pages`, is ready for cb_marks_start(). */
struct cb_marks {
	struct cb_thread *thread; /* that scans */
	struct cb_pages *pages;
	struct cb_lookup lookup;
	uintptr_t low;	      /* no block lies below it */
	bool zones[CB_ZONES]; /* those that have blocks */
	size_t unmarked;
	uintptr_t recent[CB_RECENT];   /* a cache of pointers that need not be followed again */
	CB_SCRATCH(uintptr_t) regions; /* the starts of those that have blocks in their granules */
	CB_SCRATCH(struct cb_work) work;
	const struct cb_marked *leader; /* the lost block that is being followed, or NULL */
	struct cb_disguises disguises;
	bool failed; /* there was no room */
};

/* It ignores a tag in the top bits. */
static inline size_t cb_zone_of(const struct cb_marks *marks, uintptr_t word)
{
	return ((word - marks->low) >> CB_ZONE_BITS) % CB_ZONES;
}

/* Clears the marks of an earlier scan. */
void cb_marks_start(struct cb_marks *marks);

/* Marks all that the words of a range lead to. It may hold pages that cannot be read. */
void cb_marks_follow(struct cb_marks *marks, struct cb_addresses span, enum cb_word_source source);

/* Marks a block that the word at `place` points to, if that word counts. */
void cb_marks_reach(struct cb_marks *marks, const struct cb_marked *found, uintptr_t place,
		    enum cb_word_source source);

void cb_marks_each_unmarked(struct cb_marks *marks, cb_block_visitor *visit);

/* Adds the blocks that have no mark to the thread's proxies of their tallies. */
void cb_marks_tally(struct cb_marks *marks);

void cb_marks_deinit(struct cb_marks *marks);

#endif
