#include "callblame/map.h"

#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct cb_map_entry {
	UT_hash_handle hh;
	size_t id;
	char key[];
};

static bool find(const struct cb_map *map, const void *key, size_t length, unsigned hash,
		 uint32_t *ret)
{
	struct cb_map_entry *entry;
	HASH_FIND_BYHASHVALUE(hh, map->table, key, length, hash, entry);
	if (entry)
		*ret = (uint32_t)entry->id;
	return entry;
}

bool cb_map_find(const struct cb_map *map, const void *key, size_t length, uint32_t *ret)
{
	return find(map, key, length, (unsigned)XXH3_64bits(key, length), ret);
}

/* uthash grows only when a chain has ten entries or more, and each of those is a cache miss. */
static struct cb_error *keep_sparse(UT_hash_table *table)
{
	int failed = 0;
	if (table->num_items > table->num_buckets)
		HASH_EXPAND_BUCKETS(hh, table, failed);
	return failed ? &cb_no_memory : NULL;
}

struct cb_error *cb_map_add(struct cb_map *map, const void *key, size_t length, uint32_t *ret)
{
	unsigned hash = (unsigned)XXH3_64bits(key, length);
	if (find(map, key, length, hash, ret))
		return NULL;
	if (map->table)
		CB_TRY(keep_sparse(map->table->hh.tbl));
	CB_TRY(CB_RESERVE(map, map->count + 1));
	struct cb_map_entry *entry = cb_arena_take(&map->entries, sizeof(*entry) + length + 1);
	if (!entry || map->count >= INT32_MAX / 2)
		return &cb_no_memory;
	memcpy(entry->key, key, length);
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->table, entry->key, length, hash, entry);
	/* uthash leaves out an entry that it has no memory for. */
	if (!entry->hh.tbl)
		return &cb_no_memory;
	entry->id = *ret = (uint32_t)map->count;
	map->items[map->count++] = entry->key;
	return NULL;
}

struct cb_error *cb_map_text(struct cb_map *map, const char *text, size_t length, const char **ret)
{
	uint32_t id;
	CB_TRY(cb_map_add(map, text, length, &id));
	*ret = cb_map_key(map, id);
	return NULL;
}

void cb_map_deinit(struct cb_map *map)
{
	HASH_CLEAR(hh, map->table);
	cb_arena_deinit(&map->entries);
	free(map->items);
}
