/* The radix sort, held against qsort(). */
#include "tests/unit/test.h"

#include "callblame/sort.h"

struct item {
	uint32_t rank, padding;
	uint64_t key;
};

static int compare(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	return a->key != b->key ? CB_ORDER(a->key, b->key) : CB_ORDER(a->rank, b->rank);
}

TEST(keys_of_any_width_and_their_ties_are_in_the_order_of_qsort)
{
	static struct item ours[3000], theirs[CB_COUNT(ours)];
	for (unsigned bits = 1; bits <= 64; bits++) {
		size_t count = cb_mix(bits) % CB_COUNT(ours);
		for (size_t i = 0; i < count; i++)
			ours[i] = theirs[i] = (struct item){ (uint32_t)cb_mix(i), 0,
							     ~(cb_mix(i + bits) >> (64 - bits)) };
		assert_null(cb_sort_by(ours, count, sizeof(*ours), offsetof(struct item, key),
				       compare));
		qsort(theirs, count, sizeof(*theirs), compare);
		assert_memory_equal(ours, theirs, sizeof(ours));
	}
}
