#include "output/json.h"

#include <inttypes.h>

#include "callblame/escape.h"
#include "output/hints.h"
#include "output/number.h"

static void add_key(struct cb_buf *buf, const char *key)
{
	if (buf->length && buf->data[buf->length - 1] != '{')
		cb_buf_puts(buf, ", ");
	cb_escape_json(buf, key);
	cb_buf_puts(buf, ": ");
}

static void add_member(struct cb_buf *buf, const char *key, const char *text)
{
	if (text) {
		add_key(buf, key);
		cb_escape_json(buf, text);
	}
}

static void add_cell(struct cb_buf *buf, const struct cb_column *column, struct cb_cell cell)
{
	if (!column->key || !cell.present || column->unit == CB_UNIT_PERCENT)
		return;
	if (column->unit == CB_UNIT_TEXT) {
		add_member(buf, column->key, cell.text);
		return;
	}
	/* An address is a string, since it may not fit a double. */
	const char *quote = column->unit == CB_UNIT_ADDRESS ? "\"" : "";
	add_key(buf, column->key);
	cb_buf_puts(buf, quote);
	cb_add_number(buf, column->unit, cell);
	cb_buf_puts(buf, quote);
}

/* Adds the row's cells to the object that is open, and closes it. */
static void end_object(struct cb_buf *buf, const struct cb_table *table, const struct cb_row *row)
{
	const char *group = NULL;
	for (size_t i = 0; row->cells && i < table->columns.count; i++) {
		const struct cb_column *column = &table->columns.items[i];
		bool same = group && column->group && !strcmp(group, column->group);
		if (group && !same)
			cb_buf_puts(buf, "}");
		if (column->group && !same) {
			add_key(buf, column->group);
			cb_buf_puts(buf, "{");
		}
		group = column->group;
		add_cell(buf, column, row->cells[i]);
	}
	cb_buf_puts(buf, group ? "}}" : "}");
}

static struct cb_error *flush(FILE *out, struct cb_buf *buf)
{
	CB_TRY(cb_buf_check(buf));
	fputs(cb_buf_text(buf), out);
	cb_buf_truncate(buf, 0);
	return NULL;
}

static void add_place(struct cb_buf *buf, struct cb_row_place place)
{
	add_member(buf, "file", place.file);
	if (place.line)
		cb_buf_printf(buf, ", \"line\": %" PRIu32, place.line);
	add_member(buf, "via", place.via);
}

static void add_hints(struct cb_buf *buf, const struct cb_table *table)
{
	CB_EACH (hint, &table->hints) {
		cb_buf_puts(buf, hint == table->hints.items ? ", \"hints\": [\n    {" : ",\n    {");
		add_member(buf, "kind", cb_hint_kind_name(hint->kind));
		add_member(buf, "name", hint->name);
		add_place(buf, hint->place);
		if (hint->size)
			cb_buf_printf(buf, ", \"size\": %" PRIu64, hint->size);
		cb_buf_printf(buf, ", \"saves\": {\"%s\": %" PRIu64 "}}",
			      cb_values[hint->value].name, hint->saving);
	}
	cb_buf_puts(buf, table->hints.count ? "]" : "");
}

static struct cb_error *print_table(FILE *out, struct cb_buf *buf, const struct cb_table *table)
{
	cb_buf_puts(buf, "\n  {");
	add_member(buf, "report", table->report);
	add_member(buf, "title", table->title);
	add_member(buf, "watch", table->watch);
	add_member(buf, "event", table->event);
	add_member(buf, "task", table->task);
	cb_buf_puts(buf, ", \"totals\": {");
	if (table->value_key)
		cb_buf_printf(buf, "\"%s\": %" PRIu64 "}", table->value_key, table->value_total);
	else
		end_object(buf, table, &table->total);
	if (table->cut) {
		cb_buf_printf(buf, ", \"more\": {\"rows\": %zu", table->cut);
		end_object(buf, table, &table->rest);
	}
	cb_buf_puts(buf, ", \"rows\": [");
	for (size_t index = 0; index < cb_table_row_count(table); index++) {
		const struct cb_row *row = cb_table_row_at(table, index);
		cb_buf_puts(buf, index ? ",\n    {" : "\n    {");
		add_member(buf, "name", row->name);
		add_place(buf, cb_heaviest_place(row));
		if (row->lines)
			cb_buf_printf(buf, ", \"lines\": %" PRIu32, row->lines);
		if (row->indirect)
			cb_buf_puts(buf, ", \"indirect\": true");
		if (row->marked)
			cb_buf_puts(buf, ", \"marked\": true");
		end_object(buf, table, row);
		CB_TRY(flush(out, buf));
	}
	cb_buf_puts(buf, "]");
	add_hints(buf, table);
	cb_buf_puts(buf, "}");
	return NULL;
}

struct cb_error *cb_write_json(FILE *out, const struct cb_tables *tables,
			       const struct cb_profile *profile)
{
	CB_SCOPED(cb_buf, buf);
	cb_buf_puts(&buf, "{\"tables\": [");
	CB_EACH (table, tables) {
		cb_buf_puts(&buf, table == tables->items ? "" : ",");
		CB_TRY(print_table(out, &buf, *table));
	}
	cb_buf_puts(&buf, "],\n \"warnings\": [");
	CB_EACH (note, &profile->notes) {
		cb_buf_puts(&buf, note == profile->notes.items ? "\n  " : ",\n  ");
		cb_escape_json(&buf, note->text);
	}
	cb_buf_puts(&buf, "]}\n");
	return flush(out, &buf);
}
