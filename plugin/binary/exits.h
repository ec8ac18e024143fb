/* The instructions at which a function hands over its result. A plain probe on these sees the
 * result and leaves the stack alone, whereas a return probe replaces the return address, and so
 * breaks exceptions, longjmp and unwinders. */
#ifndef CALLBLAME_BINARY_EXITS_H
#define CALLBLAME_BINARY_EXITS_H

#include "callblame/binary.h"
#include "callblame/name.h"

struct cb_exit {
	uint64_t address;
	int8_t place; /* the register that a store writes through, or else CB_NO_REGISTER */
	int8_t value; /* the register with the result */
};

/* Zero is empty. */
struct cb_exits {
	struct cb_exit *items;
	size_t count, capacity;
	struct cb_map functions; /* the starts of those that were searched */
	/* It may also leave by a jump that cannot be followed, and is not to an allocator. */
	bool open;
};

/* Finds the return instructions of the function at `start`, and of those that it jumps to. With
 * `stores`, it also finds the instructions that write a word through a pointer. */
struct cb_error *cb_exits_find(struct cb_exits *exits, struct cb_binary *binary,
			       struct cb_names *names, uint64_t start, bool stores);

void cb_exits_deinit(struct cb_exits *exits);

#endif
