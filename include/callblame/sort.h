/* A radix sort, for arrays so long that qsort() would be the largest cost. */
#ifndef CALLBLAME_SORT_H
#define CALLBLAME_SORT_H

#include "callblame/util.h"

/* Sorts by the uint64_t at `key_offset` in each item. `compare` must order by that first, and is
 * called to order the items that share it. */
struct cb_error *cb_sort_by(void *items, size_t count, size_t size, size_t key_offset,
			    int (*compare)(const void *, const void *));

#define CB_SORT_BY(array, key, compare)                                                            \
	cb_sort_by((array)->items, (array)->count, sizeof(*(array)->items),                        \
		   offsetof(__typeof__(*(array)->items), key), compare)

#endif
