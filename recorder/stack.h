/* Finds the node for the stack of a call. */
#ifndef CALLBLAME_RECORDER_STACK_H
#define CALLBLAME_RECORDER_STACK_H

#include "recorder/call.h"
#include "recorder/tree.h"

/* A frame of the stack that is being unwound. They are found innermost first. */
struct cb_step {
	uint64_t key;
	uintptr_t sp, bp;
	uintptr_t saved_ip;	       /* the word with the address that returns to it */
	uintptr_t saved_bp, saved_cfa; /* the words that lead to its caller, or 0 */
	bool uses_bp;
};

/* A frame of the last stack. */
struct cb_known_frame {
	uintptr_t sp, bp;
	struct cb_record *node;
	uint32_t checks; /* if so many of the first hold, it and its callers are unchanged */
	bool needs_bp;	 /* to find those callers */
};

/* A word of the stack that unwinding depended on. A check compares it with its old value. */
struct cb_stack_word {
	const uintptr_t *address;
	uintptr_t value;
};

#define CB_POOL_ARRAY(type)                                                                        \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define CB_POOL_RESERVE(pool, array, more)                                                         \
	(CB_LIKELY((array)->count + (more) <= (array)->capacity) ||                                \
	 cb_pool_grow(pool, &(array)->items, &(array)->capacity, sizeof(*(array)->items)))

struct cb_stack {
	struct cb_pool *pool;
	uint64_t generation; /* of the modules that `sites` and `frames` are true for */
	/* The thread's own stack is known to be readable from `low` to `top`. */
	uintptr_t low, top;
	bool low_is_final;
	/* Where operator new last called malloc; and from its SP there, how far up its frame ends
	 * and its own return address lies. */
	uintptr_t inner_return, inner_frame, inner_saved_ip;
	CB_POOL_ARRAY(struct cb_site) sites; /* a hash table */
	CB_POOL_ARRAY(struct cb_step) steps;
	CB_POOL_ARRAY(struct cb_known_frame) frames; /* outermost first, after one for the root */
	CB_POOL_ARRAY(struct cb_stack_word) checks;
	CB_POOL_ARRAY(struct cb_shortcut) shortcuts; /* a cache */
	CB_POOL_ARRAY(struct cb_stack_word) kept;    /* of the shortcuts */
};

/* Goes down the steps to the tally for `key`. `node` may be NULL, as the result is with no room. */
static inline struct cb_record *cb_stack_descend(struct cb_thread_tree *tree,
						 struct cb_record *node,
						 const struct cb_step *steps, size_t count,
						 uint64_t key)
{
	while (node && count--)
		node = cb_child(tree, node, steps[count].key);
	return node ? cb_child(tree, node, key) : NULL;
}

/* Readies it for the calling thread. */
bool cb_stack_start(struct cb_stack *stack, struct cb_record *root);

/* Returns the call's tally, or NULL if it is not to be counted. If the call comes from inside
 * another that is waiting for its end, sets *outer to that, whose tally is then above this one. */
struct cb_record *cb_stack_find(struct cb_thread *thread, const struct cb_call *call,
				const struct cb_call **outer);

#endif
