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

/* One heap gives the peak, and one the values of its account. A heap with an account may have no
 * peak at all, where blocks were out of sight. */
static struct cb_error *show(const struct cb_heap *by_peak, const struct cb_heap *by_account,
			     struct cb_tree *tree)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (value == CB_PEAK && tree->values[value])
			cb_tree_clear(tree, value);
		else if (cb_values[value].merge == CB_MERGE_HIGHEST)
			cb_tree_remove(tree, value);
	CB_TRY(cb_tree_add(tree, CB_ROOT,
			   cb_account_total(&by_account->account) ? CB_RESIDENT : CB_PEAK, 0));
	CB_EACH (share, &by_peak->shares)
		if (share->value == CB_PEAK)
			CB_TRY(cb_tree_add(tree, share->node, share->value, share->bytes));
	CB_EACH (share, &by_account->shares)
		if (share->value != CB_PEAK)
			CB_TRY(cb_tree_add(tree, share->node, share->value, share->bytes));
	return NULL;
}

struct cb_error *cb_heap_show(const struct cb_heap *heap, struct cb_tree *tree)
{
	return show(heap, heap, tree);
}

void cb_heap_deinit(struct cb_heap *heap)
{
	CB_EACH (series, &heap->series)
		free(series->live);
	free(heap->series.items);
	free(heap->points.items);
	free(heap->accounts.items);
	free(heap->shares.items);
	*heap = (struct cb_heap){ 0 };
}

static void swap(struct cb_heap *a, struct cb_heap *b)
{
	struct cb_heap was = *a;
	*a = *b;
	*b = was;
}

static uint64_t resident(const struct cb_heap *heap)
{
	return cb_account_total(&heap->account);
}

struct cb_error *cb_heaps_add(struct cb_heaps *heaps, struct cb_heap *heap, bool by_process)
{
	CB_TRY(CB_PUSH(heaps, *heap));
	uint64_t pid = heap->task.pid;
	*heap = (struct cb_heap){ 0 };
	for (struct cb_heap *at = heaps->items + heaps->count - 1;
	     at > heaps->items && at->peak > at[-1].peak; at--)
		swap(at, at - 1);
	const struct cb_heap *highest = NULL, *largest = NULL;
	CB_EACH (rival, heaps) {
		if (by_process && rival->task.pid != pid)
			continue;
		highest = highest ? highest : rival;
		largest = !largest || resident(rival) > resident(largest) ? rival : largest;
	}
	size_t kept = 0;
	CB_EACH (rival, heaps)
		if (rival == highest || rival == largest || (by_process && rival->task.pid != pid))
			heaps->items[kept++] = *rival;
		else
			cb_heap_deinit(rival);
	heaps->count = kept;
	heaps->shown = 0;
	return NULL;
}

const struct cb_heap *cb_heaps_largest(const struct cb_heaps *heaps)
{
	const struct cb_heap *largest = NULL;
	CB_EACH (heap, heaps)
		if (resident(heap) > (largest ? resident(largest) : 0))
			largest = heap;
	return largest;
}

/* Resident sizes vary from run to run, so a near tie must not decide whose peak is shown. */
struct cb_error *cb_heaps_show(struct cb_heaps *heaps, struct cb_tree *tree, bool highest_peak)
{
	const struct cb_heap *highest = heaps->items, *largest = cb_heaps_largest(heaps);
	if (!heaps->count)
		return NULL;
	largest = largest ? largest : highest;
	uint64_t rival = MAX(resident(highest), highest->peak);
	bool is_clear =
		resident(largest) >= CB_NOTABLE_MEMORY && resident(largest) > rival + rival / 10;
	heaps->shown = is_clear && !highest_peak ? (size_t)(largest - highest) : 0;
	return show(&heaps->items[heaps->shown], largest, tree);
}

void cb_heaps_deinit(struct cb_heaps *heaps)
{
	CB_EACH (heap, heaps)
		cb_heap_deinit(heap);
	free(heaps->items);
}
