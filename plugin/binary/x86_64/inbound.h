/* Finds what a patch must not break, and room that it may use, around an x86-64 function. Both
 * need the binary's symbols and unwind tables loaded. */
#ifndef CALLBLAME_BINARY_X86_64_INBOUND_H
#define CALLBLAME_BINARY_X86_64_INBOUND_H

#include "callblame/binary.h"

struct cb_inbound_branch {
	uint64_t address;
	struct cb_instruction instruction;
};

struct cb_inbound {
	struct cb_inbound_branch *items;
	size_t count, capacity;
};

/* Lists the branches that land in `bytes`, which start a function, and are no calls of it: its
 * own loops, its cold part's, and those of neighbours that share its code. */
struct cb_error *cb_inbound_find(struct cb_inbound *inbound, const struct cb_binary *binary,
				 struct cb_range function, struct cb_range bytes);

void cb_inbound_deinit(struct cb_inbound *inbound);

/* The padding after a function, which nothing runs. */
struct cb_range cb_padding_after(const struct cb_binary *binary, struct cb_range function);

#endif
