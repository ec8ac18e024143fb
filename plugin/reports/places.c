#include "reports/places.h"

/* Has no padding: its bytes are its key. */
struct place_key {
	const char *file, *via;
	uint32_t row, line;
	uint64_t is_call; /* the line is a call's, and not just the function's first */
};

struct place_list {
	struct cb_row_place *items;
	size_t count, capacity;
};

static void place_list_deinit(struct place_list *list)
{
	free(list->items);
}

struct cb_error *cb_places_add(struct cb_places *places, uint32_t row,
			       const struct cb_frame_info *info, const char *via, uint64_t weight)
{
	/* Millions of rows may have neither, and their rank says all. */
	if (!info->function.file && !via)
		return NULL;
	struct cb_row_place place = cb_place_of(info, via);
	bool is_call = place.file && info->line &&
		       (info->flags & CB_HAS_ADDRESS || info->line != info->function.line);
	const struct place_key key = { place.file, via, row, place.line, is_call };
	size_t known = places->keys.count;
	uint32_t id;
	CB_TRY(CB_RESERVE(&places->sums, known + 1));
	CB_TRY(CB_RESERVE(&places->first, row + (size_t)1));
	CB_TRY(cb_map_add(&places->keys, &key, sizeof(key), &id));
	if (id == known) {
		places->sums.items[id].next = places->first.items[row];
		places->first.items[row] = id + 1;
	}
	places->sums.items[id].weight += weight;
	return NULL;
}

/* NULL comes last. */
static int compare_texts(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : CB_ORDER(!a, !b);
}

static int compare_lines(const struct cb_row_place *a, const struct cb_row_place *b)
{
	return a->file != b->file ? compare_texts(a->file, b->file) : CB_ORDER(a->line, b->line);
}

/* Ties go by file, line and via, so that no order of the input shows. */
static int by_weight(const void *left, const void *right)
{
	const struct cb_row_place *a = left, *b = right;
	int order = a->weight != b->weight ? CB_ORDER(b->weight, a->weight) : compare_lines(a, b);
	return order ? order : compare_texts(a->via, b->via);
}

static int by_line(const void *left, const void *right)
{
	int order = compare_lines(left, right);
	return order ? order : by_weight(left, right);
}

/* Leaves one place for each line, with its heaviest via. Those with no file go, if others stay. */
static void merge_lines(struct place_list *list)
{
	CB_SORT(list, by_line);
	size_t kept = 1;
	for (size_t i = 1; i < list->count; i++) {
		struct cb_row_place place = list->items[i];
		if (!compare_lines(&list->items[kept - 1], &place))
			list->items[kept - 1].weight += place.weight;
		else if (place.file)
			list->items[kept++] = place;
	}
	list->count = kept;
	CB_SORT(list, by_weight);
}

struct cb_error *cb_places_fill(const struct cb_places *places, uint32_t id, struct cb_table *table,
				struct cb_row *row)
{
	if (id >= places->first.capacity || !places->first.items[id])
		return NULL;
	CB_SCOPED(place_list, list);
	struct cb_row_place rest = { .weight = row->rank };
	bool has_calls = false;
	for (uint32_t at = places->first.items[id]; at; at = places->sums.items[at - 1].next) {
		const struct place_key *key = cb_map_key(&places->keys, at - 1);
		uint64_t weight = places->sums.items[at - 1].weight;
		CB_TRY(CB_PUSH(&list,
			       (struct cb_row_place){ key->file, key->via, key->line, weight }));
		rest.weight -= MIN(rest.weight, weight);
		has_calls |= key->is_call;
	}
	CB_TRY(CB_PUSH(&list, rest));
	merge_lines(&list);
	row->file = list.items[0].file;
	row->line = list.items[0].line;
	row->via = list.items[0].via;
	row->lines = has_calls ? (uint32_t)list.count : 0;
	if (row->lines < 2)
		return NULL;
	size_t size = list.count * sizeof(*list.items);
	if (!(row->places = cb_arena_take(&table->arena, size)))
		return &cb_no_memory;
	memcpy(row->places, list.items, size);
	return NULL;
}

void cb_places_deinit(struct cb_places *places)
{
	cb_map_deinit(&places->keys);
	free(places->sums.items);
	free(places->first.items);
}
