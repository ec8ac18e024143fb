#include "sources/uftrace/cache.h"

#include "callblame/arena.h"

#define FIRST_SIZE 1024

static struct cb_uf_cache_slot *new_slots(size_t count)
{
	return cb_new_table(count * sizeof(struct cb_uf_cache_slot));
}

struct cb_error *cb_uf_cache_reset(struct cb_uf_cache *cache)
{
	free(cache->slots);
	*cache = (struct cb_uf_cache){ new_slots(FIRST_SIZE), FIRST_SIZE - 1, 0 };
	return cache->slots ? NULL : &cb_no_memory;
}

struct cb_error *cb_uf_cache_put(struct cb_uf_cache *cache, uint64_t key, uint32_t owner,
				 uint32_t value)
{
	/* A second probe is a mispredicted branch, so a small table is kept sparse. */
	size_t size = cache->mask + 1;
	bool small = size < (1u << 18);
	if (cache->count >= (small ? size / 8 : size / 2)) {
		size_t grown = (small ? 4 : 2) * size;
		struct cb_uf_cache larger = { new_slots(grown), grown - 1, cache->count };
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
