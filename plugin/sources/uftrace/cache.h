/* A worker's private table from two numbers to one, so that the shared tree is rarely locked.
 * A key is mixed already, in a way that loses no bits; the key alone places an entry. */
#ifndef CALLBLAME_UFTRACE_CACHE_H
#define CALLBLAME_UFTRACE_CACHE_H

#include "callblame/util.h"

/* Plain __builtin_expect() means one time in ten. With a few such exits gcc takes a loop for a
 * short one, and keeps its variables on the stack. */
#define CB_RARELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.999)

struct cb_uf_cache_slot {
	uint64_t key;
	uint32_t owner;
	uint32_t value; /* never 0 */
};

struct cb_uf_cache {
	struct cb_uf_cache_slot *slots;
	size_t mask; /* of the offsets of slots, in bytes, which spares the look-up a shift */
	size_t count;
};

/* Empties a zeroed or used cache. */
struct cb_error *cb_uf_cache_reset(struct cb_uf_cache *cache);

static inline struct cb_uf_cache_slot *cb_uf_cache_probe(const struct cb_uf_cache *cache,
							 uint64_t key, size_t tries)
{
	return (void *)((char *)cache->slots +
			((key + tries * sizeof(*cache->slots)) & cache->mask));
}

static inline struct cb_uf_cache_slot *cb_uf_cache_slot(const struct cb_uf_cache *cache,
							uint64_t key, uint32_t owner)
{
	for (size_t tries = 0;; tries++) {
		struct cb_uf_cache_slot *slot = cb_uf_cache_probe(cache, key, tries);
		if ((slot->key == key && slot->owner == owner) || !slot->value)
			return slot;
	}
}

/* As cb_uf_cache_get(), but it gives up after a few slots. A loop would cost its caller registers.
 */
static inline uint32_t cb_uf_cache_peek(const struct cb_uf_cache *cache, uint64_t key,
					uint32_t owner)
{
#pragma GCC unroll 4
	for (size_t tries = 0; tries < 4; tries++) {
		const struct cb_uf_cache_slot *slot = cb_uf_cache_probe(cache, key, tries);
		if (!CB_RARELY(slot->key != key) && !CB_RARELY(slot->owner != owner))
			return slot->value;
	}
	return 0;
}

/* 0 if there is none. */
static inline uint32_t cb_uf_cache_get(const struct cb_uf_cache *cache, uint64_t key,
				       uint32_t owner)
{
	return cb_uf_cache_slot(cache, key, owner)->value;
}

/* The key must be new. */
struct cb_error *cb_uf_cache_put(struct cb_uf_cache *cache, uint64_t key, uint32_t owner,
				 uint32_t value);

#endif
