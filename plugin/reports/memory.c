#include "reports/memory.h"

#include <inttypes.h>

#include "callblame/advice.h"
#include "callblame/callers.h"

#define TITLE "memory"
#define TEXT_ROWS 12

static struct cb_error *name_task(const struct cb_views *views, const struct cb_view *view,
				  const struct cb_heap *heap, struct cb_table *table)
{
	if (view->task || view->event->heaps_seen < 2)
		return NULL;
	return cb_profile_printf(views->profile, &table->task, "process %" PRIu64 " (%s)",
				 heap->task.pid,
				 heap->task.command ? heap->task.command : CB_UNKNOWN);
}

static void fill_row(struct cb_row *row, uint64_t bytes, uint64_t last, uint64_t total)
{
	row->cells[0] = cb_cell_percent(bytes, total);
	row->cells[1] = cb_cell_number(bytes);
	row->cells[2] = cb_cell_number(last);
	row->rank = bytes;
}

static struct cb_error *add_account(const struct cb_views *views, const struct cb_view *view,
				    const struct cb_heap *heap, struct cb_tables *tables)
{
	const struct cb_account *account = &heap->account, *last = cb_heap_last_account(heap);
	uint64_t total = cb_account_total(account);
	struct cb_table *table;
	CB_TRY(cb_view_table(view, tables, TITLE, TITLE, &table));
	CB_TRY(name_task(views, view, heap, table));
	table->subject = "part";
	table->value = CB_RESIDENT;
	CB_TRY(cb_table_column(table, "percent", "", CB_UNIT_PERCENT));
	CB_TRY(cb_table_column(table, "resident", "resident", CB_UNIT_BYTES));
	CB_TRY(cb_table_column(table, "last", "last", CB_UNIT_BYTES));
	/* Text has it in the line under the tables. */
	CB_TRY(cb_table_column(table, "recorder", NULL, CB_UNIT_BYTES));
	for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++) {
		struct cb_row *row;
		CB_TRY(cb_table_row(table, cb_memory_part_names[part], &row));
		fill_row(row, account->parts[part], last->parts[part], total);
	}
	CB_TRY(cb_table_total(table));
	fill_row(&table->total, total, cb_account_total(last), 0);
	table->total.cells[3] = cb_cell_number(account->recorder);
	return NULL;
}

struct cb_error *cb_report_memory(const struct cb_views *views, struct cb_tables *tables)
{
	size_t before = tables->count;
	CB_EACH (view, views) {
		const struct cb_heap *heap = cb_view_accounted(views, view);
		if (heap)
			CB_TRY(add_account(views, view, heap, tables));
	}
	if (tables->count > before)
		return cb_report_mappings(views, tables);
	const char *advice = cb_advice(views->profile, cb_values[CB_RESIDENT].name);
	return cb_error_new("the input has no account of resident memory%s%s", advice ? ": " : "",
			    advice ? advice : "");
}

/* Returns the highest account of the stretch of time that starts at *next, and moves that past the
 * stretch. The last account is one of its own. */
static const struct cb_account *take_stretch(const struct cb_heap *heap, size_t *next)
{
	const struct cb_account *best = &heap->accounts.items[(*next)++];
	uint64_t length = cb_heap_last_account(heap)->time / (TEXT_ROWS - 1) + 1;
	for (uint64_t stretch = best->time / length;
	     *next + 1 < heap->accounts.count &&
	     heap->accounts.items[*next].time / length == stretch;
	     ++*next)
		if (cb_account_total(&heap->accounts.items[*next]) > cb_account_total(best))
			best = &heap->accounts.items[*next];
	return best;
}

struct cb_error *cb_add_memory_timeline(const struct cb_views *views, const struct cb_view *view,
					struct cb_tables *tables)
{
	const struct cb_heap *heap = cb_view_accounted(views, view);
	if (!heap)
		return NULL;
	struct cb_table *table;
	CB_TRY(cb_view_table(view, tables, cb_report_names[CB_REPORT_TIMELINE], TITLE, &table));
	table->subject = "most in";
	CB_TRY(cb_table_column(table, "time", "time", CB_UNIT_TIME));
	CB_TRY(cb_table_column(table, "resident", "resident", CB_UNIT_BYTES));
	for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++)
		CB_TRY(cb_table_column(table, cb_memory_part_names[part],
				       cb_memory_part_names[part], CB_UNIT_BYTES));
	for (size_t next = 0; next < heap->accounts.count;) {
		const struct cb_account *account = views->settings->format == CB_FORMAT_TEXT
							   ? take_stretch(heap, &next)
							   : &heap->accounts.items[next++];
		struct cb_row *row;
		CB_TRY(cb_table_row(table, cb_memory_part_names[cb_account_most(account)], &row));
		row->cells[0] = cb_cell_number(account->time);
		row->cells[1] = cb_cell_number(cb_account_total(account));
		for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++)
			row->cells[2 + part] = cb_cell_number(account->parts[part]);
	}
	return NULL;
}
