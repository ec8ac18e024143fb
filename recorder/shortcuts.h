/* Unwinding is a chain of loads that each wait for the last. So a stack that comes often is kept
 * whole, and found again by loads that wait for nothing. */
#ifndef CALLBLAME_RECORDER_SHORTCUTS_H
#define CALLBLAME_RECORDER_SHORTCUTS_H

#include "recorder/stack.h"

#define CB_MOST_TRIES 8

struct cb_shortcut {
	const struct cb_call *call; /* where on the stack it lay */
	struct cb_record *tally;
	/* Outermost first. If all hold, the stack is this one. */
	const struct cb_stack_word *first, *end;
};

static inline struct cb_shortcut *cb_shortcut_at(const struct cb_stack *stack, const void *where,
						 uintptr_t word)
{
	uint64_t hash = ((uintptr_t)where << 20 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return &stack->shortcuts.items[hash >> 40 & (stack->shortcuts.capacity - 1)];
}

/* Returns the call's tally, or else NULL with *place set to where its shortcut belongs. The first
 * word that differs from one shortcut's tells which to try next. */
static inline struct cb_record *cb_shortcut_find(const struct cb_stack *stack,
						 const struct cb_call *call,
						 struct cb_shortcut **place)
{
	struct cb_shortcut *next = cb_shortcut_at(stack, call, call->return_address);
	for (unsigned tries = 0; (*place = next)->call == call && tries < CB_MOST_TRIES; tries++) {
		const struct cb_stack_word *at = next->end - 1, *first = next->first;
		for (; *at->address == at->value; at--)
			if (at == first)
				return next->tally;
		next = cb_shortcut_at(stack, at, *at->address);
	}
	return NULL;
}

/* Keeps the known stack, which must be this call's. */
void cb_shortcut_add(struct cb_stack *stack, const struct cb_call *call, struct cb_record *tally);

/* Empties the table, or makes the first. */
bool cb_shortcuts_reset(struct cb_stack *stack);

#endif
