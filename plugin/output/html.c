/* The page: the files in page/, around the profile as JSON.
 *
 *   { origin: { programs, inputs }, oldOrigin, compare, top, invert, aboutWatches,
 *     notes: [{ loss, text }], sources: [[line of text]], trees: [see page_trees.h],
 *     values: { VALUE: { inBytes, sites: [{ row, tree, node, amount }],
 *                        tables: [{ title, legend, event, task, value, sites, oldSites,
 *                                   columns: [{ heading, unit }], total: cells, hints: [text],
 *                                   rows: [{ id, name, file, line, via, source, indirect,
 *                                            lines, places: [{ file, line, via, amount }],
 *                                            rank, cells }] }] } } }
 *
 * A cell is null or a string, since a double cannot hold every count. A table's sites are an index
 * into its value's, of which the first are empty. A value that cannot be shown has no tables.
 *
 * Sites are four columns (page_data.h), in the order of their nodes. `node` is the step from the
 * site before, modulo 2^32. An amount of 0 stands for the node's own, which its tree has already.
 * Tables and values share many columns, so a repeat is only a number: its index among the distinct
 * ones, in order. */
#include "callblame/html.h"

#include <errno.h>
#include <xxhash.h>

#include "callblame/callers.h"
#include "callblame/diff.h"
#include "callblame/sort.h"
#include "callblame/unmatched.h"
#include "output/hints.h"
#include "output/number.h"
#include "output/page_trees.h"
#include "output/source.h"
#include "reports/hits.h"

/* Has no padding: its bytes are its key. */
struct source_line {
	const char *file;
	uint64_t line;
};

struct site {
	uint64_t place; /* the tree, above the node's 32 bits */
	uint64_t amount;
	uint32_t row;
};

enum site_column { ROW, TREE, NODE, AMOUNT, SITE_COLUMNS };

struct page {
	struct cb_site_sink sink;
	const struct cb_views *views, *old;
	struct cb_page_data data;
	struct cb_map rows;    /* their keys */
	struct cb_map places;  /* whose source text is wanted */
	struct cb_map columns; /* the hashes of those that are written */
	enum cb_value value;   /* whose tables are being made */
	uint32_t site_lists;   /* of that value */
	CB_ARRAY(struct cb_page_nodes) trees;
	CB_ARRAY(struct site) sites; /* of the last list */
};

static void page_deinit(struct page *page)
{
	cb_page_data_deinit(&page->data);
	CB_EACH (tree, &page->trees)
		cb_page_nodes_deinit(tree);
	free(page->trees.items);
	free(page->sites.items);
	cb_map_deinit(&page->columns);
	cb_map_deinit(&page->rows);
	cb_map_deinit(&page->places);
}

static struct cb_error *row_id(struct page *page, const char *key, uint32_t *ret)
{
	return cb_map_add(&page->rows, key, strlen(key), ret);
}

static struct cb_error *add_column(struct page *page, const char *key, const uint64_t *items,
				   size_t count)
{
	XXH128_hash_t hash = XXH3_128bits(items, count * sizeof(*items));
	uint32_t id, known = page->columns.count;
	CB_TRY(cb_map_add(&page->columns, &hash, sizeof(hash), &id));
	if (id < known) {
		cb_page_number(&page->data, key, id);
		return NULL;
	}
	cb_page_raw(&page->data, key, "[");
	for (size_t i = 0; i < count; i++)
		cb_page_column_add(&page->data, items[i]);
	cb_page_column_close(&page->data);
	return NULL;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;
	return a->place != b->place ? CB_ORDER(a->place, b->place) : CB_ORDER(a->row, b->row);
}

static struct cb_error *merge_sites(struct page *page)
{
	CB_TRY(CB_SORT_BY(&page->sites, place, compare_sites));
	size_t kept = 0;
	CB_EACH (site, &page->sites) {
		if (kept && !compare_sites(site, &page->sites.items[kept - 1]))
			page->sites.items[kept - 1].amount += site->amount;
		else
			page->sites.items[kept++] = *site;
	}
	page->sites.count = kept;
	return NULL;
}

static uint64_t site_cell(const struct page *page, const struct site *site, enum site_column column)
{
	const uint64_t tree = site->place >> 32;
	const cb_node node = (cb_node)site->place;
	switch (column) {
	case ROW:
		return site->row;
	case TREE:
		return tree;
	case NODE:
		return node - (site == page->sites.items ? 0 : (cb_node)site[-1].place);
	default:
		return site->amount == cb_tree_self(&page->trees.items[tree].tree, node,
						    page->value)
			       ? 0
			       : site->amount;
	}
}

static struct cb_error *end_site_list(struct page *page)
{
	static const char *const keys[SITE_COLUMNS] = { "row", "tree", "node", "amount" };
	CB_TRY(merge_sites(page));
	CB_AUTO_FREE uint64_t *cells = calloc(page->sites.count + 1, sizeof(*cells));
	if (!cells)
		return &cb_no_memory;
	cb_page_raw(&page->data, NULL, "{");
	for (enum site_column column = 0; column < SITE_COLUMNS; column++) {
		for (size_t i = 0; i < page->sites.count; i++)
			cells[i] = site_cell(page, &page->sites.items[i], column);
		CB_TRY(add_column(page, keys[column], cells, page->sites.count));
	}
	cb_page_close(&page->data, "}");
	page->sites.count = 0;
	return NULL;
}

/* A table's sites arrive together, so its first one ends the list before. */
static struct cb_error *add_site(struct cb_site_sink *sink, const struct cb_view *view,
				 struct cb_table *table, const struct cb_row_site *found)
{
	struct page *page = (struct page *)sink;
	if (!table->site_list) {
		table->site_list = ++page->site_lists;
		CB_TRY(end_site_list(page));
	}
	if (!found->amount)
		return NULL;
	bool old = page->old && view - found->view == page->old->items;
	uint64_t tree = found->view + (old ? page->views->count : 0);
	struct site site = { tree << 32 | page->trees.items[tree].node_of[found->node],
			     .amount = found->amount };
	CB_TRY(row_id(page, found->row, &site.row));
	return CB_PUSH(&page->sites, site);
}

/* A comparison shows old, new and change for one value at a time. */
static const char *const compared[] = { "old", "new", "change" };

static size_t column_count(const struct page *page, const struct cb_table *table)
{
	return page->old ? CB_COUNT(compared) : table->columns.count;
}

static void add_cells(struct page *page, const char *key, const struct cb_table *table,
		      const struct cb_row *row)
{
	struct cb_page_data *data = &page->data;
	cb_page_raw(data, key, "[");
	for (size_t i = 0; i < column_count(page, table); i++) {
		struct cb_cell cell = row->cells[i];
		cb_page_raw(data, NULL, !cell.present ? "null" : cell.sign > 0 ? "\"+" : "\"");
		if (cell.present) {
			cb_add_number(&data->json, table->columns.items[i].unit, cell);
			cb_page_close(data, "\"");
		}
	}
	cb_page_close(data, "]");
}

static void add_place(struct cb_page_data *data, struct cb_row_place place)
{
	if (place.file) {
		cb_page_text(data, "file", place.file);
		cb_page_number(data, "line", place.line);
	}
	if (place.via)
		cb_page_text(data, "via", place.via);
}

static void add_places(struct cb_page_data *data, const struct cb_row *row)
{
	add_place(data, cb_heaviest_place(row));
	if (row->lines > 1)
		cb_page_number(data, "lines", row->lines);
	if (!row->places)
		return;
	cb_page_raw(data, "places", "[");
	for (uint32_t i = 0; i < row->lines; i++) {
		cb_page_raw(data, NULL, "{");
		add_place(data, row->places[i]);
		cb_page_raw(data, "amount", "\"");
		cb_buf_number(&data->json, row->places[i].weight);
		cb_page_close(data, "\"}");
	}
	cb_page_close(data, "]");
}

static struct cb_error *add_row(struct page *page, const struct cb_table *table,
				const struct cb_row *row)
{
	struct cb_page_data *data = &page->data;
	cb_page_raw(data, NULL, "{");
	uint32_t id;
	CB_TRY(row_id(page, row->key, &id));
	cb_page_number(data, "id", id);
	cb_page_text(data, "name", row->name);
	add_places(data, row);
	if (row->file && row->line && page->views->settings->source) {
		struct source_line place = { row->file, row->line };
		CB_TRY(cb_map_add(&page->places, &place, sizeof(place), &id));
		cb_page_number(data, "source", id);
	}
	if (row->indirect)
		cb_page_flag(data, "indirect", true);
	cb_page_number(data, "rank", row->rank);
	add_cells(page, "cells", table, row);
	cb_page_close(data, "}");
	return NULL;
}

static struct cb_error *add_table(struct page *page, const struct cb_table *table)
{
	struct cb_page_data *data = &page->data;
	cb_page_raw(data, NULL, "{");
	cb_page_text(data, "title", table->title);
	cb_page_text(data, "legend", table->legend);
	cb_page_text(data, "event", table->event);
	cb_page_text(data, "task", table->task);
	cb_page_text(data, "value", cb_values[table->value].name);
	cb_page_number(data, "sites", table->site_list);
	cb_page_number(data, "oldSites", table->old_site_list);
	cb_page_raw(data, "columns", "[");
	for (size_t i = 0; i < column_count(page, table); i++) {
		const struct cb_column *column = &table->columns.items[i];
		const char *heading = page->old ? compared[i] : column->heading;
		cb_page_raw(data, NULL, "{");
		cb_page_text(data, "heading", heading);
		cb_page_text(data, "unit",
			     column->unit == CB_UNIT_PERCENT ? "percent"
			     : column->unit == CB_UNIT_BYTES ? "bytes"
			     : column->unit == CB_UNIT_TIME  ? "time"
							     : "count");
		cb_page_close(data, "}");
	}
	cb_page_close(data, "]");
	add_cells(page, "total", table, &table->total);
	cb_page_raw(data, "hints", "[");
	CB_EACH (hint, &table->hints) {
		CB_SCOPED(cb_buf, text);
		cb_add_hint(&text, hint);
		CB_TRY(cb_buf_check(&text));
		cb_page_text(data, NULL, text.data);
	}
	cb_page_close(data, "]");
	cb_page_raw(data, "rows", "[");
	CB_EACH (row, &table->rows)
		CB_TRY(add_row(page, table, row));
	cb_page_close(data, "]}");
	return NULL;
}

/* The tables that VALUE would give, with every row. */
static struct cb_error *make_tables(const struct page *page, enum cb_value value,
				    struct cb_tables *tables)
{
	struct cb_settings settings = *page->views->settings;
	settings.value = value;
	settings.top = 0;
	struct cb_views views = *page->views;
	views.settings = &settings;
	if (!page->old) {
		tables->look_through = tables->hints = tables->mappings = true;
		CB_TRY(cb_all_callers(&views, tables));
		return cb_note_unmatched(&views, tables);
	}
	struct cb_views old = *page->old;
	old.settings = &settings;
	return cb_diff_tables(CB_REPORT_CALLERS, &old, &views, tables);
}

static bool has_value(const struct cb_views *views, enum cb_value value)
{
	CB_EACH (view, views)
		if (view->tree.values[value])
			return true;
	return false;
}

static struct cb_error *add_value(struct page *page, enum cb_value value)
{
	struct cb_page_data *data = &page->data;
	/* Each side has its own count, so calls can be compared with samples. */
	bool count = value == CB_CALLS || value == CB_SAMPLES;
	if (!has_value(page->views, value) && !(page->old && has_value(page->old, value)))
		return NULL;

	CB_SCOPED(cb_tables, tables);
	tables.sink = &page->sink;
	page->value = value;
	page->site_lists = 0;
	cb_page_raw(data, cb_values[value].name, "{");
	cb_page_flag(data, "inBytes", cb_values[value].unit == CB_UNIT_BYTES);
	cb_page_raw(data, "sites", "[");
	struct cb_error *err = make_tables(page, count ? CB_VALUE_AUTO : value, &tables);
	struct cb_error *unwritten = end_site_list(page);
	if (unwritten) {
		cb_error_free(err);
		return unwritten;
	}
	cb_page_close(data, "]");
	bool asked_for = count || value == page->views->settings->value;
	if (err && page->old && !asked_for && err->os_code != ENOMEM) {
		cb_error_free(err);
		cb_page_close(data, "}");
		return cb_profile_note(page->views->profile, CB_NOTE,
				       "the page leaves out %s, which only one side has in full",
				       cb_values[value].name);
	}
	CB_TRY(err);
	cb_page_raw(data, "tables", "[");
	CB_EACH (table, &tables)
		CB_TRY(add_table(page, *table));
	cb_page_close(data, "]}");
	return NULL;
}

static struct cb_error *add_sources(struct page *page)
{
	cb_page_raw(&page->data, "sources", "[");
	for (uint32_t id = 0; id < page->places.count; id++) {
		const struct source_line *place = cb_map_key(&page->places, id);
		struct cb_row row = { .file = place->file, .line = (uint32_t)place->line };
		CB_SCOPED(cb_buf, text);
		CB_TRY(cb_add_source(&text, &row, page->views->settings->source,
				     &page->views->profile->edited, 0));
		CB_TRY(cb_buf_check(&text));
		cb_page_raw(&page->data, NULL, "[");
		for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
			if (*line)
				cb_page_text(&page->data, NULL, line);
		cb_page_close(&page->data, "]");
	}
	cb_page_close(&page->data, "]");
	return NULL;
}

static void add_texts(struct cb_page_data *data, const char *key, const struct cb_map *texts)
{
	cb_page_raw(data, key, "[");
	for (uint32_t id = 0; id < texts->count; id++)
		cb_page_text(data, NULL, cb_map_key(texts, id));
	cb_page_close(data, "]");
}

static void add_origin(struct cb_page_data *data, const char *key, const struct cb_profile *profile)
{
	cb_page_raw(data, key, "{");
	add_texts(data, "programs", &profile->programs);
	add_texts(data, "inputs", &profile->inputs);
	cb_page_close(data, "}");
}

static struct cb_error *add_data(struct page *page)
{
	struct cb_page_data *data = &page->data;
	const struct cb_views *views = page->views, *old = page->old;
	bool about_watches;
	CB_TRY(cb_is_about_watches(views, &about_watches));
	if (old && !about_watches)
		CB_TRY(cb_is_about_watches(old, &about_watches));
	cb_page_raw(data, NULL, "{");
	add_origin(data, "origin", views->profile);
	if (old)
		add_origin(data, "oldOrigin", old->profile);
	cb_page_flag(data, "compare", old);
	cb_page_number(data, "top", views->settings->top);
	cb_page_flag(data, "invert", views->settings->invert);
	cb_page_flag(data, "aboutWatches", about_watches);

	size_t trees = views->count + (old ? old->count : 0);
	CB_TRY(CB_RESERVE(&page->trees, trees + 1));
	page->trees.count = trees;
	cb_page_raw(data, "trees", "[");
	CB_TRY(cb_page_trees(data, views, old ? CB_PAGE_NEW : CB_PAGE_ALONE, page->trees.items));
	if (old)
		CB_TRY(cb_page_trees(data, old, CB_PAGE_OLD, page->trees.items + views->count));
	cb_page_close(data, "]");
	cb_page_raw(data, "values", "{");
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		CB_TRY(add_value(page, value));
	cb_page_close(data, "}");
	CB_TRY(add_sources(page));

	/* Last, since making the tables adds notes. */
	cb_page_raw(data, "notes", "[");
	CB_EACH (note, &views->profile->notes) {
		cb_page_raw(data, NULL, "{");
		cb_page_flag(data, "loss", note->kind != CB_NOTE);
		cb_page_text(data, "text", note->text);
		cb_page_close(data, "}");
	}
	cb_page_close(data, "]}");
	return NULL;
}

struct cb_error *cb_write_html(FILE *out, const struct cb_views *views, const struct cb_views *old)
{
	CB_SCOPED(page, page);
	page = (struct page){ .sink = { add_site }, .views = views, .old = old };
	CB_TRY(cb_page_data_init(&page.data));
	CB_TRY(add_data(&page));
	return cb_page_finish(&page.data, out);
}
