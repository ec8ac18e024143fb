#include "output/hints.h"

#include <inttypes.h>

#include "callblame/escape.h"
#include "output/fit.h"
#include "output/number.h"

#define LABEL "hint:"

static const struct {
	const char *name;
	const char *finding, *after_size; /* the second is NULL if it has no size */
	const char *advice;
} kinds[] = {
	[CB_HINT_REGROWN] = { "regrown", "keeps regrowing a container or buffer", NULL,
			      "Reserve its final size" },
	[CB_HINT_TEMPORARY] = { "temporary", "keeps allocating ", " and freeing it at once",
				"Reuse one block, or use the stack," },
	[CB_HINT_UNTOUCHED] = { "untouched",
				"leaves most of a large block untouched, so it takes address space "
				"but no RAM",
				NULL, "Ask for less" },
};

const char *cb_hint_kind_name(enum cb_hint_kind kind)
{
	return kinds[kind].name;
}

static void add_place(struct cb_buf *out, struct cb_row_place place)
{
	if (!place.file && !place.via)
		return;
	cb_buf_printf(out, " (%s", place.file ? cb_basename(place.file) : "");
	if (place.file && place.line)
		cb_buf_printf(out, ":%" PRIu32, place.line);
	if (place.via) {
		cb_buf_puts(out, place.file ? ", via " : "via ");
		cb_add_via(out, place.via);
	}
	cb_buf_puts(out, ")");
}

void cb_add_hint(struct cb_buf *out, const struct cb_hint *hint)
{
	const char *link = strstr(hint->name, " <- ");
	cb_buf_add(out, hint->name, link ? (size_t)(link - hint->name) : strlen(hint->name));
	add_place(out, hint->place);
	cb_buf_puts(out, link ? link : "");
	cb_buf_printf(out, " %s", kinds[hint->kind].finding);
	if (kinds[hint->kind].after_size) {
		cb_add_readable(out, CB_UNIT_BYTES, cb_cell_number(hint->size));
		cb_buf_puts(out, kinds[hint->kind].after_size);
	}
	cb_buf_printf(out, ". %s to save up to ", kinds[hint->kind].advice);
	cb_add_readable(out, cb_values[hint->value].unit, cb_cell_number(hint->saving));
	cb_buf_printf(out, " %s%s (%u%%).", hint->value == CB_CALLS ? "" : "of the ",
		      cb_values[hint->value].name, (unsigned)(100 * hint->share));
}

struct cb_error *cb_print_hints(FILE *out, const struct cb_table *table, size_t columns)
{
	CB_EACH (hint, &table->hints) {
		CB_SCOPED(cb_buf, raw);
		CB_SCOPED(cb_buf, text);
		cb_add_hint(&raw, hint);
		cb_escape_text(&text, cb_buf_text(&raw));
		CB_TRY(cb_buf_check(&raw));
		CB_TRY(cb_buf_check(&text));
		fputs(LABEL, out);
		size_t used = strlen(LABEL);
		for (char *rest = text.data, *word; (word = strsep(&rest, " "));) {
			size_t width = 1 + cb_text_width(word);
			if (used + width > columns && word != text.data) {
				used = strlen(LABEL);
				fprintf(out, "\n%*s", (int)used, "");
			}
			fprintf(out, " %s", word);
			used += width;
		}
		fputc('\n', out);
	}
	return NULL;
}
