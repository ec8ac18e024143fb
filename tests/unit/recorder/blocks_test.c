#include "tests/unit/recorder/rig.h"

#define PLACES 512
#define BASE UINT64_C(0x7f0000000000)

/* The edges of each size class. */
static const uint64_t sizes[] = { 0, 1, 16, 255, 256, 257, 65535, 65536, 1 << 24, CB_NO_SIZE - 1 };

static struct cb_block take(struct cb_thread *thread, uintptr_t address)
{
	return cb_cells_take(cb_blocks_find(&thread->process->blocks, address), address);
}

static struct cb_block put(struct cb_thread *thread, uintptr_t address, struct cb_block block)
{
	struct cb_blocks *blocks = &thread->process->blocks;
	struct cb_cells cells;
	while (!cb_cells_suffice(cells = cb_blocks_find(blocks, address), block.size))
		assert_true(cb_blocks_extend(blocks, &thread->pool, address, block.size));
	return cb_cells_put(cells, address, block);
}

static void expect_block(struct cb_block block, struct cb_block expected)
{
	assert_int_equal(block.tally, expected.tally);
	if (expected.tally)
		assert_int_equal(block.size, expected.size);
}

static void expect_none(struct cb_block block)
{
	assert_int_equal(block.tally, 0);
}

TEST(a_block_of_any_size_is_found_at_its_address_alone)
{
	static const uintptr_t addresses[] = { 16,	   BASE,	 BASE + 1,
					       BASE + 255, BASE + 65535, (UINT64_C(1) << 48) - 8 };
	rig_start();
	struct cb_thread *thread = rig_enter();
	for (size_t i = 0; i < CB_COUNT(addresses) * CB_COUNT(sizes); i++) {
		uintptr_t address = addresses[i % CB_COUNT(addresses)];
		struct cb_block block = { UINT32_MAX, sizes[i / CB_COUNT(addresses)] };
		expect_none(put(thread, address, block));
		for (unsigned bit = 0; bit < 48; bit++)
			expect_none(take(thread, address ^ UINT64_C(1) << bit));
		expect_block(take(thread, address), block);
		expect_none(take(thread, address));
	}
}

TEST(a_block_displaces_an_overlapping_one_that_had_its_cell)
{
	rig_start();
	struct cb_thread *thread = rig_enter();
	for (uint64_t size = CB_GRANULE_SIZE; size <= CB_REGION_SIZE; size *= 256) {
		struct cb_block old = { 1, size }, new = { 2, size + 1 };
		expect_none(put(thread, BASE + size - 1, old));
		expect_block(put(thread, BASE, new), old);
		expect_none(take(thread, BASE + size - 1));
		expect_block(take(thread, BASE), new);
	}
}

TEST(a_rival_is_the_block_that_would_be_displaced)
{
	rig_start();
	struct cb_thread *thread = rig_enter();
	struct cb_blocks *blocks = &thread->process->blocks;
	for (size_t i = 0; i < 2 * CB_COUNT(sizes) * CB_COUNT(sizes); i++) {
		struct cb_block old = { 1, sizes[i / 2 % CB_COUNT(sizes)] },
				new = { 2, sizes[i / 2 / CB_COUNT(sizes)] };
		uintptr_t address = BASE + i % 2 * 16;
		expect_none(put(thread, BASE, old));
		assert_true(cb_blocks_extend(blocks, &thread->pool, address, new.size));
		struct cb_block rival =
			cb_cells_rival(cb_blocks_find(blocks, address), address, new.size);
		struct cb_block taken = take(thread, address),
				displaced = put(thread, address, new);
		expect_block(rival, taken.tally ? taken : displaced);
		expect_block(take(thread, address), new);
		take(thread, BASE);
	}
}

static const struct cb_block winner = { 1, 1 };

static void put_winner(void)
{
	expect_none(put(cb_local.threads[0], BASE, winner));
}

/* An empty pool has to map a slab, between the look at a pointer and the swap. */
TEST(of_two_that_add_an_array_at_once_the_later_keeps_the_earlier_ones)
{
	rig_start();
	struct cb_thread *thread = rig_enter();
	struct cb_slabs slabs = { .charged = &thread->heap->private_bytes };
	struct cb_pool pool = { .slabs = &slabs };
	before_mmap = put_winner;
	assert_true(cb_blocks_extend(&thread->process->blocks, &pool, BASE + 1, 1));
	expect_block(take(thread, BASE), winner);
}

/* Places adjoin, at any alignment, and are dealt to the threads in turn. So neighbours in a granule
 * or a region belong to different threads, which race to add its arrays. */
static void *churn(void *number)
{
	static const uint64_t limits[] = { 4, 40, 40, 40, 300, 600, 3000, 140000 };
	struct cb_thread *thread = rig_enter();
	uint64_t layout = 1, seed = (uintptr_t)number;
	uintptr_t starts[THREADS * PLACES + 1] = { (UINT64_C(1) << 36) - (1 << 20) };
	struct cb_block model[PLACES] = { 0 };
	for (size_t i = 1; i < CB_COUNT(starts); i++) {
		uint64_t limit = limits[random_below(&layout, CB_COUNT(limits))];
		starts[i] = starts[i - 1] + 1 + random_below(&layout, limit);
	}
	for (uint32_t tally = 1; tally < 20000; tally++) {
		size_t place = random_below(&seed, PLACES);
		const uintptr_t *start = &starts[place * THREADS + (uintptr_t)number];
		expect_block(take(thread, *start), model[place]);
		uint64_t room = start[1] - *start;
		model[place] = (struct cb_block){ tally % 3 ? tally : 0,
						  tally % 2 ? room : random_below(&seed, room) };
		if (model[place].tally)
			expect_none(put(thread, *start, model[place]));
	}
	cb_thread_leave(thread);
	return NULL;
}

TEST(threads_with_adjoining_blocks_each_agree_with_a_model)
{
	rig_start();
	run_threads(churn);
}
