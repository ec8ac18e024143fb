/* Cross-references in a binary: who jumps to an address, and whose address is taken. Decoding
 * a large file takes seconds, so each index comes from one scan for opcodes, on first use. */
#ifndef CALLBLAME_XREFS_H
#define CALLBLAME_XREFS_H

#include "callblame/binary.h"

struct cb_jump_candidate;

/* Zero, given a binary with an architecture and its symbols and unwind tables, is ready. */
struct cb_xrefs {
	const struct cb_binary *binary;
	struct cb_range extent; /* of all that is loaded */
	uint32_t *buckets;	/* by target: 1 + the index of its first candidate */
	CB_ARRAY(struct cb_jump_candidate) candidates;
	uint8_t *taken; /* a bit for each address */
};

/* A function, or a PLT stub. */
struct cb_jumper {
	uint64_t start;
	const struct cb_symbol *symbol; /* or NULL */
};

struct cb_jumpers {
	struct cb_jumper *items;
	size_t count, capacity;
};

/* Appends the other functions that jump to `target`, or through the pointer that is stored there.
 * Each jump is confirmed by decoding its function. */
struct cb_error *cb_xrefs_jumpers(struct cb_xrefs *xrefs, uint64_t target, struct cb_jumpers *ret);

/* Sets *ret to whether a pointer may hold a function's address. It errs towards yes. */
struct cb_error *cb_xrefs_is_taken(struct cb_xrefs *xrefs, uint64_t address, bool *ret);

void cb_xrefs_deinit(struct cb_xrefs *xrefs);

#endif
