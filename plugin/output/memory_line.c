#include "output/memory_line.h"

#include "output/number.h"
#include "output/text.h"

/* By the part that holds the most, where that is not the blocks. */
static const char *const explanations[CB_MEMORY_PARTS] = {
	[CB_IN_ALLOCATOR] = "free space and headers that the allocator holds",
	[CB_IN_MAPPINGS] = "in the program's own mappings",
	[CB_IN_STACKS] = "in the threads' stacks",
	[CB_IN_FILES] = "code, static data and mapped files",
	[CB_IN_OTHER] = "unexplained: it was mapped without libc, or before a fork",
};

static void add_bytes(struct cb_buf *line, const char *before, uint64_t bytes)
{
	cb_buf_puts(line, before);
	cb_add_readable(line, CB_UNIT_BYTES, cb_cell_number(bytes));
}

static struct cb_error *flush(FILE *out, struct cb_buf *line)
{
	CB_TRY(cb_buf_check(line));
	if (line->length)
		CB_TRY(cb_write_line(out, line->data));
	cb_buf_truncate(line, 0);
	return NULL;
}

/* Moves a part of the account to the line, and starts another line if it would not fit. */
static struct cb_error *add_part(FILE *out, struct cb_buf *line, struct cb_buf *part,
				 size_t columns)
{
	CB_TRY(cb_buf_check(part));
	if (line->length + part->length > columns) {
		CB_TRY(flush(out, line));
		cb_buf_printf(line, "%*s", (int)strlen("resident:"), "");
	}
	cb_buf_puts(line, part->data);
	cb_buf_truncate(part, 0);
	return NULL;
}

static struct cb_error *add_account(FILE *out, struct cb_buf *line, const struct cb_heap *heap,
				    bool named, size_t columns)
{
	const struct cb_account *account = &heap->account;
	cb_buf_puts(line, "resident");
	if (named && heap->task.command)
		cb_buf_printf(line, " in %s", heap->task.command);
	add_bytes(line, ": ", cb_account_total(account));
	CB_SCOPED(cb_buf, text);
	const char *joint = " = ";
	for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++) {
		if (!account->parts[part])
			continue;
		add_bytes(&text, joint, account->parts[part]);
		cb_buf_printf(&text, " %s", cb_memory_part_names[part]);
		CB_TRY(add_part(out, line, &text, columns));
		joint = " + ";
	}
	add_bytes(&text, " (without the recorder's ", account->recorder);
	cb_buf_puts(&text, ")");
	return add_part(out, line, &text, columns);
}

static void add_explanation(struct cb_buf *line, const struct cb_heap *heap)
{
	const struct cb_account *account = &heap->account, *last = cb_heap_last_account(heap);
	enum cb_memory_part most = cb_account_most(account);
	uint64_t total = cb_account_total(account);
	if (cb_account_is_elsewhere(account)) {
		cb_buf_puts(line, "resident: most is outside allocations");
		if (most != CB_IN_ALLOCATIONS)
			cb_buf_printf(line, "; %.0f%% is %s",
				      100 * (double)account->parts[most] / (double)total,
				      explanations[most]);
	} else if (total >= CB_NOTABLE_MEMORY && last->parts[CB_IN_ALLOCATOR] > total / 2) {
		add_bytes(line, "resident: at the end the allocator still holds ",
			  last->parts[CB_IN_ALLOCATOR]);
		add_bytes(line, " beyond ", last->parts[CB_IN_ALLOCATIONS]);
		cb_buf_puts(line, " of live blocks");
	}
}

static void add_high_water(struct cb_buf *line, const struct cb_heap *heap)
{
	uint64_t total = cb_account_total(&heap->account);
	if (heap->high_water < CB_NOTABLE_MEMORY || heap->high_water < total + total / 10)
		return;
	add_bytes(line, "resident: the kernel saw about ", heap->high_water);
	cb_buf_puts(line, " at another moment, of which this is not the account");
}

struct cb_error *cb_write_memory_lines(FILE *out, const struct cb_views *views, size_t columns)
{
	CB_SCOPED(cb_buf, line);
	const char *gap = "\n";
	CB_EACH (view, views) {
		const struct cb_heap *heap = cb_view_accounted(views, view);
		if (!heap)
			continue;
		fputs(gap, out);
		gap = "";
		CB_TRY(add_account(out, &line, heap, view->event->heaps_seen > 1, columns));
		CB_TRY(flush(out, &line));
		add_explanation(&line, heap);
		CB_TRY(flush(out, &line));
		add_high_water(&line, heap);
		CB_TRY(flush(out, &line));
	}
	return NULL;
}
