/* The map and the growing array that everything else is kept in. */
#include "tests/unit/test.h"

#include "callblame/map.h"

#define KEYS 50000

TEST(keys_keep_their_ids_and_places_as_the_map_grows)
{
	CB_SCOPED(cb_map, map);
	const void *first = NULL;
	for (int round = 0; round < 2; round++)
		for (uint32_t i = 0, id; i < KEYS; i++) {
			char key[16];
			size_t length = (size_t)snprintf(key, sizeof(key), "%u", i);
			assert_int_equal(cb_map_find(&map, key, length, &id), round);
			assert_null(cb_map_add(&map, key, length, &id));
			assert_int_equal(id, i);
			assert_string_equal(cb_map_key(&map, id), key);
			assert_int_equal((uintptr_t)cb_map_key(&map, id) % sizeof(uint64_t), 0);
			first = first ? first : cb_map_key(&map, 0);
		}
	assert_int_equal(map.count, KEYS);
	assert_ptr_equal(cb_map_key(&map, 0), first);
}

TEST(keys_of_zeros_differ_by_length_and_may_be_empty_or_large)
{
	static const char zeros[1 << 20];
	const size_t lengths[] = { 0, 1, 8, sizeof(zeros), 9 };
	CB_SCOPED(cb_map, map);
	for (int round = 0; round < 2; round++)
		for (uint32_t i = 0, id; i < sizeof(lengths) / sizeof(*lengths); i++) {
			assert_null(cb_map_add(&map, zeros, lengths[i], &id));
			assert_int_equal(id, i);
		}
}

TEST(an_array_is_zero_up_to_its_capacity)
{
	CB_ARRAY(uint32_t) array = {};
	for (size_t needed = 1, filled = 0; needed < 1000000; needed += needed / 7 + 1) {
		assert_null(CB_RESERVE(&array, needed));
		assert_true(array.capacity >= needed);
		for (size_t i = 0; i < array.capacity; i++)
			if (array.items[i] != (i < filled ? i : 0))
				fail_msg("item %zu of %zu", i, array.capacity);
		for (; filled < needed; filled++)
			array.items[filled] = (uint32_t)filled;
	}
	free(array.items);
}
