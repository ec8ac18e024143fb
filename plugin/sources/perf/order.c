#include "sources/perf/order.h"

#include <errno.h>

/* How many blocks may wait in memory: few if a file has them too, and more if one must be made. */
#define MOST_FROM_FILE ((4u << 20) / CB_BLOCK_SIZE)
#define MOST_FROM_PIPE ((64u << 20) / CB_BLOCK_SIZE)
#define RETIRED_PER_KEPT 8

static struct cb_error *give_bytes(struct cb_order *order, struct cb_perf_block *block)
{
	CB_TRY(CB_RESERVE(&order->spares, order->resident + 1));
	block->bytes = order->spares.count ? order->spares.items[--order->spares.count]
					   : malloc(CB_BLOCK_SIZE);
	order->resident += block->bytes != NULL;
	return block->bytes ? NULL : &cb_no_memory;
}

static void take_bytes(struct cb_order *order, struct cb_perf_block *block)
{
	if (!block->bytes)
		return;
	order->spares.items[order->spares.count++] = block->bytes;
	order->resident--;
	block->bytes = NULL;
}

struct cb_error *cb_order_new_block(struct cb_order *order, struct cb_perf_block **ret)
{
	if (!(*ret = malloc(sizeof(**ret))))
		return &cb_no_memory;
	**ret = (struct cb_perf_block){ .fd = -1, .users = 1 };
	return give_bytes(order, *ret);
}

void cb_order_release(struct cb_order *order, struct cb_perf_block *block)
{
	if (!block || --block->users)
		return;
	take_bytes(order, block);
	free(block);
}

static struct cb_error *spill(struct cb_order *order, struct cb_perf_block *block)
{
	if (!order->spill && !(order->spill = tmpfile()))
		return cb_error_os(errno, "cannot make a temporary file");
	block->offset = (uint64_t)ftello(order->spill);
	if (fwrite(block->bytes, 1, block->length, order->spill) != block->length ||
	    fflush(order->spill))
		return cb_error_os(errno, "cannot write a temporary file");
	block->fd = fileno(order->spill);
	return NULL;
}

struct cb_error *cb_order_retire(struct cb_order *order, struct cb_perf_block *block)
{
	bool waits = block->users > 1;
	struct cb_error *err = NULL;
	if (waits && block->fd < 0 && order->resident > MOST_FROM_PIPE)
		err = spill(order, block);
	/* To fault in fresh memory costs several times as much as to read a block again, so it pays
	 * only in a long file. */
	order->retired++;
	size_t most = MIN(2 + order->retired / RETIRED_PER_KEPT, MOST_FROM_FILE);
	if (block->fd >= 0 && order->resident > most)
		take_bytes(order, block);
	cb_order_release(order, block);
	return err;
}

static struct cb_error *reload(struct cb_order *order, struct cb_perf_block *block)
{
	CB_TRY(give_bytes(order, block));
	ssize_t got = cb_read_at(block->fd, block->bytes, block->length, block->offset);
	if (got < 0)
		return cb_error_os(errno, "cannot read it");
	return (size_t)got == block->length ? NULL : cb_error_new("it changed while it was read");
}

static bool precedes(const struct cb_run_of_records *a, const struct cb_run_of_records *b)
{
	return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static struct cb_error *close_run(struct cb_order *order)
{
	if (!order->open.block)
		return NULL;
	CB_TRY(CB_RESERVE(&order->heap, order->heap.count + 1));
	struct cb_run_of_records *heap = order->heap.items;
	size_t at = order->heap.count++;
	for (; at && precedes(&order->open, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = order->open;
	order->open.block = NULL;
	return NULL;
}

/* Moves the heap's first run down to its place. */
static inline void sink(struct cb_order *order)
{
	struct cb_run_of_records *heap = order->heap.items;
	for (size_t at = 0, child; (child = 2 * at + 1) < order->heap.count; at = child) {
		child += child + 1 < order->heap.count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &heap[at]))
			break;
		struct cb_run_of_records parent = heap[at];
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

struct cb_error *cb_order_add(struct cb_order *order, struct cb_perf_block *block,
			      const struct cb_raw_record *record)
{
	uint64_t time = cb_attrs_time(order->attrs, record);
	if (!time || time == UINT64_MAX)
		return order->deliver(order->context, record);
	uint32_t start = (uint32_t)(record->body.at - sizeof(record->header) - block->bytes);
	if (order->open.block != block || order->open.end != start || time < order->open_until) {
		CB_TRY(close_run(order));
		order->open =
			(struct cb_run_of_records){ time, order->serial++, block, start, start };
		block->users++;
	}
	order->open.end += record->header.size;
	order->open_until = time;
	order->latest = MAX(order->latest, time);
	return NULL;
}

static struct cb_error *deliver_until(struct cb_order *order, uint64_t limit)
{
	CB_TRY(close_run(order));
	while (order->heap.count && order->heap.items->time <= limit) {
		struct cb_run_of_records *run = order->heap.items;
		struct cb_perf_block *block = run->block;
		if (!block->bytes)
			CB_TRY(reload(order, block));
		struct cb_bytes rest =
			cb_bytes_of(block->bytes + run->start, run->end - run->start);
		struct cb_raw_record record;
		if (!cb_take_record(&rest, &record) || rest.overrun)
			return cb_error_new("it changed while it was read");
		CB_TRY(order->deliver(order->context, &record));
		run->start += record.header.size;
		if (cb_take_record(&rest, &record)) {
			run->time = cb_attrs_time(order->attrs, &record);
		} else {
			cb_order_release(order, block);
			*run = order->heap.items[--order->heap.count];
		}
		sink(order);
	}
	return NULL;
}

struct cb_error *cb_order_end_round(struct cb_order *order)
{
	uint64_t limit = order->settled;
	order->settled = order->latest;
	return deliver_until(order, limit);
}

struct cb_error *cb_order_finish(struct cb_order *order)
{
	return deliver_until(order, UINT64_MAX);
}

void cb_order_deinit(struct cb_order *order)
{
	cb_order_release(order, order->open.block);
	CB_EACH (run, &order->heap)
		cb_order_release(order, run->block);
	free(order->heap.items);
	CB_EACH (spare, &order->spares)
		free(*spare);
	free(order->spares.items);
	cb_fclose_guard(&order->spill);
}
