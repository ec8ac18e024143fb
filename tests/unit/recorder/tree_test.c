#include "tests/unit/recorder/rig.h"

/* A stack is a number, whose digits in this base are its frames. */
#define BASE 7
#define STACKS 2401
#define CALLS 6000

static uint32_t model[THREADS][STACKS];
static _Atomic unsigned finished;

static void *write_stacks(void *argument)
{
	uint64_t number = (uintptr_t)argument, seed = number;
	for (int i = 0; i < CALLS; i++) {
		struct cb_thread *thread = rig_enter();
		struct cb_record *node = thread->tree.root;
		uint64_t stack = random_below(&seed, STACKS);
		for (uint64_t rest = stack; rest; rest /= BASE)
			node = cb_child(&thread->tree, node, cb_key(CB_KEY_RETURN, rest % BASE));
		node = cb_child(&thread->tree, node, cb_key(CB_KEY_ENTRY, number));
		CB_ADD_RELAXED(&((struct cb_tally *)node)->calls, 1);
		cb_thread_leave(thread);
		model[number][stack]++;
	}
	finished++;
	return NULL;
}

TEST(the_reader_gets_every_stack_once_while_threads_write)
{
	rig_start();
	cb_thread_leave(rig_enter());
	pthread_t threads[THREADS];
	start_threads(threads, write_stacks);
	while (finished < THREADS)
		rig_read();
	join_threads(threads);
	rig_read();
	assert_int_equal(trees.tasks, THREADS + 1);
	assert_true(trees.chunks.count > 5);
	uint64_t calls = 0;
	CB_EACH (tally, &trees.tallies) {
		uint64_t stack = 0;
		struct cb_recorded_node node = cb_trees_node(&trees, tally - trees.tallies.items);
		while (cb_trees_step_out(&trees, &node) && cb_key_kind(node.key) != CB_KEY_TASK)
			stack = stack * BASE + cb_key_number(node.key);
		assert_int_equal(cb_key_kind(node.key), CB_KEY_TASK);
		assert_int_equal(tally->shared->calls, model[cb_key_number(tally->key)][stack]);
		calls += tally->shared->calls;
	}
	assert_int_equal(calls, THREADS * CALLS);
}

TEST(sizes_past_the_limit_become_ranges_and_known_ones_stay_exact)
{
	rig_start();
	struct cb_thread_tree *tree = &rig_enter()->tree;
	struct cb_tally *tally = (void *)cb_child(tree, tree->root, cb_key(CB_KEY_ENTRY, 1));
	for (int round = 0; round < 2; round++)
		for (uint64_t size = 1; size < 2000; size++)
			assert_int_equal(cb_tree_size(tree, tally, size)->record.key,
					 size <= CB_MOST_SIZES ? cb_key(CB_KEY_SIZE, size)
							       : cb_key(CB_KEY_RANGE, 11));
	rig_read();
	assert_int_equal(trees.tallies.count, 1 + CB_MOST_SIZES + 1);
}

TEST(a_tree_that_runs_out_of_room_says_so_and_stays_readable)
{
	rig_start();
	struct cb_thread_tree *tree = &rig_enter()->tree;
	file.header->room = 0;
	size_t count = 0;
	for (struct cb_record *node = tree->root; node; count++)
		node = cb_child(tree, node, cb_key(CB_KEY_RETURN, count));
	assert_true(atomic_exchange(&file.header->out_of_room, false));
	rig_read();
	assert_int_equal(trees.records, count);
}
