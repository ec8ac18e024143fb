#include "recorder/lost/marks.h"

#include <sys/param.h>

#include "recorder/heap.h"
#include "recorder/lost/disguised.h"

#define WORD sizeof(uintptr_t)
/* To ask about fewer pages than this costs more than to read them. */
#define SIFTED_SIZE (4 * (uint64_t)CB_PAGE)
/* Long ranges are read in pieces of this size, which keeps the list of work short. */
#define PIECE (64 * WORD)
#define GROUP 4
#define BATCH 128
#define PREFETCHED 32
/* So many granules ahead, a walk through the table prefetches. */
#define AHEAD 24

struct cb_work {
	uintptr_t start;
	uint64_t size;
	uint8_t source;
	bool sifted; /* its pages are known to be touched */
};

/* Words that may be pointers. A place has its source in its low bits. */
struct batch {
	size_t count;
	uintptr_t addresses[BATCH + PIECE / WORD], places[BATCH + PIECE / WORD];
	struct cb_small_blocks *cells[BATCH + PIECE / WORD];
	struct cb_region *regions[BATCH + PIECE / WORD];
};

static CB_INLINE void push(struct cb_marks *marks, struct cb_work work)
{
	if (CB_SCRATCH_RESERVE(&marks->work, 1))
		marks->work.items[marks->work.count++] = work;
	else
		marks->failed = true;
}

static void add_lost(struct cb_marks *marks, uint32_t reference, uint64_t lost, uint64_t direct)
{
	struct cb_tally *proxy = cb_heap_proxy(marks->thread, reference);
	marks->failed |= !proxy;
	if (!proxy)
		return;
	CB_ADD_RELAXED(&proxy->lost, lost);
	CB_ADD_RELAXED(&proxy->direct, direct);
}

static CB_INLINE void mark_and_push(struct cb_marks *marks, const struct cb_marked *found,
				    enum cb_block_mark mark)
{
	uint64_t size = found->block.size;
	cb_set_mark(found, mark);
	marks->unmarked--;
	push(marks, (struct cb_work){ found->start, size, CB_FROM_BLOCK, false });
}

static void reach(struct cb_marks *marks, const struct cb_marked *found, enum cb_block_mark mark)
{
	uint64_t size = found->block.size;
	if (marks->leader)
		add_lost(marks, found->block.tally, size, mark == CB_HEAD ? size : 0);
	if (!found->is_huge)
		cb_region_at(marks->lookup.blocks, found->start)->unmarked--;
	mark_and_push(marks, found, mark);
}

void cb_marks_reach(struct cb_marks *marks, const struct cb_marked *found, uintptr_t place,
		    enum cb_word_source source)
{
	struct cb_marked holder;
	if (cb_mark_of(found) != CB_UNMARKED)
		return;
	bool counts = source != CB_FROM_HEAP;
	if (source != CB_FROM_BLOCK &&
	    cb_lookup_holder(&marks->lookup, place, source == CB_FROM_INHERITED, &holder))
		counts = holder.block.tally && cb_mark_of(&holder) == CB_MARKED;
	if (counts)
		reach(marks, found, CB_MARKED);
}

/* The header of glibc's next chunk overlaps a block's last word, or follows it. Bins and `top`
 * point there. */
static bool is_chunk_header(const struct cb_marked *found, uintptr_t address)
{
	uintptr_t offset = address - found->start;
	return offset && !(address % (2 * WORD)) && found->block.size - offset <= WORD;
}

/* A stack's top and an empty array after a header are one past the end. So may be a tag in the low
 * bits of a pointer to a tiny block. */
static bool find_just_before(const struct cb_marks *marks, uintptr_t address,
			     struct cb_marked *found)
{
	const struct cb_lookup *lookup = &marks->lookup;
	uintptr_t untagged = address - address % CB_SMALL_STEP;
	return (cb_lookup_holder(lookup, address - 1, false, found) ||
		(cb_lookup_holder(lookup, untagged, false, found) && found->start == untagged)) &&
	       !cb_lookup_is_start(lookup, address);
}

static CB_APART void follow_slowly(struct cb_marks *marks, uintptr_t place, uintptr_t address)
{
	enum cb_word_source source = place % WORD;
	struct cb_marked found;
	if (!cb_lookup_holder(&marks->lookup, address, false, &found) &&
	    (marks->leader || !find_just_before(marks, address, &found)))
		return;
	/* In a ring, the block that was met first stays the head. */
	if (marks->leader && cb_mark_of(&found) == CB_HEAD && found.start != marks->leader->start) {
		cb_set_mark(&found, CB_MARKED);
		add_lost(marks, found.block.tally, 0, -found.block.size);
	} else if (source != CB_FROM_LIBC || !is_chunk_header(&found, address)) {
		cb_marks_reach(marks, &found, place - source, source);
	}
}

/* Most pointers lead from a block to a small one that starts in the same granule. Returns false
 * for any other. */
static CB_INLINE bool follow_quickly(struct cb_marks *marks, uintptr_t place, uintptr_t address,
				     struct cb_small_blocks *small, struct cb_region *region)
{
	uint32_t before = small ? cb_slots_in_use(small, CB_SMALL_INDEX(address)) : 0;
	if (CB_UNLIKELY(!small || !before))
		return false;
	struct cb_marked found = cb_small_block(small, address - address % CB_GRANULE_SIZE,
						(31u - __builtin_clz(before)) / 2);
	if (CB_UNLIKELY(!cb_holds(&found, address)))
		return false;
	if (cb_mark_of(&found) == CB_MARKED)
		return true;
	if (CB_UNLIKELY(place % WORD != CB_FROM_BLOCK || marks->leader))
		return false;
	region->unmarked--;
	mark_and_push(marks, &found, CB_MARKED);
	return true;
}

static CB_INLINE struct cb_small_blocks *cells_at(const struct cb_region *region, uintptr_t address)
{
	struct cb_granule *granules = region ? CB_RELAXED(&region->granules) : NULL;
	return granules ? CB_RELAXED(&granules[CB_GRANULE_INDEX(address)].small) : NULL;
}

static CB_INLINE void prefetch_cells(const struct cb_small_blocks *small)
{
	if (!small)
		return;
	__builtin_prefetch(small);
	__builtin_prefetch(&small->marks);
}

/* Most of the time goes on cache misses. Each loop starts the loads that the next one needs. */
static CB_INLINE void follow_batch(struct cb_marks *marks, struct batch *batch)
{
	size_t count = batch->count, slow = 0;
	struct cb_blocks *blocks = marks->lookup.blocks;
	for (size_t i = 0; i < count; i++) {
		batch->regions[i] = cb_region_at(blocks, batch->addresses[i]);
		if ((batch->cells[i] = cells_at(batch->regions[i], batch->addresses[i])))
			__builtin_prefetch(&batch->cells[i]->marks);
	}
	for (size_t i = 0; i < count; i++) {
		uintptr_t place = batch->places[i], address = batch->addresses[i];
		if (CB_LIKELY(follow_quickly(marks, place, address, batch->cells[i],
					     batch->regions[i])))
			continue;
		/* A garbage collector's heap lies among the blocks, and is full of its own
		 * pointers. */
		if (!batch->cells[i] && !cb_lookup_is_near(&marks->lookup, address))
			continue;
		prefetch_cells(batch->cells[i]);
		uintptr_t before = address - CB_GRANULE_SIZE;
		prefetch_cells(cells_at(cb_region_at(blocks, before), before));
		batch->places[slow] = place;
		batch->addresses[slow++] = address;
	}
	for (size_t i = 0; i < slow; i++)
		follow_slowly(marks, batch->places[i], batch->addresses[i]);
	batch->count = 0;
}

/* A bit for each of a group of words that may be a pointer. Nothing predicts which are, nor how
 * long a block is, so this has no branch. */
static CB_INLINE uint64_t choose(const struct cb_marks *marks, const uintptr_t *words)
{
	uint64_t chosen = 0;
#pragma GCC unroll 4
	for (size_t i = GROUP; i--;)
		chosen = 2 * chosen + marks->zones[cb_zone_of(marks, words[i])];
	return chosen;
}

/* For a piece. It reads whole groups, so it starts early if the last would leave the page. */
static CB_INLINE void gather(struct cb_marks *marks, struct batch *batch, struct cb_addresses span,
			     enum cb_word_source source)
{
	uintptr_t first = roundup(span.start, WORD);
	if (CB_UNLIKELY(first + WORD > span.end))
		return;
	size_t length = (span.end - first) / WORD, count = batch->count;
	uint64_t wanted = UINT64_MAX >> (64 - length), chosen = 0;
	uintptr_t latest = (first | (CB_PAGE - 1)) + 1 - roundup(length, GROUP) * WORD;
	if (CB_UNLIKELY(first > latest)) {
		wanted <<= (first - latest) / WORD;
		first = latest;
	}
	const uintptr_t *words = cb_pointer(first);
	for (size_t i = 0; i < length; i += GROUP)
		chosen |= choose(marks, words + i) << i;
	/* From anywhere else, a pointer may leave its block unmarked or a head. */
	bool remembers = source == CB_FROM_BLOCK && !marks->leader;
	for (chosen &= wanted; chosen; chosen &= chosen - 1) {
		size_t i = __builtin_ctzll(chosen);
		uintptr_t address = batch->addresses[count] = words[i] & CB_POINTER_MASK;
		uintptr_t *recent = &marks->recent[address / CB_SMALL_STEP % CB_RECENT];
		batch->places[count] = first + i * WORD + source;
		count += (address >= marks->low) & (address != *recent);
		*recent = remembers ? address : 0;
	}
	batch->count = count;
}

/* Replaces the first pages of a long range with those among them that were touched. */
static CB_APART void sift(struct cb_marks *marks, struct cb_work work)
{
	uintptr_t first = work.start - work.start % cb_page_size, end = work.start + work.size;
	size_t count = MIN(howmany(end - first, cb_page_size), CB_WINDOW_PAGES);
	uintptr_t rest = MIN(first + count * cb_page_size, end);
	if (rest < end)
		push(marks, (struct cb_work){ rest, end - rest, work.source, false });
	cb_pages_ask(marks->pages, first, count);
	for (size_t last = count; last;) {
		size_t page = last;
		while (page && marks->pages->touched[page - 1] & 1)
			page--;
		uintptr_t start = MAX(first + page * cb_page_size, work.start);
		if (page < last)
			push(marks,
			     (struct cb_work){ start, MIN(first + last * cb_page_size, end) - start,
					       work.source, true });
		last = page - !!page;
	}
}

static CB_INLINE void prefetch_work(struct cb_work work)
{
	uint64_t last = MIN(work.size, CB_GRANULE_SIZE) - 1;
#pragma GCC unroll 5
	for (unsigned part = 0; part <= 4; part++)
		__builtin_prefetch(cb_pointer(work.start + last * part / 4));
}

/* Depth first, a batch at a time. */
static CB_APART void drain(struct cb_marks *marks)
{
	struct batch batch;
	batch.count = 0;
	struct cb_work queue[PREFETCHED];
	for (size_t in = 0, out = 0; marks->unmarked || marks->leader;) {
		while (marks->work.count && in - out < PREFETCHED) {
			struct cb_work next = marks->work.items[--marks->work.count];
			prefetch_work(next);
			queue[in++ % PREFETCHED] = next;
		}
		if (in == out && !batch.count)
			break;
		if (in == out || batch.count >= BATCH) {
			follow_batch(marks, &batch);
			continue;
		}
		struct cb_work work = queue[out++ % PREFETCHED];
		if (CB_UNLIKELY(work.size > SIFTED_SIZE && !work.sifted)) {
			sift(marks, work);
			continue;
		}
		struct cb_addresses span = { work.start, work.start + work.size };
		uintptr_t page = span.start - span.start % CB_PAGE;
		/* In the second pass, only the blocks that it reaches have not been read before. */
		bool is_new = CB_LIKELY(!marks->disguises.pairs) || work.source == CB_FROM_BLOCK;
		uintptr_t limit = MIN(page + CB_PAGE,
				      span.start - span.start % WORD + (is_new ? PIECE : CB_PAGE));
		if (CB_UNLIKELY(span.end > limit)) {
			push(marks, (struct cb_work){ limit, span.end - limit, work.source, true });
			span.end = limit;
		}
		if (!cb_probe(span.start))
			continue;
		if (CB_LIKELY(is_new))
			gather(marks, &batch, span, work.source);
		if (CB_UNLIKELY(marks->disguises.pairs))
			cb_disguised_follow(marks, span, work.source);
	}
	marks->work.count = 0;
}

void cb_marks_follow(struct cb_marks *marks, struct cb_addresses span, enum cb_word_source source)
{
	if (span.start >= span.end || span.start < CB_PAGE || !marks->unmarked)
		return;
	push(marks, (struct cb_work){ span.start, span.end - span.start, source, false });
	drain(marks);
}

static void add_zones(struct cb_marks *marks, uintptr_t start, uintptr_t end)
{
	marks->low = marks->low ? marks->low : start;
	for (; start < end; start += 1 << CB_ZONE_BITS)
		marks->zones[cb_zone_of(marks, start)] = true;
	marks->zones[cb_zone_of(marks, end)] = true;
}

/* SWAR: the top bit of each lane of a word that is not zero. `rest` has all the other bits. */
static CB_INLINE uint64_t nonzero_lanes(const void *lanes, uint64_t rest)
{
	uint64_t word;
	__builtin_memcpy(&word, lanes, sizeof(word));
	return (((word & rest) + rest) | word) & ~rest;
}

/* Of eight slots, with the spacing of their marks. */
static CB_INLINE uint32_t nonzero_sizes(const uint8_t *sizes)
{
	uint64_t bits = nonzero_lanes(sizes, UINT64_C(0x7f7f7f7f7f7f7f7f)) >> 7;
	bits = (bits | bits >> 6) & UINT64_C(0x0005000500050005);
	bits |= bits >> 12;
	return (bits & 0xff) | (bits >> 24 & 0xff00);
}

/* Returns how many blocks there are. An empty one cannot be lost. */
static CB_INLINE size_t clear_small(struct cb_small_blocks *small)
{
	uint64_t live = 0;
#pragma GCC unroll 8
	for (unsigned slot = 0; slot < CB_SLOTS; slot += 2)
		live = live >> 4 |
		       nonzero_lanes(small->tallies + slot, UINT64_C(0x7fffffff7fffffff));
	uint32_t blocks = (live >> 3 | live >> 33) & CB_LOW_BITS &
			  (nonzero_sizes(small->sizes) | nonzero_sizes(small->sizes + 8) << 16);
	small->marks = ~(blocks * CB_VACANT);
	uint32_t by_nibble = (blocks + (blocks >> 2)) & 0x33333333;
	return ((by_nibble + (by_nibble >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static CB_INLINE void prefetch_ahead(const struct cb_granule *granules, size_t index)
{
	if (index + AHEAD < CB_GRANULES)
		prefetch_cells(CB_RELAXED(&granules[index + AHEAD].small));
}

static void count_region(struct cb_marks *marks, struct cb_region *region, uintptr_t start)
{
	uint64_t cell = CB_RELAXED(&region->cell);
	struct cb_huge_block huge = { start + (cell >> (64 - CB_REGION_BITS)),
				      cb_region_block(region, cell), CB_UNMARKED };
	add_zones(marks, start, huge.start + MAX(huge.block.size, 2 * (uint64_t)CB_REGION_SIZE));
	if (cell && CB_SCRATCH_RESERVE(&marks->lookup.huge, 1))
		marks->lookup.huge.items[marks->lookup.huge.count++] = huge;
	else if (cell)
		marks->failed = true;
	uint32_t count = 0;
	struct cb_granule *granules = CB_RELAXED(&region->granules);
	struct cb_granule_bits *bits = granules ? cb_bits_of(granules) : NULL;
	if (bits)
		*bits = (struct cb_granule_bits){ 0 };
	for (size_t i = 0; granules && i < CB_GRANULES; i++) {
		uint64_t medium = CB_RELAXED(&granules[i].cell);
		prefetch_ahead(granules, i);
		if (medium) {
			bool is_live = cb_granule_block(medium).tally;
			bits->starts[false][i / 64] |= (uint64_t)is_live << i % 64;
			bits->starts[true][i / 64] |= UINT64_C(1) << i % 64;
			count += is_live;
		}
		for (struct cb_small_blocks *small = CB_RELAXED(&granules[i].small); small;
		     small = CB_RELAXED(&small->next))
			count += clear_small(small);
	}
	region->unmarked = count;
	marks->unmarked += count + !!cell;
	if (count && CB_SCRATCH_RESERVE(&marks->regions, 1))
		marks->regions.items[marks->regions.count++] = start;
	else if (count)
		marks->failed = true;
}

void cb_marks_start(struct cb_marks *marks)
{
	struct cb_blocks *blocks = marks->lookup.blocks = &marks->thread->process->blocks;
	const size_t level = 1 << CB_LEVEL_BITS;
	for (size_t top = 0; top <= CB_TOP_INDEX(CB_POINTER_MASK); top++) {
		_Atomic(struct cb_region *) *middle = CB_RELAXED(&blocks->top[top]);
		for (size_t i = 0; middle && i < level; i++) {
			struct cb_region *regions = CB_RELAXED(&middle[i]);
			for (size_t j = 0; regions && j < level; j++)
				if (CB_RELAXED(&regions[j].granules) ||
				    CB_RELAXED(&regions[j].cell))
					count_region(marks, &regions[j],
						     ((top * level + i) * level + j)
							     << CB_REGION_BITS);
		}
	}
}

static CB_INLINE void visit_if_unmarked(struct cb_marks *marks, cb_block_visitor *visit,
					struct cb_marked found)
{
	if (found.block.tally && cb_mark_of(&found) == CB_UNMARKED)
		visit(marks, &found);
}

static void visit_region(struct cb_marks *marks, cb_block_visitor *visit, uintptr_t start)
{
	const struct cb_region *region = cb_region_at(marks->lookup.blocks, start);
	struct cb_granule *granules = CB_RELAXED(&region->granules);
	for (size_t i = 0; region->unmarked && i < CB_GRANULES; i++) {
		uintptr_t granule = start + i * CB_GRANULE_SIZE;
		prefetch_ahead(granules, i);
		for (struct cb_small_blocks *small = CB_RELAXED(&granules[i].small); small;
		     small = CB_RELAXED(&small->next))
			for (uint32_t left = ~(small->marks | small->marks >> 1) & CB_LOW_BITS;
			     left; left &= left - 1)
				visit_if_unmarked(
					marks, visit,
					cb_small_block(small, granule, __builtin_ctz(left) / 2));
		if ((uint32_t)CB_RELAXED(&granules[i].cell))
			visit_if_unmarked(marks, visit, cb_medium_block(granules, granule));
	}
}

void cb_marks_each_unmarked(struct cb_marks *marks, cb_block_visitor *visit)
{
	for (size_t i = 0; i < marks->lookup.huge.count; i++)
		visit_if_unmarked(marks, visit, cb_huge_marked(&marks->lookup.huge.items[i]));
	for (size_t i = 0; i < marks->regions.count && marks->unmarked; i++)
		visit_region(marks, visit, marks->regions.items[i]);
}

/* As in memcheck, a lost block is a head until another is found that leads to it. */
static void lead(struct cb_marks *marks, const struct cb_marked *found)
{
	marks->leader = found;
	reach(marks, found, CB_HEAD);
	drain(marks);
	marks->leader = NULL;
}

void cb_marks_tally(struct cb_marks *marks)
{
	cb_marks_each_unmarked(marks, lead);
}

void cb_marks_deinit(struct cb_marks *marks)
{
	cb_scratch_free(marks->lookup.huge.items, marks->lookup.huge.size);
	cb_scratch_free(marks->regions.items, marks->regions.size);
	cb_scratch_free(marks->work.items, marks->work.size);
}
