#include "tests/unit/recorder/rig.h"

#define UNIT UINT64_C(4096)
#define WORDS 16
#define COUNT (UINT64_C(64) * WORDS)

static _Atomic uint64_t taken[WORDS];
static const struct cb_units units = { taken, WORDS, UNIT };
/* Not atomic, so that TSan checks that the bitmap orders a unit's users. */
static uint8_t owners[COUNT];

static void start(void)
{
	memset(owners, 0, sizeof(owners));
	cb_units_give(&units, 0, COUNT * UNIT);
	assert_true(cb_units_take_at(&units, 0, 1));
	owners[0] = UINT8_MAX;
}

static bool all_are(uint64_t first, uint64_t count, uint8_t owner)
{
	for (uint64_t i = first; i < first + count; i++)
		if (i >= COUNT || owners[i] != owner)
			return false;
	return true;
}

static void expect_bitmap(void)
{
	for (size_t i = 0; i < COUNT; i++)
		assert_int_equal(taken[i / 64] >> i % 64 & 1, !!owners[i]);
}

static uint64_t lowest_free(uint64_t count)
{
	uint64_t step = 1;
	while (step < count)
		step *= 2;
	for (uint64_t first = 0; first < COUNT; first += step)
		if (all_are(first, count, 0))
			return first;
	return 0;
}

static void churn(uint8_t owner, bool alone)
{
	uint64_t seed = owner, firsts[24] = { 0 }, counts[CB_COUNT(firsts)];
	for (int i = 0; i < 4000; i++) {
		size_t at = random_below(&seed, CB_COUNT(firsts));
		if (firsts[at]) {
			assert_true(all_are(firsts[at], counts[at], owner));
			memset(owners + firsts[at], 0, counts[at]);
			cb_units_give(&units, firsts[at] * UNIT, counts[at] * UNIT);
		}
		counts[at] = 1 + random_below(&seed, i % 4 ? 8 : 200);
		uint64_t size = counts[at] * UNIT - random_below(&seed, UNIT);
		firsts[at] = cb_units_take(&units, size) / UNIT;
		if (alone)
			assert_int_equal(firsts[at], lowest_free(counts[at]));
		if (firsts[at]) {
			assert_true(all_are(firsts[at], counts[at], 0));
			memset(owners + firsts[at], owner, counts[at]);
		}
	}
}

TEST(the_lowest_aligned_free_range_is_taken)
{
	start();
	churn(1, true);
	expect_bitmap();
}

TEST(a_range_that_cannot_be_had_whole_takes_nothing)
{
	start();
	assert_true(cb_units_take_at(&units, 200 * UNIT, 1));
	owners[200] = 1;
	assert_false(cb_units_take_at(&units, 10 * UNIT, 191 * UNIT));
	assert_false(cb_units_take_at(&units, UNIT + 1, 1));
	assert_false(cb_units_take_at(&units, UNIT, 0));
	assert_false(cb_units_take_at(&units, UNIT, UINT64_MAX));
	assert_false(cb_units_take_at(&units, (COUNT - 1) * UNIT, UNIT + 1));
	expect_bitmap();
}

static void *churn_with_others(void *number)
{
	churn((uint8_t)((uintptr_t)number + 1), false);
	return NULL;
}

TEST(no_two_threads_hold_one_unit)
{
	start();
	run_threads(churn_with_others);
	expect_bitmap();
}
