#include "sources/perf/symbol_list.h"

#include <ctype.h>

#include "callblame/lines.h"

#define PAGE 4096

static struct cb_error *add(struct cb_symbol_list *list, struct cb_listed_symbol symbol,
			    const char *name)
{
	symbol.name = list->names.length;
	cb_buf_add(&list->names, name, strlen(name) + 1);
	CB_TRY(cb_buf_check(&list->names));
	return CB_PUSH(list, symbol);
}

static int compare(const void *left, const void *right)
{
	const struct cb_listed_symbol *a = left, *b = right;
	if (a->start != b->start)
		return CB_ORDER(a->start, b->start);
	return CB_ORDER(a->name, b->name);
}

static struct cb_error *read_list(const char *path, cb_line_handler *handle, void *context)
{
	struct cb_error *err = cb_read_lines(path, handle, context);
	if (err && err->os_code == cb_no_memory.os_code)
		return err;
	cb_error_free(err);
	return NULL;
}

/* "START SIZE name" */
static struct cb_error *read_jit_line(void *list, char *line)
{
	struct cb_listed_symbol symbol = { .start = strtoull(line, &line, 16) };
	symbol.size = strtoull(line, &line, 16);
	return symbol.size && *line == ' ' ? add(list, symbol, cb_trim(line)) : NULL;
}

struct cb_error *cb_symbol_list_read_jit(struct cb_symbol_list *list, const char *path)
{
	CB_TRY(read_list(path, read_jit_line, list));
	CB_SORT(list, compare);
	return NULL;
}

struct kallsyms {
	struct cb_symbol_list *list;
	const char *anchor;
	uint64_t anchor_address;
	bool unsorted;
};

/* strtoull() would take a third of the time for a kernel's 100,000 lines. */
static uint64_t take_address(char **line)
{
	uint64_t address = 0;
	char *at = *line;
	for (; isxdigit((unsigned char)*at); at++)
		address = address << 4 | (unsigned)((*at & 0xf) + 9 * (*at >> 6));
	*line = at;
	return address;
}

/* "ADDRESS T name\t[module]". To a user who may not know them, all addresses are 0. */
static struct cb_error *read_kernel_line(void *context, char *line)
{
	struct kallsyms *kallsyms = context;
	struct cb_symbol_list *list = kallsyms->list;
	struct cb_listed_symbol symbol = { .start = take_address(&line) };
	if (!symbol.start || line[0] != ' ' || !line[1] || line[2] != ' ')
		return NULL;
	char type = line[1], *name = line + 3;
	*strchrnul(name, '\t') = '\0';
	if (!strcmp(name, kallsyms->anchor))
		kallsyms->anchor_address = symbol.start;
	if (tolower(type) != 't' && tolower(type) != 'w')
		return NULL;
	/* The last of several names wins, as in perf. */
	kallsyms->unsorted |= list->count && symbol.start < list->items[list->count - 1].start;
	return add(list, symbol, name);
}

struct cb_error *cb_symbol_list_read_kallsyms(struct cb_symbol_list *list, const char *path,
					      const char *anchor, uint64_t address)
{
	struct kallsyms kallsyms = { list, .anchor = anchor };
	CB_TRY(read_list(path, read_kernel_line, &kallsyms));
	if (kallsyms.unsorted)
		CB_SORT(list, compare);
	uint64_t shift = address && kallsyms.anchor_address ? address - kallsyms.anchor_address : 0;
	for (size_t i = 0; i < list->count; i++) {
		struct cb_listed_symbol *symbol = &list->items[i];
		symbol->size = i + 1 < list->count ? symbol[1].start - symbol->start : PAGE;
		symbol->start += shift;
	}
	return NULL;
}

void cb_symbol_list_name(const struct cb_symbol_list *list, uint64_t address,
			 struct cb_place *place)
{
	size_t low = 0, high = list->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (list->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	const struct cb_listed_symbol *symbol = low ? &list->items[low - 1] : NULL;
	if (!symbol || address - symbol->start >= symbol->size)
		return;
	place->symbol = list->names.data + symbol->name;
	place->symbol_offset = address - symbol->start;
	place->symbol_size = symbol->size;
}

void cb_symbol_list_deinit(struct cb_symbol_list *list)
{
	free(list->items);
	cb_buf_deinit(&list->names);
}
