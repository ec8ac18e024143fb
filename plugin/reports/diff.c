#include "callblame/diff.h"

#include "callblame/callers.h"
#include "callblame/unmatched.h"
#include "reports/hits.h"
#include "reports/top.h"

enum { OLD, NEW, CHANGE, CELLS };

/* A column of both sides, which becomes three. */
struct compared {
	const char *old_key, *new_key;
	enum cb_unit unit;
	bool brief; /* text shows only its change, if there is any */
};

/* Either side may be NULL, which counts as 0 throughout. */
struct pair {
	const struct cb_table *old, *new;
	struct compared columns[CB_VALUES];
	size_t count, ranking;
};

static bool same_text(const char *a, const char *b)
{
	return !strcmp(a ? a : "", b ? b : "");
}

static bool same_title(const struct cb_table *a, const struct cb_table *b)
{
	return same_text(a->title, b->title) && same_text(a->watch, b->watch) &&
	       same_text(a->task, b->task);
}

static size_t count_title(const struct cb_tables *tables, const struct cb_table *like)
{
	size_t count = 0;
	CB_EACH (table, tables)
		count += same_title(*table, like);
	return count;
}

/* Events must agree only where there are several, so that a trace can be compared with probes. */
static const struct cb_table *find_partner(const struct cb_tables *own,
					   const struct cb_table *table,
					   const struct cb_tables *others)
{
	bool alone = count_title(own, table) == 1 && count_title(others, table) == 1;
	CB_EACH (other, others)
		if (same_title(*other, table) &&
		    (alone || same_text((*other)->event, table->event)))
			return *other;
	return NULL;
}

static bool lacks(const struct cb_table *table, const char *key)
{
	if (!table)
		return false;
	CB_EACH (column, &table->columns)
		if (!strcmp(column->key, key))
			return false;
	return true;
}

static struct cb_cell cell_of(const struct cb_table *table, const struct cb_row *row,
			      const char *key)
{
	return row ? cb_table_cell(table, row, key) : cb_cell_number(0);
}

/* Returns whether anything changed. */
static bool fill(struct cb_cell *cells, const struct pair *pair, const struct cb_row *old,
		 const struct cb_row *new)
{
	bool changed = false;
	for (size_t i = 0; i < pair->count; i++, cells += CELLS) {
		cells[OLD] = cell_of(pair->old, old, pair->columns[i].old_key);
		cells[NEW] = cell_of(pair->new, new, pair->columns[i].new_key);
		if (cells[OLD].present && cells[NEW].present)
			cells[CHANGE] = cb_cell_change(cells[OLD].number, cells[NEW].number);
		changed |= cells[CHANGE].sign != 0;
	}
	return changed;
}

static struct cb_error *add_row(struct cb_table *table, const struct pair *pair,
				const struct cb_row *named, const struct cb_row *old,
				const struct cb_row *new)
{
	struct cb_cell cells[CELLS * CB_VALUES] = { 0 };
	if (!fill(cells, pair, old, new))
		return NULL;
	struct cb_row *row;
	CB_TRY(cb_table_row(table, named->key, &row));
	row->name = named->name;
	row->file = named->file;
	row->line = named->line;
	row->lines = named->lines;
	row->via = named->via;
	memcpy(row->cells, cells, table->columns.count * sizeof(*cells));
	row->rank = cells[pair->ranking * CELLS + CHANGE].number;
	return NULL;
}

static struct cb_error *add_rows(struct cb_table *table, const struct pair *pair)
{
	size_t old_count = pair->old ? pair->old->rows.count : 0;
	size_t new_count = pair->new ? pair->new->rows.count : 0;
	CB_AUTO_FREE bool *paired = calloc(old_count + 1, sizeof(*paired));
	if (!paired)
		return &cb_no_memory;
	CB_SCOPED(cb_map, old_keys);
	uint32_t id;
	for (size_t i = 0; i < old_count; i++) {
		const char *key = pair->old->rows.items[i].key;
		CB_TRY(cb_map_add(&old_keys, key, strlen(key), &id));
	}
	for (size_t i = 0; i < new_count; i++) {
		const struct cb_row *new = &pair->new->rows.items[i], *old = NULL;
		if (old_count && cb_map_find(&old_keys, new->key, strlen(new->key), &id)) {
			old = &pair->old->rows.items[id];
			paired[id] = true;
		}
		CB_TRY(add_row(table, pair, new, old, new));
	}
	for (size_t i = 0; i < old_count; i++)
		if (!paired[i])
			CB_TRY(add_row(table, pair, &pair->old->rows.items[i],
				       &pair->old->rows.items[i], NULL));
	return NULL;
}

/* The first three are plain "old", "new" and "delta"; the others have their value's name too. */
static struct cb_error *add_columns(struct cb_profile *profile, struct cb_table *table,
				    const struct compared *column)
{
	const char *keys[] = { "old", "new", "delta" }, *headings[] = { NULL, "new", "change" };
	for (size_t i = 0; i < CELLS && table->columns.count; i++)
		CB_TRY(cb_profile_printf(profile, &keys[i], "%s_%s", keys[i], column->new_key));
	if (column->brief)
		headings[NEW] = headings[CHANGE] = NULL;
	else
		CB_TRY(cb_profile_printf(profile, &headings[OLD], "old %s", column->old_key));
	for (size_t i = 0; i < CELLS; i++)
		CB_TRY(cb_table_column(table, keys[i], headings[i], column->unit));
	return NULL;
}

static struct cb_error *head_changes(struct cb_profile *profile, struct cb_table *table,
				     const struct pair *pair)
{
	for (size_t i = 0; i < pair->count; i++) {
		size_t index = i * CELLS + CHANGE;
		bool changed = false;
		CB_EACH (row, &table->rows)
			changed |= row->cells[index].sign != 0;
		if (changed && pair->columns[i].brief)
			CB_TRY(cb_profile_printf(profile, &table->columns.items[index].heading,
						 "%s +/-", pair->columns[i].new_key));
	}
	return NULL;
}

/* The ranking value, then each other that both sides have. */
static void compare_values(struct pair *pair, enum cb_value old, enum cb_value new)
{
	pair->columns[pair->count++] = (struct compared){ cb_values[old].name, cb_values[new].name,
							  cb_values[new].unit, false };
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
		const char *key = cb_values[value].name;
		if (value != old && value != new && !lacks(pair->old, key) &&
		    !lacks(pair->new, key))
			pair->columns[pair->count++] =
				(struct compared){ key, key, cb_values[value].unit, false };
	}
	/* More than two in full leave no room for the names. */
	for (size_t i = 1; pair->count > 2 && i < pair->count; i++)
		pair->columns[i].brief = true;
}

static void compare_costs(struct pair *pair, enum cb_unit unit, enum cb_sort sort)
{
	pair->columns[pair->count++] = (struct compared){ "self", "self", unit, false };
	pair->columns[pair->count++] = (struct compared){ "total", "total", unit, false };
	pair->ranking = sort == CB_SORT_TOTAL;
}

/* One function's total holds another's. */
static bool adds_up(const struct cb_column *column)
{
	return !cb_ends_with(column->key, "_total");
}

static struct cb_error *add_table(const struct cb_views *views, const struct cb_table *old,
				  const struct cb_table *new, struct cb_tables *tables)
{
	const struct cb_table *either = new ? new : old;
	if (either->is_spare && (old ? old : new)->is_spare)
		return NULL;
	enum cb_value value = either->value, old_value = (old ? old : new)->value;
	if (cb_values[old_value].unit != cb_values[value].unit)
		return cb_error_new("%s: cannot compare %s with %s", either->title,
				    cb_values[old_value].name, cb_values[value].name);
	if (old_value != value)
		CB_TRY(cb_profile_note(views->profile, CB_NOTE, "this compares %s with %s",
				       cb_values[old_value].name, cb_values[value].name));
	struct pair pair = { .old = old, .new = new };
	if (either->value_key)
		compare_costs(&pair, cb_values[value].unit, views->settings->sort);
	else
		compare_values(&pair, old_value, value);

	struct cb_table *table;
	CB_TRY(cb_tables_add(tables, "diff", either->title, &table));
	table->event = either->event;
	table->task = either->task;
	table->watch = either->watch;
	table->legend = old && old->legend ? old->legend : either->legend;
	table->subject = either->subject;
	table->value = value;
	table->site_list = new ? new->site_list : 0;
	table->old_site_list = old ? old->site_list : 0;
	for (size_t i = 0; i < pair.count; i++)
		CB_TRY(add_columns(views->profile, table, &pair.columns[i]));
	CB_TRY(cb_table_total(table));
	fill(table->total.cells, &pair, old ? &old->total : NULL, new ? &new->total : NULL);
	if (either->value_key)
		CB_TRY(cb_profile_printf(views->profile, &table->total.name, "TOTAL %s",
					 either->value_key));
	CB_TRY(add_rows(table, &pair));
	CB_TRY(head_changes(views->profile, table, &pair));
	cb_table_sort(table);
	return cb_table_cut(table, views->settings->top, adds_up);
}

static struct cb_error *all_rows(const struct cb_views *views, enum cb_report report,
				 struct cb_tables *tables)
{
	return report == CB_REPORT_CALLERS ? cb_all_callers(views, tables)
					   : cb_all_costs(views, report, tables);
}

struct cb_error *cb_diff_tables(enum cb_report report, const struct cb_views *old,
				const struct cb_views *new, struct cb_tables *tables)
{
	CB_SCOPED(cb_tables, before);
	CB_SCOPED(cb_tables, after);
	before.sink = after.sink = tables->sink;
	before.look_through = after.look_through = before.spares = after.spares =
		old->through_wrappers || new->through_wrappers;
	CB_TRY(all_rows(old, report, &before));
	CB_TRY(all_rows(new, report, &after));
	CB_EACH (table, &after)
		CB_TRY(add_table(new, find_partner(&after, *table, &before), *table, tables));
	CB_EACH (table, &before)
		if (!find_partner(&before, *table, &after))
			CB_TRY(add_table(new, *table, NULL, tables));

	CB_EACH (note, &old->profile->notes)
		CB_TRY(cb_profile_note(new->profile, note->kind, "in the old input: %s",
				       note->text));
	return report == CB_REPORT_CALLERS ? cb_note_unmatched(new, tables) : NULL;
}

struct cb_error *cb_report_diff(const struct cb_views *old, const struct cb_views *new,
				struct cb_tables *tables)
{
	const struct cb_settings *settings = new->settings;
	bool watched = cb_settings_given(settings, "report");
	if (!watched)
		CB_TRY(cb_is_about_watches(new, &watched));
	if (!watched)
		CB_TRY(cb_is_about_watches(old, &watched));
	if (!watched)
		CB_TRY(cb_diff_tables(CB_REPORT_TOP, old, new, tables));
	for (size_t i = 0; i < settings->report_count; i++)
		CB_TRY(cb_diff_tables(settings->reports[i], old, new, tables));
	return NULL;
}
