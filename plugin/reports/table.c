#include "callblame/table.h"

struct cb_error *cb_tables_add(struct cb_tables *tables, const char *report, const char *title,
			       struct cb_table **ret)
{
	CB_TRY(CB_RESERVE(tables, tables->count + 1));
	if (!(*ret = malloc(sizeof(**ret))))
		return &cb_no_memory;
	**ret = (struct cb_table){ .report = report, .title = title };
	tables->items[tables->count++] = *ret;
	return NULL;
}

struct cb_error *cb_view_table(const struct cb_view *view, struct cb_tables *tables,
			       const char *report, const char *title, struct cb_table **ret)
{
	CB_TRY(cb_tables_add(tables, report, title, ret));
	(*ret)->event = *view->event->name ? view->event->name : NULL;
	(*ret)->task = view->task;
	return NULL;
}

void cb_tables_deinit(struct cb_tables *tables)
{
	CB_EACH (item, tables) {
		struct cb_table *table = *item;
		CB_EACH (row, &table->rows)
			free(row->cells);
		if (table->source)
			table->source->destroy(table->source);
		free(table->total.cells);
		free(table->rest.cells);
		free(table->rows.items);
		free(table->columns.items);
		free(table->sites.items);
		free(table->hints.items);
		cb_arena_deinit(&table->arena);
		free(table);
	}
	free(tables->items);
}

struct cb_error *cb_table_column(struct cb_table *table, const char *key, const char *heading,
				 enum cb_unit unit)
{
	return CB_PUSH(&table->columns, (struct cb_column){ key, heading, unit, NULL });
}

static struct cb_error *init_row(const struct cb_table *table, struct cb_row *row, const char *key)
{
	*row = (struct cb_row){ .key = key,
				.name = key,
				.cells = calloc(table->columns.count + 1, sizeof(*row->cells)) };
	return row->cells ? NULL : &cb_no_memory;
}

struct cb_error *cb_table_row(struct cb_table *table, const char *key, struct cb_row **ret)
{
	CB_TRY(CB_RESERVE(&table->rows, table->rows.count + 1));
	*ret = &table->rows.items[table->rows.count++];
	return init_row(table, *ret, key);
}

struct cb_error *cb_table_total(struct cb_table *table)
{
	return init_row(table, &table->total, "TOTAL");
}

struct cb_error *cb_table_rest(struct cb_table *table, size_t cut)
{
	table->cut = cut;
	return init_row(table, &table->rest, "...");
}

struct cb_cell cb_table_cell(const struct cb_table *table, const struct cb_row *row,
			     const char *key)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct cb_column *column = &table->columns.items[i];
		if (column->key && !column->group && !strcmp(column->key, key))
			return row->cells[i];
	}
	return (struct cb_cell){ 0 };
}

static bool same_cell(enum cb_unit unit, struct cb_cell a, struct cb_cell b)
{
	if (!a.present || !b.present)
		return !a.present;
	if (unit == CB_UNIT_TEXT)
		return !strcmp(a.text, b.text);
	return a.sign == b.sign && a.number == b.number;
}

static bool row_repeats(const struct cb_table *table, const struct cb_row *row,
			const struct cb_table *earlier, const struct cb_row *other)
{
	if (!row->cells || !other->cells)
		return !row->cells && !other->cells;
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct cb_column *column = &table->columns.items[i];
		if (column->key && !same_cell(column->unit, row->cells[i],
					      cb_table_cell(earlier, other, column->key)))
			return false;
	}
	return !strcmp(row->name, other->name) && row->file == other->file &&
	       row->line == other->line;
}

bool cb_table_repeats(const struct cb_table *table, const struct cb_table *earlier)
{
	if (strcmp(table->report, earlier->report) || table->source || earlier->source ||
	    table->legend || table->summary || table->hints.count ||
	    table->rows.count != earlier->rows.count || table->cut != earlier->cut)
		return false;
	for (size_t i = 0; i < table->rows.count; i++)
		if (!row_repeats(table, &table->rows.items[i], earlier, &earlier->rows.items[i]))
			return false;
	return row_repeats(table, &table->rest, earlier, &earlier->rest) &&
	       row_repeats(table, &table->total, earlier, &earlier->total);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct cb_row *a = left, *b = right;
	const struct cb_table *table = context;
	int order = a->rank != b->rank ? CB_ORDER(b->rank, a->rank) : strcmp(a->name, b->name);
	/* One name in two libraries: the order must not depend on which was read first. */
	for (size_t i = 0; !order && i < table->columns.count; i++)
		if (table->columns.items[i].unit == CB_UNIT_TEXT && a->cells[i].text &&
		    b->cells[i].text)
			order = strcmp(a->cells[i].text, b->cells[i].text);
	return order;
}

void cb_table_sort(struct cb_table *table)
{
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(struct cb_row), compare_rows,
			table);
}

bool cb_column_is_number(const struct cb_column *column)
{
	return column->unit == CB_UNIT_COUNT || column->unit == CB_UNIT_BYTES ||
	       column->unit == CB_UNIT_TIME || column->unit == CB_UNIT_PERCENT;
}

/* Blank if any of the cells is: an unknown part makes the sum unknown. */
static struct cb_cell sum_cells(const struct cb_table *table, size_t first, size_t column)
{
	uint64_t up = 0, down = 0;
	double percent = 0;
	bool is_change = false, is_percent = table->columns.items[column].unit == CB_UNIT_PERCENT;
	for (size_t i = first; i < table->rows.count; i++) {
		struct cb_cell cell = table->rows.items[i].cells[column];
		if (!cell.present)
			return cell;
		if (is_percent)
			percent += cell.percent;
		else
			*(cell.sign < 0 ? &down : &up) += cell.number;
		is_change |= cell.sign != 0;
	}
	if (is_percent)
		return (struct cb_cell){ .present = true, .percent = percent };
	return is_change ? cb_cell_change(down, up) : cb_cell_number(up);
}

struct cb_error *cb_table_cut(struct cb_table *table, uint64_t top,
			      bool (*adds_up)(const struct cb_column *column))
{
	if (!top || top >= table->rows.count)
		return NULL;
	CB_TRY(cb_table_rest(table, table->rows.count - top));
	for (size_t i = 0; adds_up && i < table->columns.count; i++)
		if (adds_up(&table->columns.items[i]))
			table->rest.cells[i] = sum_cells(table, top, i);
	while (table->rows.count > top)
		free(table->rows.items[--table->rows.count].cells);
	return NULL;
}
