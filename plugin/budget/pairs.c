#include "budget/pairs.h"

bool cb_is_over(const struct cb_budget_line *used, const struct cb_budget_line *limit,
		enum cb_value value, const struct cb_margin *margin)
{
	struct cb_cell amount = used->amounts[value], most = limit->amounts[value];
	if (!amount.present || !most.present || amount.number <= most.number)
		return false;
	uint64_t excess = amount.number - most.number;
	/* The nudge keeps 0.1% of 1000 from falling just short of 1. */
	return excess > margin->slack[value] &&
	       (long double)excess > (long double)most.number * margin->percent / 100 + 1e-6L;
}

bool cb_fits(const struct cb_budget_line *used, const struct cb_budget_line *limit,
	     const struct cb_margin *margin)
{
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (cb_is_over(used, limit, value, margin) ||
		    (limit->amounts[value].present && !used->amounts[value].present))
			return false;
	return true;
}

static bool is_exact(const struct cb_budget_line *used, const struct cb_budget_line *limit)
{
	bool limited = false;
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
		struct cb_cell most = limit->amounts[value];
		if (most.present && most.number != used->amounts[value].number)
			return false;
		limited |= most.present;
	}
	return limited;
}

/* Callers choose from the most calls down, so a line that suits one has calls enough for all that
 * follow. Hence the count comes last here, which leaves the roomiest lines for those. */
static bool is_tighter(const struct cb_budget_line *a, const struct cb_budget_line *b)
{
	for (size_t i = 0; i < 2 * (size_t)CB_USER_VALUES; i++) {
		size_t value = i % CB_USER_VALUES;
		bool second_round = i != value;
		if (second_round !=
		    (value == CB_CALLS || value == CB_SAMPLES || value == CB_PERIOD))
			continue;
		struct cb_cell x = a->amounts[value], y = b->amounts[value];
		if (x.present != y.present)
			return x.present;
		if (x.number != y.number)
			return x.number < y.number;
	}
	return false;
}

static void take(struct cb_pairs *pairs, const struct cb_budget_table *limits, size_t caller,
		 const struct cb_budget_line *limit)
{
	pairs->limit_of[caller] = limit;
	if (limit)
		pairs->taken[limit - limits->callers.items] = true;
}

static const struct cb_budget_line *find_place(const struct cb_pairs *pairs,
					       const struct cb_budget_table *limits,
					       const struct cb_budget_line *used,
					       const struct cb_margin *margin, bool exact)
{
	const struct cb_budget_line *best = NULL;
	CB_EACH (limit, &limits->callers) {
		if (pairs->taken[limit - limits->callers.items] ||
		    (exact && !is_exact(used, limit)) || !cb_fits(used, limit, margin))
			continue;
		if (exact)
			return limit;
		best = !best || is_tighter(limit, best) ? limit : best;
	}
	return best;
}

struct cb_error *cb_pairs_init(struct cb_pairs *pairs, const struct cb_budget_table *limits,
			       const struct cb_budget_table *used, const struct cb_margin *margin)
{
	const struct cb_budget_line *callers = used->callers.items;
	pairs->limit_of = calloc(used->callers.count + 1, sizeof(const struct cb_budget_line *));
	pairs->taken = calloc(limits->callers.count + 1, sizeof(*pairs->taken));
	if (!pairs->limit_of || !pairs->taken)
		return &cb_no_memory;
	for (size_t i = 0; i < used->callers.count; i++)
		take(pairs, limits, i, cb_budget_caller(limits, callers[i].name));
	/* Pure renames first, so that the caller that is left over is the one that changed. */
	for (int exact = 1; exact >= 0; exact--)
		for (size_t i = 0; i < used->callers.count; i++)
			if (!pairs->limit_of[i])
				take(pairs, limits, i,
				     find_place(pairs, limits, &callers[i], margin, exact));
	return NULL;
}

void cb_pairs_deinit(struct cb_pairs *pairs)
{
	free((void *)pairs->limit_of);
	free(pairs->taken);
}

struct cb_budget_line cb_pairs_others(const struct cb_pairs *pairs,
				      const struct cb_budget_table *used, size_t first)
{
	struct cb_budget_line sum = { .name = CB_BUDGET_OTHERS };
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
		sum.amounts[value] = cb_cell_number(0);
		for (size_t i = first; i < used->callers.count; i++) {
			if (pairs->limit_of[i])
				continue;
			struct cb_cell amount = used->callers.items[i].amounts[value];
			sum.amounts[value].present &= amount.present;
			sum.amounts[value].number += amount.number;
		}
	}
	return sum;
}
