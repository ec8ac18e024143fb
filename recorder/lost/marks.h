/* Marks the blocks that pointers reach, in the table of blocks itself, and tallies the rest. */
#ifndef CALLBLAME_RECORDER_LOST_MARKS_H
#define CALLBLAME_RECORDER_LOST_MARKS_H

#include "recorder/lost/pages.h"
#include "recorder/thread.h"

/* What a range of words is, which decides whether a pointer in it counts. */
enum cb_word_source {
	CB_FROM_BLOCK, /* every one does, as in a register */
	CB_FROM_ROOT,  /* not those inside a block, which may itself be lost */
	CB_FROM_LIBC,  /* nor those of malloc's own, to the header of a chunk */
	/* A heap that a fork's child inherited: nor those where the child has freed a block. */
	CB_FROM_INHERITED,
};

/* Zero, given `thread` and `pages`, is ready for cb_marks_start(). */
struct cb_marks {
	struct cb_thread *thread; /* that scans */
	struct cb_pages *pages;
	struct cb_blocks *blocks;
	uintptr_t low, width; /* of the range that holds all blocks */
	size_t unmarked;
	CB_SCRATCH(struct cb_huge_block) huge; /* by address */
	CB_SCRATCH(struct cb_work) work;
	const struct cb_marked *leader; /* the lost block that is being followed, or NULL */
	bool failed;			/* there was no room */
};

/* Clears the marks of an earlier scan. */
void cb_marks_start(struct cb_marks *marks);

/* Marks all that the words of a range lead to. It may hold pages that cannot be read. */
void cb_marks_follow(struct cb_marks *marks, struct cb_addresses span, enum cb_word_source source);

/* Adds the blocks that have no mark to the thread's proxies of their tallies. */
void cb_marks_tally(struct cb_marks *marks);

void cb_marks_deinit(struct cb_marks *marks);

#endif
