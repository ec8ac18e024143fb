/* Gives each distinct string of bytes a dense id: 0, 1, 2... in order of arrival. */
#ifndef CALLBLAME_MAP_H
#define CALLBLAME_MAP_H

#include "callblame/arena.h"

/* Zero is empty. */
struct cb_map {
	char **items; /* the keys, by id */
	size_t count, capacity;
	struct cb_arena entries;
	struct cb_map_entry *table; /* uthash's head */
};

/* Sets *ret to the key's id, adding the key if it is new. On failure the map is unchanged. */
struct cb_error *cb_map_add(struct cb_map *map, const void *key, size_t length, uint32_t *ret);

/* The same for callers that want the map's own copy of a text: equal texts get equal pointers. */
struct cb_error *cb_map_text(struct cb_map *map, const char *text, size_t length, const char **ret);

bool cb_map_find(const struct cb_map *map, const void *key, size_t length, uint32_t *ret);

/* The stored key: aligned for any struct, followed by a NUL, and valid as long as the map. */
static inline const void *cb_map_key(const struct cb_map *map, uint32_t id)
{
	return map->items[id];
}

void cb_map_deinit(struct cb_map *map);

#endif
