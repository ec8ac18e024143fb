#include "callblame/budget_update.h"

#include "budget/pairs.h"

static const char preamble[] =
	"# The most that each caller may use; `callblame check` fails above it.\n"
	"# Edit the numbers freely: - is no limit. --update keeps your comments.\n";

static const struct cb_margin no_margin;

static void add_known(struct cb_budget_columns *columns, const struct cb_budget_table *used,
		      enum cb_value value)
{
	if (used->total.amounts[value].present)
		columns->items[columns->count++] = value;
}

static struct cb_budget_columns choose_columns(const struct cb_budget_table *used,
					       const struct cb_budget_table *before,
					       const struct cb_budget_columns *asked)
{
	struct cb_budget_columns columns = { 0 };
	for (size_t i = 0; i < asked->count; i++)
		add_known(&columns, used, asked->items[i]);
	if (columns.count)
		return columns;
	enum cb_value other = used->columns.items[0] == CB_CALLS ? CB_SAMPLES : CB_CALLS;
	if (!asked->count && before->title && !cb_budget_has_column(&before->columns, other))
		return before->columns;
	columns = used->columns;
	if (asked->count)
		return columns;
	if (used->varies)
		columns.count = 0;
	columns.items[columns.count++] = CB_BYTES;
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (cb_values[value].budgeted && !cb_budget_has_column(&columns, value) &&
		    !(used->varies && value == CB_CALLS))
			add_known(&columns, used, value);
	return columns;
}

/* A share of the peak moves whenever the peak's moment does, so only a hand sets its limit. */
static struct cb_error *add_caller(struct cb_budget_table *table, const struct cb_budget_line *used,
				   const struct cb_budget_line *before)
{
	struct cb_budget_line *line;
	CB_TRY(cb_budget_add_caller(table, used->name, &line));
	memcpy(line->amounts, used->amounts, sizeof(line->amounts));
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (cb_values[value].merge == CB_MERGE_HIGHEST)
			line->amounts[value].present &= before && before->amounts[value].present;
	line->comment = before ? before->comment : NULL;
	return NULL;
}

/* Unlisted callers get lines, the largest first, until the rest are within the allowance. */
static struct cb_error *add_callers(struct cb_budget_table *table,
				    const struct cb_budget_table *used,
				    const struct cb_budget_table *before)
{
	CB_SCOPED(cb_pairs, pairs);
	CB_TRY(cb_pairs_init(&pairs, before, used, &no_margin));
	table->others = before->others;
	bool allowed = false;
	for (size_t i = 0; i < used->callers.count; i++) {
		if (table->others.name && !allowed && !pairs.limit_of[i]) {
			struct cb_budget_line rest = cb_pairs_others(&pairs, used, i);
			allowed = cb_fits(&rest, &table->others, &no_margin);
		}
		if (pairs.limit_of[i] || !allowed)
			CB_TRY(add_caller(table, &used->callers.items[i], pairs.limit_of[i]));
	}
	return NULL;
}

static struct cb_error *note_lost_limits(const struct cb_budget_table *table,
					 const struct cb_budget_table *before,
					 struct cb_profile *profile)
{
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (before->total.amounts[value].present && !table->total.amounts[value].present)
			CB_TRY(cb_profile_note(profile, CB_NOTE,
					       "[%s] no longer limits %s, since the input has none",
					       table->title, cb_values[value].name));
	return NULL;
}

static struct cb_error *check_asked(const struct cb_budget *used,
				    const struct cb_budget_columns *asked)
{
	for (size_t i = 0; i < asked->count; i++) {
		bool known = false;
		CB_EACH (table, &used->tables)
			known |= table->total.amounts[asked->items[i]].present;
		if (!known)
			return cb_error_new("the input has no %s to limit",
					    cb_values[asked->items[i]].name);
	}
	return NULL;
}

struct cb_error *cb_budget_update(struct cb_budget *budget, const struct cb_budget *used,
				  const struct cb_budget *earlier,
				  const struct cb_budget_shape *shape, struct cb_profile *profile)
{
	static const struct cb_budget_table absent;
	if (!used->tables.count)
		return cb_error_new("no watch matches anything, so there is nothing to budget");
	CB_TRY(check_asked(used, &shape->columns));
	budget->preamble = earlier->version ? earlier->preamble : preamble;
	budget->postscript = earlier->postscript;
	CB_EACH (setting, &used->settings)
		CB_TRY(cb_overrides_add(&budget->settings, setting->name, setting->value));

	bool all_totals = earlier->tables.count;
	CB_EACH (table, &earlier->tables)
		all_totals &= table->total.name && cb_budget_is_total_alone(table);
	CB_EACH (measured, &used->tables) {
		const struct cb_budget_table *before = cb_budget_table(earlier, measured->title);
		if (!before && measured->optional && cb_budget_table(used, CB_ALLOCATIONS))
			continue;
		if (!before && measured->varies && !measured->callers.count)
			continue;
		bool total_alone = before ? before->total.name && cb_budget_is_total_alone(before)
					  : all_totals;
		before = before ? before : &absent;

		struct cb_budget_table *table;
		CB_TRY(cb_budget_add_table(budget, measured->title, &table));
		table->comment = before->comment;
		table->columns = choose_columns(measured, before, &shape->columns);
		table->total = measured->total;
		table->total.comment = before->total.comment;
		CB_TRY(note_lost_limits(table, before, profile));
		if (!total_alone && !shape->totals_alone)
			CB_TRY(add_callers(table, measured, before));
	}
	return NULL;
}
