#include "sources/recorder/trees.h"

/* Marks the note that holds a tally's index. */
#define IS_TALLY (UINT32_C(1) << 30)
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
	uint32_t **notes = &trees->chunks.items[trees->chunks.count - 1].notes;
	return (*notes = calloc(size / CB_RECORD_ALIGNMENT, sizeof(**notes))) ? NULL
									      : &cb_no_memory;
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

static uint32_t *note_at(const struct cb_trees *trees, uint32_t reference)
{
	return trees->chunks.items[cb_reference_chunk(reference)].notes +
	       cb_reference_offset(reference) / CB_RECORD_ALIGNMENT;
}

/* NULL unless the largest record would lie in a chunk. */
static const struct cb_record *record_at(const struct cb_trees *trees, uint32_t reference)
{
	uint32_t number = cb_reference_chunk(reference), offset = cb_reference_offset(reference);
	if (number >= trees->chunks.count ||
	    offset + sizeof(struct cb_tally) > cb_nodes_size(number))
		return NULL;
	return (const void *)((const char *)trees->chunks.items[number].chunk + offset);
}

uint32_t cb_trees_tally(const struct cb_trees *trees, uint32_t reference)
{
	uint32_t index = record_at(trees, reference) ? note_at(trees, reference)[1] ^ IS_TALLY
						     : CB_NO_RECORD;
	return index < trees->tallies.count && cb_key_is(trees->tallies.items[index].key,
							 CB_KEYS_ENTRY | CB_KEYS_SIZE)
		       ? index
		       : CB_NO_RECORD;
}

struct cb_recorded_node cb_trees_node(const struct cb_trees *trees, size_t tally)
{
	const struct cb_recorded_tally *own = &trees->tallies.items[tally];
	return (struct cb_recorded_node){ &own->shared->record, own->key, own->reference,
					  note_at(trees, own->reference) };
}

bool cb_trees_step_out(const struct cb_trees *trees, struct cb_recorded_node *node)
{
	uint32_t reference = *(const volatile uint32_t *)&node->record->parent;
	const struct cb_record *record = record_at(trees, reference);
	if (!record || reference >= node->reference || record->reference != reference)
		return false;
	*node = (struct cb_recorded_node){ record,
					   atomic_load_explicit(&record->key, memory_order_relaxed),
					   reference, note_at(trees, reference) };
	return cb_key_is(node->key, CB_KEYS_LOCATION | 1 << CB_KEY_GAP | 1 << CB_KEY_TASK);
}

void cb_trees_clear_notes(struct cb_trees *trees)
{
	for (uint32_t number = 0; number < trees->chunks.count; number++) {
		uint32_t *notes = trees->chunks.items[number].notes;
		for (size_t i = 0; i < cb_nodes_size(number) / CB_RECORD_ALIGNMENT; i++)
			notes[i] = notes[i] & IS_TALLY ? notes[i] : 0;
	}
}

static struct cb_error *read_record(struct cb_trees *trees, uint32_t reference,
				    const struct cb_record *record, uint64_t key)
{
	trees->records++;
	trees->tasks += cb_key_kind(key) == CB_KEY_TASK;
	if (!cb_key_is(key, CB_KEYS_TALLY))
		return NULL;
	struct cb_recorded_tally tally = { (const void *)record, key, { reference }, CB_NO_RECORD };
	if (cb_key_is(key, CB_KEYS_SIZE) &&
	    ((tally.whole = cb_trees_tally(trees, record->parent)) == CB_NO_RECORD ||
	     !cb_key_is(trees->tallies.items[tally.whole].key, CB_KEYS_ENTRY) ||
	     cb_key_number(key) >= CB_NO_SIZE)) {
		trees->damaged = true;
		return NULL;
	}
	if (cb_key_kind(key) == CB_KEY_FREED)
		CB_TRY(CB_PUSH(&trees->proxies, (uint32_t)trees->tallies.count));
	note_at(trees, reference)[1] = IS_TALLY | (uint32_t)trees->tallies.count;
	return CB_PUSH(&trees->tallies, tally);
}

/* Another thread's tally may lie in a chunk that has not come yet. */
static void link_frees(struct cb_trees *trees)
{
	bool waiting = false;
	for (size_t i = trees->linked; i < trees->proxies.count; i++) {
		struct cb_recorded_tally *tally = &trees->tallies.items[trees->proxies.items[i]];
		if (tally->freed_from == CB_NO_RECORD) {
			tally->freed_from = cb_trees_tally(trees, (uint32_t)tally->key);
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
		if (from != CB_NO_RECORD && cb_key_is_in_focus(proxy->key) == in_focus)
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

void cb_trees_free_notes(struct cb_trees *trees)
{
	CB_EACH (mapped, &trees->chunks) {
		free(mapped->notes);
		mapped->notes = NULL;
	}
}

void cb_trees_deinit(struct cb_trees *trees)
{
	cb_trees_free_notes(trees);
	free(trees->chunks.items);
	free(trees->open.items);
	free(trees->tallies.items);
	free(trees->proxies.items);
}
