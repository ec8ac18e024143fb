/* What each return address means, worked out once for each thread. */
#ifndef CALLBLAME_RECORDER_SITES_H
#define CALLBLAME_RECORDER_SITES_H

#include "recorder/stack.h"

/* How the caller's frame is found. */
enum cb_frame_shape {
	CB_FROM_SP,
	CB_FROM_BP,
	CB_REALIGNED, /* it is the word at BP + `cfa_offset`, and BP points to the caller's */
	CB_OUTERMOST,
	CB_UNUSUAL,	/* only the full rules can tell, if there are any */
	CB_IN_RECORDER, /* the same, in the recorder's own code */
};

struct cb_site {
	uintptr_t address; /* 0 in an empty slot */
	uint64_t key;	   /* 0 for a frame that is left out */
	uint8_t shape : 7;
	bool has_no_file : 1; /* and so no rules */
	int32_t cfa_offset : 24;
	int16_t bp_offset; /* where the caller's BP is saved, from the CFA; 0 if it is not */
	int16_t ip_offset; /* see cb_site_saved_ip() */
	struct cb_unwind_rules *rules; /* see cb_site_rules() */
};

/* Where the return address of a frame with a plain shape lies. */
static inline uintptr_t cb_site_saved_ip(const struct cb_site *site, uintptr_t cfa)
{
	return cfa + (uintptr_t)(CB_LINKS ? site->ip_offset : -8);
}

static inline size_t cb_site_hash(uintptr_t address)
{
	return address * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

struct cb_site *cb_site_add(struct cb_stack *stack, uintptr_t address);

/* NULL if there is no room. It lasts until the next call. */
static inline struct cb_site *cb_site_at(struct cb_stack *stack, uintptr_t address)
{
	for (size_t at = cb_site_hash(address);; at++) {
		struct cb_site *site = &stack->sites.items[at & (stack->sites.capacity - 1)];
		if (CB_LIKELY(site->address == address))
			return site;
		if (!site->address)
			return cb_site_add(stack, address);
	}
}

/* NULL if the code has no unwind tables. */
const struct cb_unwind_rules *cb_site_rules(struct cb_stack *stack, struct cb_site *site);

/* Empties the table, or makes the first. */
bool cb_sites_reset(struct cb_stack *stack);

#endif
