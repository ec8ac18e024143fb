/* What a function's code refers to, and which functions it may call. */
#ifndef CALLBLAME_BINARY_CODE_WALK_H
#define CALLBLAME_BINARY_CODE_WALK_H

#include "callblame/binary.h"
#include "callblame/name.h"

/* A function or a writable variable, and all the ways in which some code uses it. */
struct cb_use {
	uint64_t address;   /* 0 for a function of another file */
	const char *symbol; /* of a function, if it has one */
	bool is_function, called, read, written;
};

/* Zero is empty. */
struct cb_uses {
	struct cb_use *items;
	size_t count, capacity;
	bool calls_pointer;
};

/* Replaces `uses` with those of a stretch of code, but for its jumps within itself. Needs the
 * symbols, the GOT and the unwind tables loaded. */
struct cb_error *cb_uses_of(struct cb_uses *uses, const struct cb_binary *binary,
			    struct cb_range range);

void cb_uses_deinit(struct cb_uses *uses);

/* What a function leads to. Zero is empty. */
struct cb_reach {
	struct cb_map functions; /* their addresses, starting with its own */
	/* It calls another function that is known by its name to give a block, or to free one. */
	bool gives, frees;
	bool open; /* it has calls that could not be followed */
};

/* Follows calls from the function at `start`, at most `depth` deep. It leaves out the standard
 * libraries' paths for errors, which lead anywhere. */
struct cb_error *cb_reach_from(struct cb_reach *reach, const struct cb_binary *binary,
			       struct cb_names *names, uint64_t start, unsigned depth);

/* The same from a part of a function, such as an inlined call. */
struct cb_error *cb_reach_from_code(struct cb_reach *reach, const struct cb_binary *binary,
				    struct cb_names *names, struct cb_range code, unsigned depth);

void cb_reach_deinit(struct cb_reach *reach);

/* What a function does on the paths by which it returns without calling an allocator, but for
 * those that return NULL. A cache in front of one stores something there, and a wrapper does not.
 */
enum { CB_BYPASS_RETURNS = 1, CB_BYPASS_STORES = 2, CB_BYPASS_USES_VARIABLE = 4 };

/* A function is walked again for each call to it, so the depth has to be small. */
#define CB_BYPASS_DEPTH 3

/* Sets *ret to those bits, or to 0 if there is no such path. It looks `depth` calls deep, and takes
 * any call that it cannot follow for an allocator's. */
struct cb_error *cb_bypass_from(const struct cb_binary *binary, struct cb_names *names,
				uint64_t start, unsigned depth, unsigned *ret);

#endif
