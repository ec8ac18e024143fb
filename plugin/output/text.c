#include "output/text.h"

#include <inttypes.h>

#include "callblame/escape.h"
#include "output/fit.h"
#include "output/hints.h"
#include "output/number.h"
#include "output/source.h"

/* Deeper levels are numbered instead, or a deep recursion would print gigabytes of spaces. */
#define DEEPEST_INDENT 100
#define SOURCE_INDENT 8

struct printer {
	const struct cb_table *table;
	size_t *widths; /* 0 hides a column */
	struct cb_buf line, cell;
	struct cb_screen screen;
	struct cb_fit fit;
};

static void printer_deinit(struct printer *printer)
{
	free(printer->widths);
	cb_buf_deinit(&printer->line);
	cb_buf_deinit(&printer->cell);
	cb_fit_deinit(&printer->fit);
}

/* Puts a row's cell, or with no row the heading, in printer->cell. */
static size_t format_cell(struct printer *printer, const struct cb_row *row, size_t index)
{
	const struct cb_column *column = &printer->table->columns.items[index];
	struct cb_cell cell = row && row->cells ? row->cells[index] : (struct cb_cell){ 0 };
	cb_buf_truncate(&printer->cell, 0);
	if (!row)
		cb_escape_text(&printer->cell, column->heading);
	else if (cell.present && column->unit == CB_UNIT_TEXT)
		cb_escape_text(&printer->cell, cell.text);
	else if (cell.present)
		cb_add_readable(&printer->cell, column->unit, cell);
	return cb_text_width(cb_buf_text(&printer->cell));
}

/* Widens the columns for a row. With no row, it widens those that show for their headings. */
static void measure(struct printer *printer, const struct cb_row *row)
{
	const struct cb_table *table = printer->table;
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct cb_column *column = &table->columns.items[i];
		if (!column->heading || column->unit == CB_UNIT_LEVEL ||
		    (!row && !printer->widths[i]))
			continue;
		size_t needed = format_cell(printer, row, i);
		printer->widths[i] = MAX(printer->widths[i], needed);
	}
}

/* Zeros stay in a comparison, and under the value that ranks the table. */
static bool is_all_zero(const struct cb_table *table, size_t index)
{
	const struct cb_column *column = &table->columns.items[index];
	if ((strcmp(table->report, "callers") && strcmp(table->report, "timeline")) || index < 2 ||
	    !cb_column_is_number(column))
		return false;
	CB_EACH (row, &table->rows)
		if (row->cells[index].number)
			return false;
	return !table->total.cells || !table->total.cells[index].number;
}

static void add_cells(struct printer *printer, const struct cb_row *row)
{
	const struct cb_table *table = printer->table;
	struct cb_buf *line = &printer->line;
	const char *gap = "";
	uint64_t level = 0;
	for (size_t i = 0; i < table->columns.count; i++) {
		enum cb_unit unit = table->columns.items[i].unit;
		if (unit == CB_UNIT_LEVEL && row)
			level = row->cells[i].number;
		if (!printer->widths[i])
			continue;
		int padding = (int)(printer->widths[i] - format_cell(printer, row, i));
		cb_buf_printf(line, "%s%*s%s%*s", gap, unit == CB_UNIT_TEXT ? 0 : padding, "",
			      cb_buf_text(&printer->cell), unit == CB_UNIT_TEXT ? padding : 0, "");
		gap = "  ";
	}
	cb_buf_printf(line, "%*s", 2 + 2 * (int)MIN(level, DEEPEST_INDENT), "");
	if (level > DEEPEST_INDENT)
		cb_buf_printf(line, "[%" PRIu64 "] ", level);
}

static struct cb_error *print_row(FILE *out, struct printer *printer, const struct cb_row *row)
{
	const struct cb_table *table = printer->table;
	struct cb_buf *line = &printer->line;
	bool red = row && row->marked && printer->screen.colour;
	cb_buf_truncate(line, 0);
	add_cells(printer, row);
	if (row)
		cb_fit_add(&printer->fit, row, line);
	else
		cb_buf_puts(line, table->subject ? table->subject : "name");
	if (row == &table->rest)
		cb_buf_printf(line, " %zu more", table->cut);
	if (row == &table->total && table->value_key)
		cb_buf_printf(line, " %s", table->value_key);
	if (row && row->marked)
		cb_buf_puts(line, CB_ROW_MARK);
	CB_TRY(cb_buf_check(&printer->cell));
	CB_TRY(cb_buf_check(line));
	fprintf(out, "%s%s%s\n", red ? "\033[31m" : "", line->data, red ? "\033[0m" : "");
	cb_buf_truncate(line, 0);
	if (row)
		CB_TRY(cb_add_source(line, row, printer->screen.source, printer->screen.edited,
				     SOURCE_INDENT));
	fputs(cb_buf_text(line), out);
	return NULL;
}

struct cb_error *cb_write_line(FILE *out, const char *text)
{
	CB_SCOPED(cb_buf, line);
	cb_escape_text(&line, text);
	CB_TRY(cb_buf_check(&line));
	fprintf(out, "%s\n", line.data);
	return NULL;
}

/* The event that a heading must name. A pool's name is in its tables' titles instead. */
static const char *event_of(const struct cb_table *table, struct cb_screen screen)
{
	return cb_watches_have_pool(screen.watches, table->event) ? NULL : table->event;
}

static void add_title(struct cb_buf *line, const struct cb_table *table, struct cb_screen screen)
{
	cb_buf_puts(line, table->title);
	if (table->watch)
		cb_buf_printf(line, " of %s", table->watch);
	else if (table->event != event_of(table, screen) &&
		 !cb_starts_with(table->title, table->event))
		cb_buf_printf(line, " of %s", table->event);
}

/* With a `twin`, the title stands for the whole table. */
static struct cb_error *print_title(FILE *out, const struct cb_table *table,
				    const struct cb_table *twin, struct cb_screen screen)
{
	CB_SCOPED(cb_buf, line);
	add_title(&line, table, screen);
	if (twin) {
		cb_buf_puts(&line, ": the same as ");
		add_title(&line, twin, screen);
	}
	CB_TRY(cb_buf_check(&line));
	return cb_write_line(out, cb_buf_text(&line));
}

static struct cb_error *print_table(FILE *out, const struct cb_table *table,
				    struct cb_screen screen)
{
	CB_SCOPED(printer, printer);
	printer = (struct printer){ .table = table, .screen = screen };
	if (!(printer.widths = calloc(table->columns.count + 1, sizeof(*printer.widths))))
		return &cb_no_memory;
	for (size_t index = 0; index < cb_table_row_count(table); index++)
		measure(&printer, cb_table_row_at(table, index));
	measure(&printer, &table->rest);
	measure(&printer, &table->total);
	for (size_t i = 0; i < table->columns.count; i++)
		printer.widths[i] = is_all_zero(table, i) ? 0 : printer.widths[i];
	measure(&printer, NULL);
	add_cells(&printer, NULL);
	CB_TRY(cb_fit_init(&printer.fit, table, printer.line.length, screen));

	CB_TRY(print_title(out, table, NULL, screen));
	CB_TRY(print_row(out, &printer, NULL));
	for (size_t index = 0; index < cb_table_row_count(table); index++)
		CB_TRY(print_row(out, &printer, cb_table_row_at(table, index)));
	if (table->cut)
		CB_TRY(print_row(out, &printer, &table->rest));
	if (table->total.cells)
		CB_TRY(print_row(out, &printer, &table->total));
	CB_TRY(cb_buf_check(&printer.fit.vias));
	fputs(cb_buf_text(&printer.fit.vias), out);
	if (table->summary)
		CB_TRY(cb_write_line(out, table->summary));
	if (table->legend)
		CB_TRY(cb_write_line(out, table->legend));
	return cb_print_hints(out, table, screen.columns);
}

static struct cb_error *print_section(FILE *out, const struct cb_table *table, const char *event)
{
	CB_SCOPED(cb_buf, line);
	cb_buf_printf(&line, "== %s%s%s ==", event, *event && table->task ? ", " : "",
		      table->task ? table->task : "");
	CB_TRY(cb_buf_check(&line));
	return cb_write_line(out, line.data);
}

/* The first of the tables before `item` that says all that it does, and that a title can name. */
static const struct cb_table *find_twin(struct cb_table *const *first, struct cb_table *const *item)
{
	const struct cb_table *table = *item;
	for (; first < item; first++)
		if ((*first)->task == table->task &&
		    (!(*first)->event || (*first)->event == table->event) &&
		    cb_table_repeats(table, *first))
			return *first;
	return NULL;
}

struct cb_error *cb_write_text(FILE *out, const struct cb_tables *tables, struct cb_screen screen)
{
	bool events = false;
	CB_EACH (table, tables)
		events |= event_of(*table, screen) != event_of(tables->items[0], screen);

	const struct cb_table *previous = NULL;
	bool after_twin = false;
	CB_EACH (item, tables) {
		const struct cb_table *table = *item, *twin = find_twin(tables->items, item);
		const char *event = event_of(table, screen);
		bool new_section = !previous || event_of(previous, screen) != event ||
				   previous->task != table->task;
		if (previous && (new_section || !twin || !after_twin))
			fputc('\n', out);
		if (new_section && (events || table->task))
			CB_TRY(print_section(out, table, !events ? "" : event ? event : "all"));
		CB_TRY(twin ? print_title(out, table, twin, screen)
			    : print_table(out, table, screen));
		previous = table;
		after_twin = twin;
	}
	return NULL;
}
