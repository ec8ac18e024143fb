/* Turns one process's tallies into the values and the heap of a profile. */
#include "passes/recorded_reading.h"
#include "passes/recorded_sampling.h"

/* No run makes this many calls. */
#define MOST_CALLS (UINT64_C(1) << 56)

struct cb_error *cb_recorded_label_size(struct cb_recorded *recorded, uint64_t key, cb_node *node)
{
	if (!cb_key_is(key, 1 << CB_KEY_SIZE | 1 << CB_KEY_RANGE))
		return NULL;
	uint64_t number = cb_key_number(key), least = UINT64_C(1) << (number - 1) % 63;
	struct cb_size size = cb_key_kind(key) == CB_KEY_SIZE
				      ? (struct cb_size){ number, number }
				      : (struct cb_size){ least, 2 * least - 1 };
	return cb_profile_blocks(recorded->profile, recorded->placer.event, &size, node);
}

/* An amount that only a stray write can have made is left out, so that the totals cannot wrap. */
static struct cb_error *add_value(struct cb_recorded *recorded, cb_node node, enum cb_value value,
				  uint64_t amount)
{
	struct cb_tree *tree = &recorded->placer.event->tree;
	uint64_t most = cb_values[value].unit == CB_UNIT_BYTES ? INT64_MAX : MOST_CALLS;
	bool fits = amount <= most - tree->sums[value];
	recorded->session.damaged |= !fits;
	return cb_tree_add(tree, node, value, fits ? amount : 0);
}

static struct cb_error *add_bytes(struct cb_recorded *recorded, cb_node node, uint64_t calls,
				  uint64_t bytes)
{
	CB_TRY(add_value(recorded, node, CB_SIZED, calls));
	return add_value(recorded, node, CB_BYTES, bytes);
}

/* States the calls that no tally of a size has. Hints need to know if temporary blocks have one
 * size; other labels would only multiply the contexts. */
static struct cb_error *add_unlisted(struct cb_recorded *recorded, const struct cb_tally *tally,
				     cb_node node, uint64_t calls)
{
	uint64_t bytes = tally->bytes, size = tally->last_size;
	if (tally->temporary && !tally->sizes_vary && calls * size == bytes)
		CB_TRY(cb_recorded_label_size(recorded, cb_key(CB_KEY_SIZE, size), &node));
	return add_bytes(recorded, node, calls, bytes);
}

/* Gives a sample's calls to the allocators beneath its outermost, too. */
static struct cb_error *add_forwarded(struct cb_recorded *recorded, const struct cb_tally *tally,
				      cb_node node, cb_node outer)
{
	const struct cb_tree *tree = &recorded->placer.event->tree;
	for (; (node = cb_forwarded_allocator(recorded->profile, tree, node, outer)) != outer;
	     node = tree->links[node].parent) {
		uint64_t calls = tally->calls;
		CB_TRY(add_value(recorded, node, CB_CALLS, calls));
		CB_TRY(add_bytes(recorded, node, calls, tally->bytes));
	}
	return NULL;
}

/* Sizes are read first: in a program that still runs, they then never exceed the calls. */
static struct cb_error *add_calls(struct cb_recorded *recorded,
				  const struct cb_recorded_process *process)
{
	const struct cb_trees *trees = &process->trees;
	const struct cb_reading *reading = process->reader;
	const cb_node *nodes = reading->nodes.items;
	bool by_size = recorded->profile->keep_sizes;
	CB_AUTO_FREE uint64_t *listed = calloc(trees->tallies.count + 1, sizeof(*listed));
	if (!listed)
		return &cb_no_memory;
	for (size_t i = 0; i < trees->tallies.count; i++) {
		uint64_t key = cb_tally_key(trees, i);
		const struct cb_tally *tally = trees->tallies.items[i].shared;
		uint64_t calls = cb_key_is(key, CB_KEYS_SIZE) ? tally->calls : 0;
		cb_node node = nodes[i];
		if (!calls || node == CB_ROOT)
			continue;
		listed[trees->tallies.items[i].whole] += calls;
		CB_TRY(cb_recorded_label_size(recorded, key, &node));
		uint64_t bytes =
			cb_key_kind(key) == CB_KEY_SIZE ? calls * cb_key_number(key) : tally->bytes;
		if (node != nodes[i])
			CB_TRY(add_bytes(recorded, node, calls, bytes));
	}
	for (size_t i = 0; i < trees->tallies.count; i++) {
		const struct cb_tally *tally = trees->tallies.items[i].shared;
		uint64_t calls = by_size ? listed[i] : tally->calls;
		if (nodes[i] == CB_ROOT || cb_key_is(cb_tally_key(trees, i), CB_KEYS_SIZE))
			continue;
		CB_TRY(add_value(recorded, nodes[i], CB_CALLS, calls));
		if (calls > listed[i] && (tally->bytes || !listed[i]))
			CB_TRY(add_unlisted(recorded, tally, nodes[i], calls - listed[i]));
		if (i < reading->sampled.capacity && reading->sampled.items[i] != CB_ROOT)
			CB_TRY(add_forwarded(recorded, tally, reading->sampled.items[i], nodes[i]));
		if (tally->regrown)
			CB_TRY(add_value(recorded, nodes[i], CB_REGROWN, tally->regrown));
	}
	return NULL;
}

/* By the mean size in the calling context. The recorder does not count them. */
static uint64_t count_live_blocks(const struct cb_trees *trees, size_t index, uint64_t live)
{
	const struct cb_tally *tally = trees->tallies.items[index].shared;
	uint64_t calls = tally->calls, mean = calls ? tally->bytes / calls : 0;
	return live / MAX(mean, 1);
}

static bool went_on_to_exec(const struct cb_recorded *recorded, const struct cb_process_chunk *head)
{
	CB_EACH (other, &recorded->session.processes)
		if ((*other)->head.pid == head->pid && (*other)->head.serial > head->serial)
			return true;
	return false;
}

static struct cb_error *add_mappings(struct cb_recorded *recorded,
				     const struct cb_recorded_process *process)
{
	const struct cb_reading *reading = process->reader;
	CB_TRY(add_value(recorded, CB_ROOT, CB_MAP_CALLS, 0));
	for (size_t i = 0; i < MIN(reading->nodes.count, process->mappings.counts.capacity); i++) {
		const struct cb_mapping_count *count = &process->mappings.counts.items[i];
		cb_node node = reading->nodes.items[i];
		if (!count->calls || node == CB_ROOT)
			continue;
		CB_TRY(add_value(recorded, node, CB_MAP_CALLS, count->calls));
		CB_TRY(add_value(recorded, node, CB_MAP_BYTES, count->bytes));
		CB_TRY(add_value(recorded, node, CB_MAP_LIVE, count->live));
	}
	return NULL;
}

static struct cb_error *add_account(struct cb_recorded *recorded,
				    const struct cb_recorded_process *process, struct cb_heap *heap)
{
	const struct cb_reading *reading = process->reader;
	const struct cb_blamed_account *chosen = cb_accounts_choose(&reading->accounts);
	CB_EACH (share, &chosen->shares) {
		cb_node node = reading->nodes.items[share->tally];
		if (node == CB_ROOT)
			continue;
		CB_TRY(cb_recorded_label_size(recorded, cb_tally_key(&process->trees, share->tally),
					      &node));
		CB_TRY(cb_heap_hold(heap, node, share->value, share->bytes));
	}
	return cb_accounts_fill(&reading->accounts, heap);
}

static struct cb_error *add_lost(struct cb_recorded *recorded, cb_node node,
				 struct cb_lost_bytes bytes)
{
	CB_TRY(add_value(recorded, node, CB_LOST, bytes.lost));
	return add_value(recorded, node, CB_DIRECT, bytes.direct);
}

static struct cb_error *add_heap(struct cb_recorded *recorded, struct cb_recorded_process *process)
{
	struct cb_trees *trees = &process->trees;
	const struct cb_reading *reading = process->reader;
	struct cb_tree *tree = &recorded->placer.event->tree;
	uint64_t live = cb_trees_live(trees, CB_NOW, recorded->live.items);
	uint64_t peak = cb_trees_live(trees, CB_AT_PEAK, recorded->at_peak.items);
	/* The recorder looks for a peak only when a block is freed. The higher of two estimates
	 * would be too high, so a second sample chooses, by its headroom. */
	bool samples = recorded->profile->sampling_period;
	bool ends_at_peak =
		samples && !reading->windows ? trees->shared->level.headroom <= 0 : live >= peak;
	const int64_t *shares = ends_at_peak ? recorded->live.items : recorded->at_peak.items;
	CB_SCOPED(cb_heap, heap);
	CB_TRY(cb_tree_add(tree, CB_ROOT, CB_LEAKED, 0));
	if (!samples)
		CB_TRY(cb_tree_add(tree, CB_ROOT, CB_TEMPORARY, 0));
	bool is_pool = process->head.heap;
	if (!is_pool)
		CB_TRY(cb_scans_read(&recorded->scans, trees, recorded->live.items, tree));
	for (size_t i = 0; i < reading->nodes.count; i++) {
		uint64_t temporary = trees->tallies.items[i].shared->temporary;
		uint32_t from = trees->tallies.items[i].freed_from;
		size_t holder = from == CB_NO_RECORD ? i : from;
		cb_node node = reading->nodes.items[holder];
		if (node == CB_ROOT)
			continue;
		uint64_t bytes = (uint64_t)recorded->live.items[i];
		bool kept = !bytes;
		if (bytes)
			CB_TRY(cb_runtime_keeps(&recorded->runtime_blocks, tree, node,
						count_live_blocks(trees, i, bytes), &kept));
		struct cb_lost_bytes lost =
			is_pool ? (struct cb_lost_bytes){ 0 } : recorded->scans.by_tally.items[i];
		/* What a runtime hands out can be lost, as a locale can. */
		bytes = kept ? MIN(bytes, lost.lost) : bytes;
		if (bytes || temporary || shares[i])
			CB_TRY(cb_recorded_label_size(recorded, cb_tally_key(trees, holder),
						      &node));
		if (bytes)
			CB_TRY(add_value(recorded, node, CB_LEAKED, bytes));
		if (bytes && lost.lost)
			CB_TRY(add_lost(recorded, node, lost));
		if (temporary)
			CB_TRY(add_value(recorded, node, CB_TEMPORARY, temporary));
		CB_TRY(cb_heap_share(&heap, node, (uint64_t)shares[i]));
	}
	CB_TRY(cb_tree_add(tree, CB_ROOT, CB_PEAK, 0));
	if (!process->head.heap)
		CB_TRY(add_mappings(recorded, process));
	CB_TRY(add_account(recorded, process, &heap));
	heap.task.pid = trees->task.pid;
	heap.inherits = process->head.inherits && !went_on_to_exec(recorded, &process->head);
	CB_TRY(cb_profile_text(recorded->profile, trees->command, strlen(trees->command),
			       &heap.task.command));
	CB_TRY(cb_recorded_timeline(recorded, process, false, live, peak, &heap));
	CB_TRY(cb_profile_heap(recorded->profile, recorded->placer.event, &heap));
	return cb_recorded_focus_add(recorded, process);
}

/* passes/unseen.c warns of it. */
static void state_reuse(const struct cb_recorded *recorded, const struct cb_trees *trees)
{
	const struct cb_recorded_files *files = &recorded->session.files;
	uint32_t number = cb_key_file(trees->shared->reusing_allocator);
	const struct cb_module *module =
		number < files->by_number.count ? files->by_number.items[number]->module : NULL;
	if (module && module->binary)
		module->binary->heap.reuses = true;
}

static struct cb_error *note_losses(const struct cb_recorded *recorded,
				    const struct cb_trees *trees)
{
	struct cb_profile *profile = recorded->profile;
	if (trees->shared->blocks_lost)
		CB_TRY(cb_profile_note(
			profile, CB_LOSS,
			"the recorder lost track of live blocks, so peak, leaked and "
			"temporary are incomplete"));
	if (trees->shared->interrupted <= 0)
		return NULL;
	return cb_profile_note(profile, CB_LOSS,
			       "a signal handler in %s jumped or exited in the middle of a watched "
			       "call, so that call's bytes may be miscounted",
			       trees->command);
}

static struct cb_error *add_pool(struct cb_recorded *recorded, struct cb_recorded_process *pool)
{
	cb_trees_free_notes(&pool->trees);
	CB_TRY(add_calls(recorded, pool));
	if (pool->trees.tallies.count)
		CB_TRY(add_heap(recorded, pool));
	recorded->session.damaged |= pool->trees.damaged;
	return note_losses(recorded, &pool->trees);
}

struct cb_error *cb_recorded_add(struct cb_recorded *recorded, struct cb_recorded_process *process)
{
	CB_TRY(cb_recorded_read(recorded, process));
	const struct cb_trees *trees = &process->trees;
	/* All stacks are placed, so the values can have that memory. */
	cb_trees_free_notes(&process->trees);
	CB_TRY(add_calls(recorded, process));
	if (recorded->session.files.chooser.allocations && trees->tallies.count)
		CB_TRY(add_heap(recorded, process));
	recorded->session.damaged |= trees->damaged;
	state_reuse(recorded, trees);
	CB_TRY(note_losses(recorded, trees));
	return cb_recorded_each_pool(recorded, process, add_pool);
}
