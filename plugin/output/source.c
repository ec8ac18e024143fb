#include "output/source.h"

#include <errno.h>
#include <inttypes.h>

#include "callblame/escape.h"
#include "callblame/lines.h"

/* A tab becomes this, since the numbers have moved the stops. */
#define TAB "    "

static void add_code(struct cb_buf *out, char *line)
{
	for (char *part; (part = strsep(&line, "\t"));) {
		cb_escape_text(out, part);
		cb_buf_puts(out, line ? TAB : "");
	}
}

static struct cb_error *add_lines(struct cb_buf *out, const struct cb_row *row, uint64_t count,
				  const struct cb_map *edited, int indent)
{
	CB_SCOPED(cb_lines, lines);
	CB_TRY(cb_lines_open(&lines, row->file));
	bool stale = cb_map_find(edited, row->file, strlen(row->file), &(uint32_t){ 0 });
	if (stale)
		cb_buf_printf(
			out, "%*s(this file changed after the build, so the line may have moved)\n",
			indent, "");
	uint64_t before = (count - 1) / 2, last = row->line + count / 2;
	for (char *line; lines.number < last;) {
		CB_TRY(cb_lines_next(&lines, &line, NULL));
		if (!line)
			break;
		if (lines.number + before < row->line)
			continue;
		cb_buf_printf(out, "%*s%c%6" PRIu64 "%s", indent, "",
			      lines.number == row->line && !stale ? '>' : ' ', lines.number,
			      *line ? "  " : "");
		add_code(out, line);
		cb_buf_puts(out, "\n");
	}
	return lines.number < row->line
		       ? cb_error_new("%s has no line %" PRIu32, row->file, row->line)
		       : NULL;
}

struct cb_error *cb_add_source(struct cb_buf *out, const struct cb_row *row, uint64_t count,
			       const struct cb_map *edited, int indent)
{
	size_t start = out->length;
	struct cb_error *err =
		count && row->file && row->line ? add_lines(out, row, count, edited, indent) : NULL;
	if (err && err->os_code == ENOMEM)
		return err;
	if (err) {
		cb_buf_truncate(out, start);
		cb_buf_printf(out, "%*s(", indent, "");
		cb_escape_text(out, err->message);
		cb_buf_puts(out, ")\n");
		cb_error_free(err);
	}
	return cb_buf_check(out);
}
