/* Objects that are found by a key, and never move. */
#ifndef CALLBLAME_KEYED_H
#define CALLBLAME_KEYED_H

#include "callblame/map.h"

/* Zero is empty. CB_EACH() gives pointers to the objects, in order of arrival. */
#define CB_KEYED(type)                                                                             \
	struct {                                                                                   \
		type **items;                                                                      \
		size_t count, capacity;                                                            \
		struct cb_map keys;                                                                \
		struct cb_arena arena;                                                             \
	}

/* Sets *ret to a key's object. One that is new is zero, and is the table's last. Evaluates to NULL
 * or an error, which leaves the table as it was. */
#define CB_KEYED_GET(table, key, length, ret)                                                      \
	({                                                                                         \
		__auto_type cb_table_ = (table);                                                   \
		uint32_t cb_id_;                                                                   \
		struct cb_error *cb_get_ = CB_RESERVE(cb_table_, cb_table_->count + 1);            \
		if (!cb_get_ && !cb_table_->items[cb_table_->count] &&                             \
		    !(cb_table_->items[cb_table_->count] =                                         \
			      cb_arena_take(&cb_table_->arena, sizeof(**cb_table_->items))))       \
			cb_get_ = &cb_no_memory;                                                   \
		if (!cb_get_ && !(cb_get_ = cb_map_add(&cb_table_->keys, key, length, &cb_id_)))   \
			*(ret) = cb_table_->items[cb_id_];                                         \
		cb_table_->count = cb_table_->keys.count;                                          \
		cb_get_;                                                                           \
	})

#define CB_KEYED_DEINIT(table)                                                                     \
	(free((table)->items), cb_map_deinit(&(table)->keys), cb_arena_deinit(&(table)->arena))

#endif
