#include "reports/tally.h"

/* How many rows wait between two sorts, beyond twice those that are kept. */
#define BATCH 1024

static struct cb_error *add_row(struct cb_row_tally *tally, uint32_t row)
{
	CB_TRY(CB_RESERVE(&tally->has, row + (size_t)1));
	if (!tally->has.items[row])
		CB_TRY(CB_PUSH(&tally->rows, row));
	tally->has.items[row] = true;
	return NULL;
}

static inline struct cb_error *add_amount(struct cb_row_tally *tally, uint32_t row,
					  enum cb_value value, uint64_t amount)
{
	CB_TRY(CB_RESERVE(&tally->columns[value], row + (size_t)1));
	tally->columns[value].items[row] += amount;
	return NULL;
}

struct cb_error *cb_row_tally_add(struct cb_row_tally *tally, uint32_t row,
				  const struct cb_amounts *amounts)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (amounts->of[value])
			CB_TRY(add_amount(tally, row, value, amounts->of[value]));
	return add_row(tally, row);
}

/* Zeros are added too, since nothing predicts them. */
struct cb_error *cb_row_tally_add_hit(struct cb_row_tally *tally, uint32_t row,
				      const struct cb_hit_set *set, const struct cb_hit *hit)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (hit->id < set->columns[value].capacity)
			CB_TRY(add_amount(tally, row, value, set->columns[value].items[hit->id]));
	return add_row(tally, row);
}

static uint64_t amount_of(const struct cb_row_tally *tally, uint32_t row, enum cb_value value)
{
	return row < tally->columns[value].capacity ? tally->columns[value].items[row] : 0;
}

void cb_row_tally_get(const struct cb_row_tally *tally, uint32_t row, struct cb_amounts *sum)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		sum->of[value] += amount_of(tally, row, value);
}

struct candidate {
	uint32_t row;
	uint64_t rank;
	struct cb_buf name;
};

struct candidates {
	struct candidate *items;
	size_t count, capacity;
};

static void candidates_deinit(struct candidates *candidates)
{
	CB_EACH (candidate, candidates)
		cb_buf_deinit(&candidate->name);
	free(candidates->items);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return a->rank != b->rank ? CB_ORDER(b->rank, a->rank)
				  : strcmp(cb_buf_text(&a->name), cb_buf_text(&b->name));
}

/* Returns the lowest rank that is left. */
static uint64_t keep_best(struct candidates *candidates, const struct cb_row_tally *tally,
			  uint64_t top, struct cb_amounts *rest)
{
	CB_SORT(candidates, compare_candidates);
	while (candidates->count > top) {
		struct candidate *last = &candidates->items[--candidates->count];
		cb_row_tally_get(tally, last->row, rest);
		cb_buf_deinit(&last->name);
	}
	return candidates->count ? candidates->items[candidates->count - 1].rank : 0;
}

struct cb_error *cb_row_tally_cut(struct cb_row_tally *tally, const struct cb_blame *blame,
				  enum cb_value value, uint64_t top, struct cb_amounts *rest)
{
	if (!top || top >= tally->rows.count)
		return NULL;
	CB_SCOPED(candidates, candidates);
	uint64_t least = 0;
	CB_EACH (row, &tally->rows) {
		uint64_t rank = amount_of(tally, *row, value);
		if (rank < least) {
			cb_row_tally_get(tally, *row, rest);
			continue;
		}
		CB_TRY(CB_PUSH(&candidates, (struct candidate){ .row = *row, .rank = rank }));
		CB_TRY(cb_blame_spell(blame, *row, &candidates.items[candidates.count - 1].name));
		if (candidates.count >= 2 * top + BATCH)
			least = keep_best(&candidates, tally, top, rest);
	}
	keep_best(&candidates, tally, top, rest);
	tally->rows.count = 0;
	CB_EACH (candidate, &candidates)
		tally->rows.items[tally->rows.count++] = candidate->row;
	return NULL;
}

void cb_row_tally_deinit(struct cb_row_tally *tally)
{
	free(tally->rows.items);
	free(tally->has.items);
	free(tally->indirect.items);
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		free(tally->columns[value].items);
	cb_places_deinit(&tally->places);
}
