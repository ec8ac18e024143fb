/* Puts a recording's records in order of time. perf writes each CPU's in turn, so a sample may
 * come before the mapping that it needs, or before the same thread's previous call. */
#ifndef CALLBLAME_PERF_ORDER_H
#define CALLBLAME_PERF_ORDER_H

#include "sources/perf/attrs.h"

/* Several of the longest records, and small enough to stay in the cache. */
#define CB_BLOCK_SIZE (256u << 10)

/* A piece of the recording. If too many are waiting, it gives up its bytes and is read again. */
struct cb_perf_block {
	uint8_t *bytes;
	size_t length;
	int fd; /* the file that has the same bytes, or -1 */
	uint64_t offset;
	size_t users;
};

/* Adjacent records of a block that are already in order. */
struct cb_run_of_records {
	uint64_t time; /* of the first */
	uint64_t serial;
	struct cb_perf_block *block;
	uint32_t start, end;
};

/* Zero, given the first three, is ready. */
struct cb_order {
	struct cb_attrs *attrs;
	struct cb_error *(*deliver)(void *context, const struct cb_raw_record *record);
	void *context;
	CB_ARRAY(struct cb_run_of_records) heap;
	struct cb_run_of_records open; /* not yet in the heap */
	uint64_t serial, open_until, latest, settled;
	size_t resident; /* blocks that have their bytes */
	size_t retired;
	CB_ARRAY(uint8_t *) spares;
	FILE *spill;
};

/* Sets *ret to an empty block with one user. */
struct cb_error *cb_order_new_block(struct cb_order *order, struct cb_perf_block **ret);

/* For a block to which no more is added. It ends the caller's use, even on failure. */
struct cb_error *cb_order_retire(struct cb_order *order, struct cb_perf_block *block);

/* Takes one of the kernel's records, which lies in the block. One with no time is delivered now. */
struct cb_error *cb_order_add(struct cb_order *order, struct cb_perf_block *block,
			      const struct cb_raw_record *record);

/* perf has visited every CPU once more, so nothing is to come from before its previous visits. */
struct cb_error *cb_order_end_round(struct cb_order *order);

/* Delivers all that is left. */
struct cb_error *cb_order_finish(struct cb_order *order);

/* Ends a use of the block, which may be NULL. */
void cb_order_release(struct cb_order *order, struct cb_perf_block *block);

void cb_order_deinit(struct cb_order *order);

#endif
