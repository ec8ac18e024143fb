#include "sources/recorder/heap_spans.h"

#include "recorder/blocks.h"
#include "sources/recorder/proc.h"

#define LEVEL_LENGTH (1 << CB_LEVEL_BITS)

struct levels {
	uint64_t top[1 << CB_TOP_BITS], middle[LEVEL_LENGTH];
	struct cb_region regions[LEVEL_LENGTH];
};

#define READ_LEVEL(memory, level, address)                                                         \
	(pread(memory, level, sizeof(level), (off_t)(address)) == sizeof(level))

static struct cb_error *add_regions(struct cb_heap_spans *spans, const struct cb_region *regions,
				    uint64_t start)
{
	for (size_t i = 0; i < LEVEL_LENGTH; i++, start += CB_REGION_SIZE) {
		struct cb_block block = cb_region_block(&regions[i], regions[i].cell);
		uint64_t address = start + (regions[i].cell >> (64 - CB_REGION_BITS));
		if (regions[i].granules)
			CB_TRY(CB_PUSH(spans,
				       (struct cb_heap_span){ start, start + CB_REGION_SIZE, 0 }));
		if (block.tally)
			CB_TRY(CB_PUSH(spans, (struct cb_heap_span){ address, address + block.size,
								     block.tally }));
	}
	return NULL;
}

struct cb_error *cb_heap_spans_read(struct cb_heap_spans *spans, pid_t pid, uint64_t table)
{
	CB_AUTO_FD int memory = cb_proc_open(pid, "mem");
	CB_AUTO_FREE struct levels *levels = malloc(sizeof(*levels));
	if (!levels)
		return &cb_no_memory;
	if (!READ_LEVEL(memory, levels->top, table))
		return NULL;
	for (uint64_t top = 0; top < CB_COUNT(levels->top); top++) {
		if (levels->top[top] && !READ_LEVEL(memory, levels->middle, levels->top[top]))
			return NULL;
		for (uint64_t middle = 0; levels->top[top] && middle < LEVEL_LENGTH; middle++) {
			if (!levels->middle[middle])
				continue;
			if (!READ_LEVEL(memory, levels->regions, levels->middle[middle]))
				return NULL;
			CB_TRY(add_regions(spans, levels->regions,
					   (top * LEVEL_LENGTH + middle)
						   << (CB_LEVEL_BITS + CB_REGION_BITS)));
		}
	}
	return NULL;
}

void cb_heap_spans_deinit(struct cb_heap_spans *spans)
{
	free(spans->items);
}
