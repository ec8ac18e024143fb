#include "recorder/lost/marks.h"

#include <sys/param.h>

#include "recorder/heap.h"

#define WORD sizeof(uintptr_t)
#define SLOTS (CB_GRANULE_SIZE / CB_SMALL_STEP)
#define GRANULES (CB_REGION_SIZE / CB_GRANULE_SIZE)
/* To ask about fewer pages than this costs more than to read them. */
#define SIFTED_SIZE (4 * (uint64_t)CB_PAGE)
#define PREFETCHED 32
#define INLINE inline __attribute__((always_inline))

/* Two bits for each block. A head is a lost block that no other lost block leads to. */
enum mark { UNMARKED, MARKED, HEAD };

struct cb_marked {
	uintptr_t start;
	struct cb_block block;
	uint32_t *marks;
	unsigned shift;
};

struct cb_huge_block {
	uintptr_t start;
	struct cb_block block;
	uint32_t marks;
};

struct cb_work {
	uintptr_t start;
	uint64_t size : 56, source : 7;
	uint64_t sifted : 1; /* its pages are known to be touched */
};

static INLINE enum mark mark_of(const struct cb_marked *found)
{
	return *found->marks >> found->shift & 3;
}

static INLINE void set_mark(const struct cb_marked *found, enum mark mark)
{
	*found->marks ^= (uint32_t)(mark_of(found) ^ mark) << found->shift;
}

static INLINE struct cb_marked small_block(struct cb_small_blocks *small, uintptr_t granule,
					   unsigned slot)
{
	return (struct cb_marked){ granule + (uintptr_t)slot * CB_SMALL_STEP + small->residue,
				   { small->tallies[slot], small->sizes[slot] },
				   &small->marks,
				   2 * slot };
}

static INLINE struct cb_marked medium_block(struct cb_granule *granules, uintptr_t granule)
{
	unsigned index = CB_GRANULE_INDEX(granule);
	uint64_t cell = CB_RELAXED(&granules[index].cell);
	return (struct cb_marked){ granule + (cell >> (64 - CB_GRANULE_BITS)),
				   cb_granule_block(cell),
				   (uint32_t *)(granules + GRANULES) + index / 16, index % 16 * 2 };
}

static struct cb_marked huge_block(struct cb_huge_block *huge)
{
	return (struct cb_marked){ huge->start, huge->block, &huge->marks, 0 };
}

static INLINE struct cb_granule *granules_at(struct cb_blocks *blocks, uintptr_t address)
{
	_Atomic(struct cb_region *) *middle = CB_RELAXED(&blocks->top[CB_TOP_INDEX(address)]);
	struct cb_region *regions = middle ? CB_RELAXED(&middle[CB_MIDDLE_INDEX(address)]) : NULL;
	return regions ? CB_RELAXED(&regions[CB_REGION_INDEX(address)].granules) : NULL;
}

static INLINE bool holds(const struct cb_marked *found, uintptr_t address)
{
	return address - found->start < found->block.size;
}

/* Each of these searches back from an address. A freed block leaves its size in the table, and
 * with `freed` it counts too. */
static bool find_small(struct cb_blocks *blocks, uintptr_t address, bool freed,
		       struct cb_marked *found)
{
	uintptr_t granule = address - address % CB_GRANULE_SIZE;
	for (unsigned back = 0; back < 2; back++, granule -= CB_GRANULE_SIZE) {
		struct cb_granule *granules = granules_at(blocks, granule);
		for (struct cb_small_blocks *small =
			     granules ? CB_RELAXED(&granules[CB_GRANULE_INDEX(granule)].small)
				      : NULL;
		     small; small = CB_RELAXED(&small->next)) {
			for (unsigned slot = back ? SLOTS : CB_SMALL_INDEX(address) + 1; slot--;) {
				if (!small->tallies[slot] && !freed)
					continue;
				*found = small_block(small, granule, slot);
				if (holds(found, address))
					return true;
				if (found->start <= address && !freed)
					break;
			}
		}
	}
	return false;
}

static bool find_medium(struct cb_blocks *blocks, uintptr_t address, bool freed,
			struct cb_marked *found)
{
	uintptr_t region = address - address % CB_REGION_SIZE;
	for (unsigned back = 0; back < 2; back++, region -= CB_REGION_SIZE) {
		struct cb_granule *granules = granules_at(blocks, region);
		size_t index = back ? GRANULES : CB_GRANULE_INDEX(address) + 1;
		for (size_t last = back ? CB_GRANULE_INDEX(address) : 0;
		     granules && index-- > last;) {
			uint64_t cell = CB_RELAXED(&granules[index].cell);
			if (freed ? !cell : !cb_granule_block(cell).tally)
				continue;
			*found = medium_block(granules, region + index * CB_GRANULE_SIZE);
			if (holds(found, address))
				return true;
			if (found->start <= address && !freed)
				return false;
		}
	}
	return false;
}

static bool find_huge(const struct cb_marks *marks, uintptr_t address, struct cb_marked *found)
{
	size_t low = 0;
	for (size_t high = marks->huge.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (marks->huge.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		*found = huge_block(&marks->huge.items[low - 1]);
	return low && holds(found, address);
}

static CB_APART bool find(const struct cb_marks *marks, uintptr_t address, bool freed,
			  struct cb_marked *found)
{
	return find_small(marks->blocks, address, freed, found) ||
	       find_medium(marks->blocks, address, freed, found) ||
	       find_huge(marks, address, found);
}

static INLINE void push(struct cb_marks *marks, struct cb_work work)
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

static INLINE void reach(struct cb_marks *marks, const struct cb_marked *found, enum mark mark)
{
	uint64_t size = found->block.size;
	set_mark(found, mark);
	marks->unmarked--;
	if (CB_UNLIKELY(marks->leader))
		add_lost(marks, found->block.tally, size, mark == HEAD ? size : 0);
	if (size >= WORD)
		push(marks, (struct cb_work){ found->start, size, CB_FROM_BLOCK, false });
}

/* The header of glibc's next chunk overlaps a block's last word, and bins and `top` point there. */
static bool is_chunk_header(const struct cb_marked *found, uintptr_t address)
{
	uintptr_t offset = address - found->start;
	return offset && !(address % (2 * WORD)) && found->block.size - offset <= WORD;
}

static CB_APART void follow_slowly(struct cb_marks *marks, uintptr_t place, uintptr_t address,
				   enum cb_word_source source)
{
	struct cb_marked found, holder;
	if (!find(marks, address, false, &found) || mark_of(&found) == MARKED)
		return;
	if (mark_of(&found) == HEAD) {
		/* In a ring, the block that was met first stays the head. */
		if (found.start == marks->leader->start)
			return;
		set_mark(&found, MARKED);
		add_lost(marks, found.block.tally, 0, -found.block.size);
	} else if (source == CB_FROM_BLOCK ||
		   !((source == CB_FROM_LIBC && is_chunk_header(&found, address)) ||
		     find(marks, place, source == CB_FROM_INHERITED, &holder))) {
		reach(marks, &found, MARKED);
	}
}

/* Most pointers lead from a block to a small one that starts in the same granule. */
static INLINE void follow(struct cb_marks *marks, uintptr_t place, uintptr_t address,
			  enum cb_word_source source)
{
	struct cb_granule *granules = granules_at(marks->blocks, address);
	struct cb_small_blocks *small =
		granules ? CB_RELAXED(&granules[CB_GRANULE_INDEX(address)].small) : NULL;
	unsigned slot = CB_SMALL_INDEX(address);
	while (small && slot && !small->tallies[slot])
		slot--;
	if (CB_LIKELY(small && small->tallies[slot])) {
		struct cb_marked found =
			small_block(small, address - address % CB_GRANULE_SIZE, slot);
		enum mark mark = holds(&found, address) ? mark_of(&found) : HEAD;
		if (mark == UNMARKED && source == CB_FROM_BLOCK)
			reach(marks, &found, MARKED);
		if (mark == MARKED || (mark == UNMARKED && source == CB_FROM_BLOCK))
			return;
	}
	follow_slowly(marks, place, address, source);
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

/* A block mostly points to its neighbours, whose cells were allocated next to its own. */
static INLINE void prefetch_cells(const struct cb_marks *marks, uintptr_t address)
{
	struct cb_granule *granules = granules_at(marks->blocks, address);
	const char *small =
		granules ? (const char *)CB_RELAXED(&granules[CB_GRANULE_INDEX(address)].small)
			 : NULL;
	for (size_t line = 1; small && line < 5; line++)
		__builtin_prefetch(small + line * CB_CACHE_LINE);
}

/* Depth first, and a page at a time, which keeps the list of work short. Most of the time goes on
 * cache misses, so work waits in a short queue while its memory is prefetched. */
static CB_APART void drain(struct cb_marks *marks)
{
	const uintptr_t low = marks->low, width = marks->width;
	uintptr_t readable = 0; /* the page last probed */
	struct cb_work queue[PREFETCHED];
	for (size_t in = 0, out = 0; marks->unmarked || marks->leader;) {
		while (marks->work.count && in - out < PREFETCHED) {
			struct cb_work next = marks->work.items[--marks->work.count];
			uint64_t size = MIN((uint64_t)next.size, 4 * (uint64_t)CB_CACHE_LINE);
			for (uint64_t offset = 0; offset < size; offset += CB_CACHE_LINE)
				__builtin_prefetch(cb_pointer(next.start + offset));
			__builtin_prefetch(cb_pointer(next.start + size - 1));
			prefetch_cells(marks, next.start);
			queue[in++ % PREFETCHED] = next;
		}
		if (in == out)
			break;
		struct cb_work work = queue[out++ % PREFETCHED];
		if (CB_UNLIKELY(work.size > SIFTED_SIZE && !work.sifted)) {
			sift(marks, work);
			continue;
		}
		uintptr_t page = work.start - work.start % CB_PAGE, end = work.start + work.size;
		if (CB_UNLIKELY(end > page + CB_PAGE)) {
			push(marks, (struct cb_work){ page + CB_PAGE, end - page - CB_PAGE,
						      work.source, true });
			end = page + CB_PAGE;
		}
		if (page != readable && !cb_probe(work.start))
			continue;
		readable = page;
		for (uintptr_t at = roundup(work.start, WORD); at + WORD <= end; at += WORD) {
			uintptr_t address = *(const uintptr_t *)cb_pointer(at) & CB_POINTER_MASK;
			if (address - low < width)
				follow(marks, at, address, work.source);
		}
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

static void each_region(struct cb_marks *marks,
			void (*visit)(struct cb_marks *, struct cb_region *, uintptr_t))
{
	const size_t level = 1 << CB_LEVEL_BITS;
	for (size_t top = 0; top <= CB_TOP_INDEX(CB_POINTER_MASK); top++) {
		_Atomic(struct cb_region *) *middle = CB_RELAXED(&marks->blocks->top[top]);
		for (size_t i = 0; middle && i < level; i++) {
			struct cb_region *regions = CB_RELAXED(&middle[i]);
			for (size_t j = 0; regions && j < level; j++)
				if (CB_RELAXED(&regions[j].granules) ||
				    CB_RELAXED(&regions[j].cell))
					visit(marks, &regions[j],
					      ((top * level + i) * level + j) << CB_REGION_BITS);
		}
	}
}

static void widen(struct cb_marks *marks, uintptr_t start, uintptr_t end)
{
	marks->low = marks->width ? marks->low : start;
	marks->width = MAX(marks->width, end - marks->low);
}

static void count_region(struct cb_marks *marks, struct cb_region *region, uintptr_t start)
{
	uint64_t cell = CB_RELAXED(&region->cell);
	struct cb_huge_block huge = { start + (cell >> (64 - CB_REGION_BITS)),
				      cb_region_block(region, cell), UNMARKED };
	widen(marks, start, huge.start + MAX(huge.block.size, 2 * (uint64_t)CB_REGION_SIZE));
	if (cell && CB_SCRATCH_RESERVE(&marks->huge, 1))
		marks->huge.items[marks->huge.count++] = huge;
	else if (cell)
		marks->failed = true;
	size_t count = !!cell;
	struct cb_granule *granules = CB_RELAXED(&region->granules);
	for (size_t i = 0; granules && i < GRANULES; i++) {
		struct cb_marked medium = medium_block(granules, start + i * CB_GRANULE_SIZE);
		*medium.marks = 0;
		count += !!medium.block.tally;
		for (struct cb_small_blocks *small = CB_RELAXED(&granules[i].small); small;
		     small = CB_RELAXED(&small->next)) {
			small->marks = 0;
#pragma GCC unroll 16
			for (unsigned slot = 0; slot < SLOTS; slot++)
				count += small->tallies[slot] && small->sizes[slot];
		}
	}
	marks->unmarked += count;
}

void cb_marks_start(struct cb_marks *marks)
{
	marks->blocks = &marks->thread->process->blocks;
	each_region(marks, count_region);
}

/* As in memcheck, a lost block is a head until another is found that leads to it. */
static CB_APART void lead(struct cb_marks *marks, struct cb_marked found)
{
	if (!found.block.tally || mark_of(&found) != UNMARKED || !found.block.size)
		return;
	marks->leader = &found;
	reach(marks, &found, HEAD);
	drain(marks);
	marks->leader = NULL;
}

static void tally_region(struct cb_marks *marks, struct cb_region *region, uintptr_t start)
{
	struct cb_granule *granules = CB_RELAXED(&region->granules);
	for (size_t i = 0; granules && i < GRANULES && marks->unmarked; i++) {
		uintptr_t granule = start + i * CB_GRANULE_SIZE;
		for (struct cb_small_blocks *small = CB_RELAXED(&granules[i].small); small;
		     small = CB_RELAXED(&small->next))
#pragma GCC unroll 16
			for (unsigned slot = 0; slot < SLOTS; slot++)
				if (CB_UNLIKELY(!(small->marks >> 2 * slot & 3) &&
						small->tallies[slot]))
					lead(marks, small_block(small, granule, slot));
		if (CB_RELAXED(&granules[i].cell))
			lead(marks, medium_block(granules, granule));
	}
}

void cb_marks_tally(struct cb_marks *marks)
{
	for (size_t i = 0; i < marks->huge.count; i++)
		lead(marks, huge_block(&marks->huge.items[i]));
	if (marks->unmarked)
		each_region(marks, tally_region);
}

void cb_marks_deinit(struct cb_marks *marks)
{
	cb_scratch_free(marks->huge.items, marks->huge.size);
	cb_scratch_free(marks->work.items, marks->work.size);
}
