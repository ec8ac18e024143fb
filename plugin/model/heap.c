#include "callblame/heap.h"

struct cb_error *cb_heap_hold(struct cb_heap *heap, cb_node node, enum cb_value value,
			      uint64_t bytes)
{
	if (!bytes)
		return NULL;
	if (value == CB_PEAK && __builtin_add_overflow(heap->peak, bytes, &heap->peak))
		return cb_error_new("the peak is too large for 64 bits");
	return CB_PUSH(&heap->shares, (struct cb_share){ node, value, bytes });
}

struct cb_error *cb_heap_point(struct cb_heap *heap, struct cb_point point)
{
	if (heap->points.count == CB_MAX_POINTS)
		return cb_error_new("a timeline is over the limit of %u points", CB_MAX_POINTS);
	return CB_PUSH(&heap->points, point);
}

struct cb_error *cb_heap_series(struct cb_heap *heap, cb_node node, const uint64_t *live)
{
	size_t size = heap->points.count * sizeof(*live);
	if (!size)
		return NULL;
	if (heap->series.count == CB_MAX_SERIES)
		return cb_error_new("a timeline is over the limit of %u contexts", CB_MAX_SERIES);
	CB_TRY(CB_RESERVE(&heap->series, heap->series.count + 1));
	uint64_t *copy = malloc(size);
	if (!copy)
		return &cb_no_memory;
	heap->series.items[heap->series.count++] =
		(struct cb_series){ node, memcpy(copy, live, size) };
	return NULL;
}

struct cb_error *cb_heap_show(const struct cb_heap *heap, struct cb_tree *tree)
{
	CB_TRY(cb_tree_add(tree, CB_ROOT, CB_PEAK, 0));
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (cb_values[value].merge == CB_MERGE_HIGHEST && tree->values[value])
			cb_tree_clear(tree, value);
	CB_EACH (share, &heap->shares)
		CB_TRY(cb_tree_add(tree, share->node, share->value, share->bytes));
	return NULL;
}

void cb_heap_deinit(struct cb_heap *heap)
{
	CB_EACH (series, &heap->series)
		free(series->live);
	free(heap->series.items);
	free(heap->points.items);
	free(heap->shares.items);
	*heap = (struct cb_heap){ 0 };
}

static void swap(struct cb_heap *a, struct cb_heap *b)
{
	struct cb_heap was = *a;
	*a = *b;
	*b = was;
}

struct cb_error *cb_heaps_add(struct cb_heaps *heaps, struct cb_heap *heap, bool by_process)
{
	CB_TRY(CB_RESERVE(heaps, heaps->count + 1));
	struct cb_heap *rival = heaps->items, *end = rival + heaps->count;
	while (by_process && rival < end && rival->task.pid != heap->task.pid)
		rival++;
	if (rival == end || heap->peak > rival->peak)
		swap(rival, heap);
	heaps->count += rival == end;
	for (; rival > heaps->items && rival->peak > rival[-1].peak; rival--)
		swap(rival, rival - 1);
	cb_heap_deinit(heap);
	return NULL;
}

void cb_heaps_deinit(struct cb_heaps *heaps)
{
	CB_EACH (heap, heaps)
		cb_heap_deinit(heap);
	free(heaps->items);
}
