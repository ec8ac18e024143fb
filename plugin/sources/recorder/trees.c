#include "sources/recorder/trees.h"

#include <assert.h>

/* No two records start within this many bytes. */
#define GRAIN sizeof(struct cb_record)
/* Tallies lie too far apart for the processor to fetch them ahead by itself. */
#define PREFETCHED 16
/* The largest address space that the table of blocks covers. */
#define MOST_LIVE (UINT64_C(1) << 48)

/* The nodes are the last bytes of the chunk. */
static struct cb_error *add_chunk(struct cb_trees *trees, const struct cb_mapped_chunk *mapped)
{
	uint32_t size = cb_nodes_size((uint32_t)trees->chunks.count);
	CB_TRY(CB_PUSH(&trees->chunks, (struct cb_mapped_nodes){
					       *mapped, .chunk = (void *)((char *)mapped->start +
									  mapped->size - size) }));
	trees->bytes += size;
	struct cb_record_run **runs = &trees->chunks.items[trees->chunks.count - 1].runs;
	return (*runs = calloc(size / CB_SEGMENT_SIZE, sizeof(**runs))) ? NULL : &cb_no_memory;
}

struct cb_error *cb_trees_init(struct cb_trees *trees, struct cb_shared_file *file,
			       const struct cb_mapped_chunk *mapped)
{
	const struct cb_process_chunk *shared = mapped->start;
	*trees = (struct cb_trees){
		file, shared, { shared->pid, 0, trees->command }, .program = shared->program
	};
	memcpy(trees->command, shared->command, CB_COMMAND_SIZE);
	return add_chunk(trees, mapped);
}

static struct cb_error *follow_chunks(struct cb_trees *trees)
{
	while (trees->chunks.count < CB_MOST_CHUNKS) {
		uint32_t size = cb_nodes_size((uint32_t)trees->chunks.count);
		struct cb_mapped_chunk mapped = {
			NULL, trees->chunks.items[trees->chunks.count - 1].chunk->next, size,
			(int64_t)size * CB_TREE_CHARGE
		};
		if (mapped.offset)
			CB_TRY(cb_shared_file_adopt(trees->file, &mapped));
		trees->damaged |= mapped.offset && !mapped.start;
		if (!mapped.start)
			break;
		CB_TRY(add_chunk(trees, &mapped));
	}
	return NULL;
}

/* A thread fills one segment before it claims the next. So if they are listed in the order of
 * their claims before any is read, every parent is read before its children. */
static struct cb_error *list_segments(struct cb_trees *trees)
{
	CB_TRY(follow_chunks(trees));
	for (uint32_t number = 0; number < trees->chunks.count; number++) {
		struct cb_mapped_nodes *nodes = &trees->chunks.items[number];
		uint64_t offset;
		for (; (offset = cb_segment_offset(number, nodes->segments)) <
			       cb_nodes_size(number) &&
		       nodes->segments < nodes->chunk->claimed;
		     nodes->segments++)
			CB_TRY(CB_PUSH(&trees->open, cb_reference(number, (uint32_t)offset)));
	}
	return NULL;
}

/* The latest run of a reference's segment, or NULL if it is in no chunk. */
static struct cb_record_run *run_at(const struct cb_trees *trees, uint32_t reference)
{
	uint32_t number = cb_reference_chunk(reference), offset = cb_reference_offset(reference);
	if (number >= trees->chunks.count || offset >= cb_nodes_size(number))
		return NULL;
	return &trees->chunks.items[number].runs[offset / CB_SEGMENT_SIZE];
}

static uint32_t bit_of(uint32_t reference)
{
	static_assert(CB_SEGMENT_SIZE / GRAIN <= 32, "a run has a bit for each record");
	return UINT32_C(1) << cb_reference_offset(reference) % CB_SEGMENT_SIZE / GRAIN;
}

/* The node of a run's record at this bit, or of its next one if the bit is past them all. */
static uint32_t node_in(const struct cb_record_run *run, uint32_t bit)
{
	return run->first + (uint32_t)__builtin_popcount(run->starts & (bit - 1));
}

static uint32_t node_at(const struct cb_trees *trees, uint32_t reference)
{
	const struct cb_record_run *run = run_at(trees, reference);
	uint32_t bit = bit_of(reference);
	while (run && !(run->starts & bit))
		run = run->earlier ? &trees->earlier_runs.items[run->earlier - 1] : NULL;
	return run ? node_in(run, bit) : CB_NO_RECORD;
}

static struct cb_error *add_node(struct cb_trees *trees, uint32_t reference,
				 struct cb_recorded_node node)
{
	struct cb_record_run *run = run_at(trees, reference);
	uint32_t index = (uint32_t)trees->nodes.count;
	if (run->starts && node_in(run, bit_of(reference)) != index) {
		CB_TRY(CB_PUSH(&trees->earlier_runs, *run));
		*run = (struct cb_record_run){ .earlier = (uint32_t)trees->earlier_runs.count };
	}
	run->first = run->starts ? run->first : index;
	run->starts |= bit_of(reference);
	return CB_PUSH(&trees->nodes, node);
}

uint32_t cb_trees_tally(const struct cb_trees *trees, uint32_t reference)
{
	uint32_t node = node_at(trees, reference);
	return node != CB_NO_RECORD &&
			       cb_key_is(trees->nodes.items[node].key, CB_KEYS_ENTRY | CB_KEYS_SIZE)
		       ? trees->nodes.items[node].detail
		       : CB_NO_RECORD;
}

static bool may_follow(uint64_t key, uint64_t parent)
{
	if (cb_key_kind(key) == CB_KEY_FREED)
		return cb_key_kind(parent) == CB_KEY_TASK;
	if (cb_key_is(key, CB_KEYS_SIZE))
		return cb_key_is(parent, CB_KEYS_ENTRY) && cb_key_number(key) < CB_NO_SIZE;
	return cb_key_is(key, CB_KEYS_LOCATION | 1 << CB_KEY_GAP) &&
	       !cb_key_is(parent, CB_KEYS_SIZE | 1 << CB_KEY_FREED);
}

static struct cb_error *read_record(struct cb_trees *trees, uint32_t reference,
				    const struct cb_record *record, uint64_t key)
{
	struct cb_recorded_node node = { key, CB_NO_RECORD, 0 };
	uint32_t index = (uint32_t)trees->nodes.count;
	if (cb_key_kind(key) == CB_KEY_TASK) {
		node.key = trees->hides_ids ? cb_key(CB_KEY_TASK, 0) : key;
		node.detail = (uint32_t)trees->tasks.count;
		CB_TRY(CB_PUSH(&trees->tasks, (const struct cb_task_record *)record));
	} else if ((node.parent = node_at(trees, record->parent)) == CB_NO_RECORD ||
		   !may_follow(key, trees->nodes.items[node.parent].key)) {
		trees->damaged = true;
		return NULL;
	}
	if (cb_key_is(key, CB_KEYS_TALLY)) {
		node.detail = (uint32_t)trees->tallies.count;
		CB_TRY(CB_PUSH(&trees->tallies, (struct cb_recorded_tally){ (const void *)record,
									    index, CB_NO_RECORD }));
	}
	if (cb_key_kind(key) == CB_KEY_FREED)
		CB_TRY(CB_PUSH(&trees->proxies, node.detail));
	return add_node(trees, reference, node);
}

/* Another thread's tally may lie in a chunk that has not come yet. */
static void link_frees(struct cb_trees *trees)
{
	bool waiting = false;
	for (size_t i = trees->linked; i < trees->proxies.count; i++) {
		struct cb_recorded_tally *tally = &trees->tallies.items[trees->proxies.items[i]];
		uint64_t key = trees->nodes.items[tally->node].key;
		if (tally->freed_from == CB_NO_RECORD) {
			tally->freed_from = cb_trees_tally(trees, (uint32_t)key);
			waiting |= tally->freed_from == CB_NO_RECORD;
		}
		trees->linked += !waiting;
	}
}

/* Moves *reference past the records that are there, or sets it to 0 if the segment is full. */
static struct cb_error *read_segment(struct cb_trees *trees, uint32_t *reference)
{
	const char *chunk = (const char *)trees->chunks.items[cb_reference_chunk(*reference)].chunk;
	for (uint32_t offset = cb_reference_offset(*reference); *reference;) {
		const struct cb_record *record = (const void *)(chunk + offset);
		uint64_t key = atomic_load_explicit(&record->key, memory_order_acquire);
		if (!key)
			break;
		CB_TRY(read_record(trees, *reference, record, key));
		uint32_t size = cb_record_size(key);
		offset += size;
		*reference =
			cb_segment_has_room(offset) ? *reference + size / CB_RECORD_ALIGNMENT : 0;
	}
	return NULL;
}

struct cb_error *cb_trees_update(struct cb_trees *trees)
{
	CB_TRY(list_segments(trees));
	size_t kept = 0;
	CB_EACH (reference, &trees->open)
		CB_TRY(read_segment(trees, reference));
	CB_EACH (reference, &trees->open)
		if (*reference)
			trees->open.items[kept++] = *reference;
	trees->open.count = kept;
	link_frees(trees);
	return NULL;
}

static int64_t live_of(const struct cb_tally *tally, bool at_peak, uint64_t peaks)
{
	/* In the reverse of the order in which the recorder stores them. */
	int64_t live = tally->live;
	return at_peak && tally->peaks == peaks ? tally->share : live;
}

uint64_t cb_trees_live(struct cb_trees *trees, enum cb_moment moment, int64_t *live)
{
	const struct cb_recorded_tally *tallies = trees->tallies.items;
	bool in_focus = moment == CB_FOCUS_NOW || moment == CB_FOCUS_AT_PEAK;
	bool at_peak = moment == CB_AT_PEAK || moment == CB_FOCUS_AT_PEAK;
	uint64_t peaks = in_focus ? trees->shared->focus.level.peaks : trees->shared->level.peaks;
	uint64_t sum = 0;
	size_t count = trees->tallies.count;
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&tallies[MIN(i + PREFETCHED, count - 1)].shared->live);
		live[i] = in_focus ? 0 : live_of(tallies[i].shared, at_peak, peaks);
	}
	CB_EACH (index, &trees->proxies) {
		const struct cb_recorded_tally *proxy = &tallies[*index];
		uint32_t from = proxy->freed_from;
		if (from != CB_NO_RECORD &&
		    cb_key_is_in_focus(trees->nodes.items[proxy->node].key) == in_focus)
			live[from] = (int64_t)((uint64_t)live[from] +
					       (uint64_t)live_of(proxy->shared, at_peak, peaks));
		live[*index] = 0;
	}
	/* While threads run, a free may be seen before its allocation. */
	for (size_t i = 0; i < count; i++) {
		bool too_large = live[i] > (int64_t)(MOST_LIVE - sum);
		trees->damaged |= too_large;
		live[i] = too_large ? 0 : MAX(live[i], 0);
		sum += (uint64_t)live[i];
	}
	return sum;
}

struct cb_error *cb_trees_keep_tallies(struct cb_trees *trees)
{
	struct cb_recorded_node *nodes = trees->nodes.items;
	/* Parents first, while they are still in their old places. Only a size keeps its own. */
	CB_EACH (tally, &trees->tallies) {
		struct cb_recorded_node *node = &nodes[tally->node];
		if (cb_key_is(node->key, CB_KEYS_SIZE))
			node->parent = nodes[node->parent].detail;
	}
	trees->nodes.count = 0;
	CB_EACH (tally, &trees->tallies) {
		nodes[trees->nodes.count] = nodes[tally->node];
		tally->node = (uint32_t)trees->nodes.count++;
	}
	trees->nodes.capacity = trees->nodes.count;
	return cb_resize(&trees->nodes.items, trees->nodes.count + 1, sizeof(*nodes));
}

void cb_trees_deinit(struct cb_trees *trees)
{
	CB_EACH (mapped, &trees->chunks)
		free(mapped->runs);
	free(trees->earlier_runs.items);
	free(trees->chunks.items);
	free(trees->open.items);
	free(trees->nodes.items);
	free(trees->tallies.items);
	free(trees->proxies.items);
	free(trees->tasks.items);
}
