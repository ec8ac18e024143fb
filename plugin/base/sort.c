#include "callblame/sort.h"

#define DIGIT_BITS 10
#define DIGITS (1u << DIGIT_BITS)
#define FEWEST_ITEMS 256

struct entry {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(const struct entry *from, struct entry *to, size_t count, unsigned shift)
{
	size_t next[DIGITS + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		next[(from[i].key >> shift) % DIGITS + 1]++;
	for (unsigned digit = 1; digit < DIGITS; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* Moves the items along each cycle of the order, so that there is no second copy of them. */
static void rearrange(char *items, size_t size, struct entry *order, size_t count, char *spare)
{
	for (size_t first = 0; first < count; first++) {
		if (order[first].index == first)
			continue;
		memcpy(spare, items + first * size, size);
		for (size_t at = first, from; order[at].index != at; at = from) {
			from = order[at].index;
			order[at].index = at;
			memcpy(items + at * size, from == first ? spare : items + from * size,
			       size);
		}
	}
}

struct cb_error *cb_sort_by(void *items, size_t count, size_t size, size_t key_offset,
			    int (*compare)(const void *, const void *))
{
	if (count < FEWEST_ITEMS) {
		if (count)
			qsort(items, count, size, compare);
		return NULL;
	}
	CB_AUTO_FREE struct entry *entries = calloc(2 * count, sizeof(*entries));
	CB_AUTO_FREE char *spare = malloc(size);
	if (!entries || !spare)
		return &cb_no_memory;
	struct entry *order = entries, *other = entries + count;
	uint64_t varying = 0;
	for (size_t i = 0; i < count; i++) {
		memcpy(&order[i].key, (char *)items + i * size + key_offset, sizeof(order->key));
		order[i].index = i;
		varying |= order[i].key ^ order->key;
	}
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		sort_by_digit(order, other, count, shift);
		struct entry *sorted = other;
		other = order;
		order = sorted;
	}
	rearrange(items, size, order, count, spare);
	for (size_t start = 0, end = 1; start < count; start = end++) {
		while (end < count && order[end].key == order[start].key)
			end++;
		if (end - start > 1)
			qsort((char *)items + start * size, end - start, size, compare);
	}
	return NULL;
}
