#include <sched.h>

#include "tests/unit/recorder/rig.h"

#define SITES 8
#define SLOTS 64

struct totals {
	int64_t all, by_site[SITES];
};

/* Each slot is an address that holds one block or none, under a lock as an allocator's would be. */
static struct slot {
	pthread_mutex_t lock;
	bool used;
	unsigned site;
	int64_t size;
} slots[SLOTS];

/* Held around each call when the model needs their order, to know the peak. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static struct totals now, peak;
static uint64_t first_seed;
static const struct cb_hook plain;

static void start(uint64_t seed)
{
	rig_start();
	cb_thread_leave(rig_enter());
	for (size_t i = 0; i < SLOTS; i++)
		slots[i] = (struct slot){ .lock = PTHREAD_MUTEX_INITIALIZER };
	now = peak = (struct totals){ 0 };
	first_seed = seed;
}

static void allocate(unsigned site, uintptr_t address, int64_t size)
{
	struct cb_thread *thread = rig_enter();
	const struct cb_record *tally =
		cb_child(&thread->tree, thread->tree.root, cb_key(CB_KEY_ENTRY, site));
	cb_heap_add(thread, address, (struct cb_block){ tally->reference, (uint64_t)size }, &plain);
	cb_thread_leave(thread);
}

static void release(uintptr_t address, int64_t size)
{
	struct cb_thread *thread = rig_enter();
	assert_int_equal(cb_heap_remove(thread, &address, &plain).size, size);
	cb_thread_leave(thread);
}

/* Fills or empties a slot, and returns what that changed. */
static struct slot toggle(uint64_t *seed)
{
	static const uint64_t limits[] = { 100, 1000, 10000, 200000 };
	size_t index = random_below(seed, SLOTS);
	struct slot *slot = &slots[index];
	uintptr_t address = (index + 1) * 200003;
	pthread_mutex_lock(&slot->lock);
	if ((slot->used = !slot->used)) {
		slot->site = (unsigned)random_below(seed, SITES);
		slot->size = 1 + (int64_t)random_below(seed, limits[first_seed % CB_COUNT(limits)]);
		allocate(slot->site, address, slot->size);
	} else {
		release(address, slot->size);
	}
	struct slot change = { .site = slot->site, .size = slot->used ? slot->size : -slot->size };
	pthread_mutex_unlock(&slot->lock);
	return change;
}

static void count(struct totals *totals, unsigned site, int64_t bytes)
{
	totals->all += bytes;
	totals->by_site[site] += bytes;
}

static void toggle_in_turn(uint64_t *seed)
{
	pthread_mutex_lock(&turn);
	struct slot change = toggle(seed);
	count(&now, change.site, change.size);
	if (now.all >= peak.all)
		peak = now;
	pthread_mutex_unlock(&turn);
}

static struct totals read_at(enum cb_moment moment)
{
	rig_read();
	struct totals totals = { 0 };
	CB_AUTO_FREE int64_t *live = calloc(trees.tallies.count + 1, sizeof(*live));
	uint64_t sum = cb_trees_live(&trees, moment, live);
	for (size_t i = 0; i < trees.tallies.count; i++)
		if (live[i])
			count(&totals, cb_key_number(trees.tallies.items[i].key), live[i]);
	assert_int_equal(sum, totals.all);
	return totals;
}

/* The recorder looks for a peak only at a free, so the present may be it. */
static struct totals read_peak(void)
{
	struct totals live = read_at(CB_NOW), marked = read_at(CB_AT_PEAK);
	return live.all >= marked.all ? live : marked;
}

static void expect_totals(struct totals totals, struct totals expected)
{
	assert_memory_equal(&totals, &expected, sizeof(totals));
}

TEST(one_thread_has_exact_shares_of_the_last_peak_after_every_call)
{
	for (uint64_t round = 0; round < 8; round++) {
		start(round);
		for (uint64_t seed = round, i = 0; i < 1500; i++) {
			toggle_in_turn(&seed);
			expect_totals(read_at(CB_NOW), now);
			expect_totals(read_peak(), peak);
		}
		assert_false(CB_RELAXED(&cb_local.threads[0])->process->threaded);
	}
}

TEST(a_block_whose_free_was_missed_goes_when_its_address_is_used_again)
{
	start(0);
	allocate(0, 4096, 70000);
	allocate(1, 4096, 300);
	allocate(2, 4100, 400);
	expect_totals(read_at(CB_NOW), (struct totals){ 400, { [2] = 400 } });
	expect_totals(read_peak(), (struct totals){ 70000, { 70000 } });
}

static void *work_in_turns(void *number)
{
	for (uint64_t seed = first_seed * THREADS + (uintptr_t)number, i = 0; i < 2000; i++)
		toggle_in_turn(&seed);
	return NULL;
}

TEST(the_peak_of_threads_is_within_their_credit)
{
	for (uint64_t round = 0; round < 8; round++) {
		start(round);
		run_threads(work_in_turns);
		expect_totals(read_at(CB_NOW), now);
		int64_t least = peak.all - (int64_t)THREADS * CB_MOST_CREDIT;
		assert_in_range(read_peak().all, MAX(least, now.all), peak.all);
	}
}

static void *work_freely(void *number)
{
	for (uint64_t seed = (uintptr_t)number, i = 0; i < 10000; i++)
		toggle(&seed);
	return NULL;
}

TEST(threads_that_free_each_others_blocks_leave_exact_sums)
{
	start(2);
	pthread_t threads[THREADS];
	start_threads(threads, work_freely);
	for (int i = 0; i < 200; i++)
		read_peak();
	join_threads(threads);
	for (size_t i = 0; i < SLOTS; i++)
		count(&now, slots[i].site, slots[i].used ? slots[i].size : 0);
	expect_totals(read_at(CB_NOW), now);

	/* The level has not drifted: a peak that just exceeds the bound is still seen. */
	int64_t wanted = read_peak().all + (int64_t)(THREADS + 1) * CB_MOST_CREDIT;
	allocate(0, UINT64_C(1) << 40, wanted - now.all);
	release(UINT64_C(1) << 40, wanted - now.all);
	assert_int_equal(read_peak().all, wanted);
}

static void *allocate_once(void *state)
{
	allocate(0, 4096, 100);
	*(struct cb_thread **)state = cb_local.threads[0];
	return cb_pointer((uintptr_t)gettid());
}

TEST(a_second_thread_that_adopts_a_state_makes_the_process_threaded)
{
	rig_start();
	pthread_t first;
	struct cb_thread *left;
	void *tid;
	assert_int_equal(pthread_create(&first, NULL, allocate_once, &left), 0);
	assert_int_equal(pthread_join(first, &tid), 0);
	/* The kernel forgets a thread a little after the join. */
	while (!CB_SYSCALL(tgkill, getpid(), tid, 0))
		sched_yield();
	assert_false(left->process->threaded);
	release(4096, 100);
	assert_ptr_equal(cb_local.threads[0], left);
	assert_true(left->process->threaded);
	expect_totals(read_at(CB_NOW), (struct totals){ 0 });
	expect_totals(read_peak(), (struct totals){ 100, { 100 } });
}
