#include "output/tsv.h"

#include "callblame/escape.h"
#include "output/number.h"

struct sheet {
	struct cb_map columns; /* by name, in order of appearance */
	bool watches, events, tasks, marks, places, lines, vias;
	struct cb_buf line;
};

static void sheet_deinit(struct sheet *sheet)
{
	cb_map_deinit(&sheet->columns);
	cb_buf_deinit(&sheet->line);
}

static struct cb_error *column_id(struct sheet *sheet, const struct cb_column *column,
				  uint32_t *ret)
{
	struct cb_buf *name = &sheet->line;
	cb_buf_truncate(name, 0);
	cb_buf_printf(name, "%s%s%s", column->group ? column->group : "", column->group ? "_" : "",
		      column->key);
	CB_TRY(cb_buf_check(name));
	return cb_map_add(&sheet->columns, name->data, name->length, ret);
}

static void add_text(struct cb_buf *line, const char *text)
{
	cb_buf_puts(line, "\t");
	cb_escape_tsv(line, text ? text : "");
}

/* source[i] is 1 + the table's column that fills the sheet's column i, or 0. */
static struct cb_error *print_row(FILE *out, struct sheet *sheet, const struct cb_table *table,
				  const struct cb_row *row, const size_t *source)
{
	struct cb_buf *line = &sheet->line;
	cb_buf_truncate(line, 0);
	cb_buf_puts(line, table->report);
	add_text(line, table->title);
	if (sheet->watches)
		add_text(line, table->watch);
	if (sheet->events)
		add_text(line, table->event);
	if (sheet->tasks)
		add_text(line, table->task);
	add_text(line, row->name);
	if (row == &table->rest)
		cb_buf_printf(line, " %zu more", table->cut);
	for (size_t i = 0; i < sheet->columns.count; i++) {
		struct cb_cell cell = source[i] ? row->cells[source[i] - 1] : (struct cb_cell){ 0 };
		enum cb_unit unit =
			cell.present ? table->columns.items[source[i] - 1].unit : CB_UNIT_TEXT;
		add_text(line, cell.present && unit == CB_UNIT_TEXT ? cell.text : NULL);
		if (unit != CB_UNIT_TEXT)
			cb_add_number(line, unit, cell);
	}
	if (sheet->marks)
		add_text(line, row->marked ? "yes" : "no");
	if (sheet->places) {
		add_text(line, row->file);
		add_text(line, NULL);
		if (row->line)
			cb_buf_number(line, row->line);
	}
	if (sheet->lines) {
		add_text(line, NULL);
		if (row->lines)
			cb_buf_number(line, row->lines);
	}
	if (sheet->vias)
		add_text(line, row->via);
	CB_TRY(cb_buf_check(line));
	fprintf(out, "%s\n", line->data);
	return NULL;
}

static struct cb_error *print_table(FILE *out, struct sheet *sheet, const struct cb_table *table)
{
	CB_AUTO_FREE size_t *source = calloc(sheet->columns.count + 1, sizeof(*source));
	if (!source)
		return &cb_no_memory;
	for (size_t i = 0; i < table->columns.count; i++) {
		uint32_t id;
		if (table->columns.items[i].key) {
			CB_TRY(column_id(sheet, &table->columns.items[i], &id));
			source[id] = i + 1;
		}
	}
	for (size_t index = 0; index < cb_table_row_count(table); index++)
		CB_TRY(print_row(out, sheet, table, cb_table_row_at(table, index), source));
	return table->cut ? print_row(out, sheet, table, &table->rest, source) : NULL;
}

struct cb_error *cb_write_tsv(FILE *out, const struct cb_tables *tables)
{
	CB_SCOPED(sheet, sheet);
	CB_EACH (table, tables) {
		for (size_t i = 0; !sheet.places && i < cb_table_row_count(*table); i++)
			sheet.places = cb_table_row_at(*table, i)->file;
		CB_EACH (row, &(*table)->rows) {
			sheet.lines |= row->lines > 0;
			sheet.vias |= row->via != NULL;
		}
		sheet.watches |= (*table)->watch != NULL;
		sheet.events |= (*table)->event != NULL;
		sheet.tasks |= (*table)->task != NULL;
		sheet.marks |= (*table)->legend != NULL;
		uint32_t id;
		CB_EACH (column, &(*table)->columns)
			if (column->key)
				CB_TRY(column_id(&sheet, column, &id));
	}

	fprintf(out, "report\ttitle%s%s%s\tname", sheet.watches ? "\twatch" : "",
		sheet.events ? "\tevent" : "", sheet.tasks ? "\ttask" : "");
	for (uint32_t id = 0; id < sheet.columns.count; id++)
		fprintf(out, "\t%s", (const char *)cb_map_key(&sheet.columns, id));
	fprintf(out, "%s%s%s%s\n", sheet.marks ? "\tmarked" : "",
		sheet.places ? "\tfile\tline" : "", sheet.lines ? "\tlines" : "",
		sheet.vias ? "\tvia" : "");
	CB_EACH (table, tables)
		CB_TRY(print_table(out, &sheet, *table));
	return NULL;
}
