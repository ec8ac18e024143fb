#include "callblame/xrefs.h"

#include "binary/functions.h"

/* No direct jump reaches further, and it bounds the indexes of a damaged file. */
#define LARGEST_EXTENT (UINT64_C(1) << 31)
#define BUCKET_SIZE 64

/* Bytes that may be a jump. Both addresses count from the start of the extent. */
struct cb_jump_candidate {
	uint32_t from, to;
	uint32_t next; /* in its bucket, as `buckets` counts */
};

static struct cb_code code_of(const struct cb_binary *binary, const struct cb_segment *segment)
{
	return (struct cb_code){ binary->image + segment->offset, segment->file_size,
				 segment->address, binary->arch };
}

static void measure(struct cb_xrefs *xrefs)
{
	uint64_t start = UINT64_MAX, end = 0;
	CB_EACH (segment, &xrefs->binary->segments) {
		start = MIN(start, segment->address);
		end = MAX(end, segment->address + segment->file_size);
	}
	xrefs->extent =
		(struct cb_range){ start, end > start ? MIN(end - start, LARGEST_EXTENT) : 0 };
}

static struct cb_error *index_jumps_in(struct cb_xrefs *xrefs, struct cb_code code)
{
	const struct cb_range extent = xrefs->extent;
	for (struct cb_reference_scan scan = { code, .kind = CB_FAR_JUMP };
	     code.arch->next_reference(&scan);) {
		if (!cb_range_holds(extent, scan.target))
			continue;
		uint32_t to = (uint32_t)(scan.target - extent.start);
		uint32_t *bucket = &xrefs->buckets[to / BUCKET_SIZE];
		uint32_t from = (uint32_t)(scan.from - extent.start);
		CB_TRY(CB_PUSH(&xrefs->candidates,
			       (struct cb_jump_candidate){ from, to, *bucket }));
		*bucket = (uint32_t)xrefs->candidates.count;
	}
	return NULL;
}

static struct cb_error *index_jumps(struct cb_xrefs *xrefs)
{
	measure(xrefs);
	if (!(xrefs->buckets = calloc(xrefs->extent.size / BUCKET_SIZE + 1, sizeof(uint32_t))))
		return &cb_no_memory;
	CB_EACH (segment, &xrefs->binary->segments)
		if (segment->executable)
			CB_TRY(index_jumps_in(xrefs, code_of(xrefs->binary, segment)));
	return NULL;
}

/* PLT entries are aligned to 8 bytes. */
static bool find_stub(const struct cb_binary *binary, uint64_t address, struct cb_range *range)
{
	*range = (struct cb_range){ address - address % 8, CB_LONGEST_STUB };
	uint64_t slot;
	return cb_code_is_stub(cb_binary_code(binary, *range), &slot);
}

/* Adds the function around `from` if it does jump to `target`. *seen is the last one decoded. */
static struct cb_error *confirm(const struct cb_binary *binary, uint64_t from, uint64_t target,
				struct cb_range *seen, struct cb_jumpers *ret)
{
	const struct cb_symbol *symbol = NULL;
	struct cb_range range;
	if (cb_range_holds(*seen, from) ||
	    !(cb_binary_in_plt(binary, from)
		      ? find_stub(binary, from, &range)
		      : cb_binary_function_at(binary, from, &range, &symbol)))
		return NULL;
	*seen = range;
	if (range.start == target)
		return NULL;
	struct cb_code code = cb_binary_code(binary, range);
	for (struct cb_instruction jump; cb_code_next(&code, &jump);)
		if (cb_is_jump(&jump) && jump.relative_size && jump.target == target)
			return CB_PUSH(ret, (struct cb_jumper){ range.start, symbol });
	return NULL;
}

/* A short jump is near its target, and so needs no index. */
static struct cb_error *find_short_jumps(const struct cb_binary *binary, uint64_t target,
					 struct cb_jumpers *ret)
{
	struct cb_range seen = { 0 };
	const uint64_t reach = binary->arch->short_jump_reach;
	CB_EACH (segment, &binary->segments) {
		uint64_t offset = target - segment->address;
		if (offset >= segment->file_size)
			continue;
		struct cb_range near = { target - MIN(offset, reach), 2 * reach };
		for (struct cb_reference_scan scan = { cb_binary_code(binary, near),
						       .kind = CB_SHORT_JUMP };
		     binary->arch->next_reference(&scan);)
			if (scan.target == target)
				CB_TRY(confirm(binary, scan.from, target, &seen, ret));
	}
	return NULL;
}

struct cb_error *cb_xrefs_jumpers(struct cb_xrefs *xrefs, uint64_t target, struct cb_jumpers *ret)
{
	if (!xrefs->buckets)
		CB_TRY(index_jumps(xrefs));
	if (!cb_range_holds(xrefs->extent, target))
		return NULL;
	uint64_t to = target - xrefs->extent.start;
	struct cb_range seen = { 0 };
	for (uint32_t next = xrefs->buckets[to / BUCKET_SIZE]; next;) {
		const struct cb_jump_candidate *jump = &xrefs->candidates.items[next - 1];
		if (jump->to == to)
			CB_TRY(confirm(xrefs->binary, xrefs->extent.start + jump->from, target,
				       &seen, ret));
		next = jump->next;
	}
	return find_short_jumps(xrefs->binary, target, ret);
}

static void mark_taken(struct cb_xrefs *xrefs, uint64_t address)
{
	uint64_t bit = address - xrefs->extent.start;
	if (bit < xrefs->extent.size)
		xrefs->taken[bit / 8] |= (uint8_t)(1 << bit % 8);
}

/* An address stands in data, a relocation or the table of exports; or code computes it, or has
 * it as a constant if the file cannot be moved. */
static void index_pointers_in(struct cb_xrefs *xrefs, const struct cb_segment *segment)
{
	struct cb_code code = code_of(xrefs->binary, segment);
	uint64_t word;
	for (size_t at = -code.address % sizeof(word); at + sizeof(word) <= code.size;
	     at += sizeof(word)) {
		memcpy(&word, code.bytes + at, sizeof(word));
		mark_taken(xrefs, word);
	}
	if (!segment->executable)
		return;
	for (struct cb_reference_scan scan = { code, .kind = CB_TAKES_ADDRESS };
	     code.arch->next_reference(&scan);)
		mark_taken(xrefs, scan.target);
	int32_t constant;
	for (size_t at = 0; xrefs->binary->fixed && at + sizeof(constant) <= code.size; at++) {
		memcpy(&constant, code.bytes + at, sizeof(constant));
		mark_taken(xrefs, (uint64_t)constant);
	}
}

struct cb_error *cb_xrefs_is_taken(struct cb_xrefs *xrefs, uint64_t address, bool *ret)
{
	if (!xrefs->taken) {
		measure(xrefs);
		if (!(xrefs->taken = calloc(xrefs->extent.size / 8 + 1, 1)))
			return &cb_no_memory;
		CB_EACH (segment, &xrefs->binary->segments)
			index_pointers_in(xrefs, segment);
	}
	uint64_t bit = address - xrefs->extent.start;
	*ret = bit < xrefs->extent.size && xrefs->taken[bit / 8] >> bit % 8 & 1;
	return NULL;
}

void cb_xrefs_deinit(struct cb_xrefs *xrefs)
{
	free(xrefs->buckets);
	free(xrefs->candidates.items);
	free(xrefs->taken);
}
