#include "sources/uftrace/cache.h"

#include "callblame/arena.h"

#define FIRST_SIZE 1024

static struct cb_uf_cache with_slots(size_t slots, size_t count)
{
	const size_t size = sizeof(struct cb_uf_cache_slot);
	return (struct cb_uf_cache){ cb_new_table(slots * size), (slots - 1) * size, count };
}

struct cb_error *cb_uf_cache_reset(struct cb_uf_cache *cache)
{
	free(cache->slots);
	*cache = with_slots(FIRST_SIZE, 0);
	return cache->slots ? NULL : &cb_no_memory;
}

struct cb_error *cb_uf_cache_put(struct cb_uf_cache *cache, uint64_t key, uint32_t owner,
				 uint32_t value)
{
	/* A second probe is a mispredicted branch, so a small table is kept sparse. */
	size_t size = cache->mask / sizeof(*cache->slots) + 1;
	bool small = size < (1u << 18);
	if (cache->count >= (small ? size / 8 : size / 2)) {
		size_t grown = (small ? 4 : 2) * size;
		struct cb_uf_cache larger = with_slots(grown, cache->count);
		if (!larger.slots)
			return &cb_no_memory;
		for (const struct cb_uf_cache_slot *old = cache->slots; old < cache->slots + size;
		     old++)
			if (old->value)
				*cb_uf_cache_slot(&larger, old->key, old->owner) = *old;
		free(cache->slots);
		*cache = larger;
	}
	*cb_uf_cache_slot(cache, key, owner) = (struct cb_uf_cache_slot){ key, owner, value };
	cache->count++;
	return NULL;
}
