#include "callblame/budget_measure.h"

#include "budget/doubts.h"
#include "callblame/callers.h"
#include "callblame/escape.h"
#include "callblame/libc.h"
#include "callblame/unmatched.h"

/* stdio sizes a buffer by what the stream leads to, which differs between a terminal and CI. */
#define STREAM_BUFFER_BYTES 4096

/* Spells a name so that it reads back the same: no outer spaces, and nothing like a comment. */
static struct cb_error *spell(struct cb_buf *out, const char *name)
{
	CB_SCOPED(cb_buf, text);
	cb_escape_text(&text, name);
	CB_TRY(cb_buf_check(&text));
	for (const char *at = text.data; *at; at++) {
		bool first = at == text.data;
		bool special =
			*at == ' ' ? first || !at[1] : *at == '#' && (first || at[-1] == ' ');
		special |= first &&
			   (!strcasecmp(at, CB_BUDGET_TOTAL) || !strcasecmp(at, CB_BUDGET_OTHERS));
		cb_buf_printf(out, special ? "\\x%02x" : "%c", *at);
	}
	return cb_buf_check(out);
}

static void fill_line(struct cb_budget_line *line, const struct cb_table *table,
		      const struct cb_row *row, enum cb_value count)
{
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		line->amounts[value] = cb_table_cell(table, row, cb_values[value].name);
	line->amounts[count] = cb_table_cell(table, row, cb_values[table->value].name);
	line->file = row->file;
	line->line = row->line;
}

struct meter {
	const struct cb_views *views;
	enum cb_measure measure;
	struct cb_tables tables;
	uint64_t *bytes; /* of each node of one view, with those beneath it */
	const struct cb_view *bytes_view;
};

static void meter_deinit(struct meter *meter)
{
	cb_tables_deinit(&meter->tables);
	free(meter->bytes);
}

static struct cb_error *bytes_at(struct meter *meter, const struct cb_view *view, cb_node node,
				 uint64_t *ret)
{
	if (meter->bytes_view != view) {
		CB_TRY(cb_resize(&meter->bytes, view->tree.count, sizeof(*meter->bytes)));
		for (cb_node each = 0; each < view->tree.count; each++)
			meter->bytes[each] = cb_view_self(view, each, CB_BYTES);
		cb_tree_accumulate(&view->tree, meter->bytes);
		meter->bytes_view = view;
	}
	*ret = meter->bytes[node];
	return NULL;
}

/* Whether libc made the call, or the loader was still starting the libraries. */
static bool is_libcs(const struct cb_views *views, const struct cb_view *view, cb_node node)
{
	const struct cb_link *links = view->tree.links;
	if (cb_frame_in_libc(cb_view_info(views, view, node)))
		return true;
	while (links[node].parent != CB_ROOT)
		node = links[node].parent;
	return cb_frame_in_loader(cb_view_info(views, view, node));
}

static void replace(struct cb_cell *amount, uint64_t old, uint64_t new)
{
	if (amount->present)
		amount->number += new - MIN(old, amount->number);
}

/* What a call counts as in bytes where the machine decides its size, or else 0. */
static uint64_t standard_size(const struct cb_frame_info *caller, uint64_t size)
{
	const char *name = caller->function.name->form[CB_FORM_SIMPLE];
	if (!strcmp(name, "_IO_file_doallocate"))
		return STREAM_BUFFER_BYTES;
	return cb_is_exception_pool(name, size) ? CB_EXCEPTION_POOL_BYTES : 0;
}

/* Sets *ret to the line of a site's caller, or to NULL. */
static struct cb_error *line_of(struct cb_budget_table *table, const struct cb_row_site *site,
				struct cb_budget_line **ret)
{
	CB_SCOPED(cb_buf, row);
	CB_TRY(spell(&row, site->row));
	*ret = (struct cb_budget_line *)cb_budget_caller(table, cb_buf_text(&row));
	return NULL;
}

/* Changes what one calling context adds to its caller and to the total, where the rules ask. */
static struct cb_error *adjust(struct meter *meter, const struct cb_row_site *site,
			       struct cb_budget_table *table)
{
	const struct cb_view *view = &meter->views->items[site->view];
	cb_node caller = view->tree.links[site->node].parent;
	if (caller == CB_ROOT || !site->amount ||
	    cb_view_info(meter->views, view, caller)->kind != CB_FRAME_FUNCTION)
		return NULL;
	uint64_t bytes;
	CB_TRY(bytes_at(meter, view, site->node, &bytes));
	uint64_t size =
		standard_size(cb_view_info(meter->views, view, caller), bytes / site->amount);
	bool dropped =
		meter->measure == CB_MEASURE_WITHOUT_LIBC && is_libcs(meter->views, view, caller);
	if (!dropped && !size)
		return NULL;

	struct cb_budget_line *lines[] = { &table->total, NULL };
	CB_TRY(line_of(table, site, &lines[1]));
	for (size_t i = 0; i < CB_COUNT(lines) && lines[i]; i++) {
		replace(&lines[i]->amounts[CB_CALLS], dropped ? site->amount : 0, 0);
		replace(&lines[i]->amounts[CB_BYTES], bytes, dropped ? 0 : site->amount * size);
	}
	return NULL;
}

static struct cb_error *note_hidden_frames(const struct cb_views *views,
					   const struct cb_row_site *site,
					   struct cb_budget_table *table)
{
	const struct cb_view *view = &views->items[site->view];
	bool blamed = false, several = false, excluded = false;
	for (cb_node node = view->tree.links[site->node].parent;
	     node != CB_ROOT && (!blamed || views->settings->exclude.count);
	     node = view->tree.links[node].parent) {
		const struct cb_frame_info *info = cb_view_info(views, view, node);
		several |= !blamed && info->flags & (CB_HAS_TWIN | CB_LACKS_INLINES);
		blamed |= !cb_view_skips(views, view, node);
		excluded |= info->kind == CB_FRAME_GAP && views->settings->exclude.count;
	}
	const struct cb_patterns *filters[] = { &views->settings->focus,
						&views->settings->exclude };
	bool folded = false;
	for (size_t i = 0; i < CB_COUNT(filters); i++) {
		struct cb_error *doubt;
		CB_TRY(cb_doubt_match(views, view, site->node, filters[i], &doubt));
		folded |= doubt != NULL;
		cb_error_free(doubt);
	}
	if (!several && !excluded && !folded)
		return NULL;
	struct cb_budget_line *line;
	CB_TRY(line_of(table, site, &line));
	table->total.may_be_excluded |= excluded;
	table->total.may_be_filtered |= folded;
	if (line) {
		line->may_be_filtered |= folded;
		line->may_be_several |= several;
		line->may_be_excluded |= excluded;
	}
	return NULL;
}

static struct cb_error *spell_title(struct cb_buf *title, const struct cb_budget *budget,
				    const struct cb_tables *tables, const struct cb_table *table)
{
	CB_TRY(spell(title, table->title));
	size_t namesakes = 0;
	CB_EACH (other, tables)
		namesakes += !strcmp((*other)->title, table->title);
	if (namesakes > 1) {
		cb_buf_puts(title, " in ");
		CB_TRY(spell(title, table->event ? table->event : cb_values[table->value].name));
	}
	/* A trace and the probes of `run --perf` both have an event with no name. */
	if (cb_budget_table(budget, cb_buf_text(title)))
		cb_buf_puts(title, " again");
	return cb_buf_check(title);
}

/* `watch` is NULL for the mappings. */
static struct cb_error *add_table(struct meter *meter, struct cb_budget *budget,
				  const struct cb_table *table, const struct cb_watch *watch)
{
	CB_SCOPED(cb_buf, text);
	CB_TRY(spell_title(&text, budget, &meter->tables, table));
	struct cb_budget_table *added;
	CB_TRY(cb_budget_add_table(budget, cb_buf_text(&text), &added));
	const struct cb_name *watched =
		watch && watch->pattern ? cb_pattern_name(watch->pattern) : NULL;
	added->varies = !watch;
	added->optional = watched && watched->allocator &&
			  !cb_settings_given(meter->views->settings, "watch");

	enum cb_value count = table->value == CB_CALLS ? CB_CALLS : CB_SAMPLES;
	added->columns = (struct cb_budget_columns){ { count }, 1 };
	added->total.name = CB_BUDGET_TOTAL;
	fill_line(&added->total, table, &table->total, count);
	CB_EACH (row, &table->rows) {
		struct cb_budget_line *line;
		cb_buf_truncate(&text, 0);
		CB_TRY(spell(&text, row->key));
		CB_TRY(cb_budget_add_caller(added, cb_buf_text(&text), &line));
		fill_line(line, table, row, count);
	}
	CB_EACH (site, &table->sites) {
		if (count == CB_CALLS && watch)
			CB_TRY(adjust(meter, site, added));
		CB_TRY(note_hidden_frames(meter->views, site, added));
	}
	return NULL;
}

static struct cb_error *add_zero_table(struct cb_budget *budget, const char *title, bool varies)
{
	struct cb_budget_table *added;
	if (cb_budget_table(budget, title))
		return NULL;
	CB_TRY(cb_budget_add_table(budget, title, &added));
	added->varies = varies;
	added->columns = (struct cb_budget_columns){ { CB_CALLS }, 1 };
	added->total.name = CB_BUDGET_TOTAL;
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		added->total.amounts[value].present =
			value == CB_CALLS || value == CB_BYTES || cb_value_is_of_blocks(value);
	return NULL;
}

/* No calls are a count like any other if the watch is known to work: it is that of the allocators
 * in an input that says so, or it has calls that a filter dropped. */
static struct cb_error *add_empty_table(const struct cb_views *views, struct cb_budget *budget,
					const struct cb_watch *watch)
{
	bool recorded;
	CB_TRY(cb_title_recorded(views, watch->title, &recorded));
	const struct cb_settings *settings = views->settings;
	bool sampled = false;
	CB_EACH (event, &views->profile->events)
		sampled |= (*event)->kind == CB_EVENT_SAMPLED;
	bool dropped = (settings->focus.count || settings->exclude.count) && !sampled &&
		       (!watch->pattern || cb_settings_name_watches(settings)) &&
		       cb_watch_has_frame(views, watch);
	if (!recorded || !(dropped || (!watch->pattern && views->profile->scopes.count)))
		return NULL;
	CB_SCOPED(cb_buf, title);
	CB_TRY(spell(&title, watch->title));
	return add_zero_table(budget, cb_buf_text(&title), false);
}

struct cb_error *cb_budget_measure(struct cb_budget *budget, const struct cb_views *views,
				   enum cb_measure measure)
{
	const struct cb_settings *settings = views->settings;
	for (const char *const *name = cb_budget_settings; *name; name++)
		if (cb_settings_given(settings, *name))
			CB_TRY(cb_overrides_add(&budget->settings, *name,
						cb_settings_given(settings, *name)));

	CB_SCOPED(meter, meter);
	meter = (struct meter){ views, measure,
				.tables = { .mappings = true, .keep_sites = true } };
	CB_TRY(cb_all_callers(views, &meter.tables));
	/* A default watch with no calls may still have a budget. */
	CB_TRY(cb_note_unrecorded(views, &(struct cb_map){ 0 }));
	/* Not the tables of single template instances, which come and go. */
	CB_EACH (table, &meter.tables) {
		const struct cb_watch *watched = NULL;
		CB_EACH (watch, &settings->watch)
			watched = watch->title == (*table)->title ? watch : watched;
		bool recorded;
		CB_TRY(cb_title_recorded(views, (*table)->title, &recorded));
		if (watched ? recorded : !strcmp((*table)->title, CB_MAPPINGS))
			CB_TRY(add_table(&meter, budget, *table, watched));
	}
	CB_SCOPED(cb_map, matched);
	CB_TRY(cb_matched_titles(views, &meter.tables, &matched));
	CB_EACH (watch, &settings->watch) {
		uint32_t id;
		if (!cb_map_find(&matched, watch->title, strlen(watch->title), &id))
			CB_TRY(add_empty_table(views, budget, watch));
	}
	/* A program that neither allocates nor maps has no view. */
	bool has_mappings = !views->count;
	CB_EACH (view, views)
		has_mappings |= view->tree.values[CB_MAP_CALLS] != NULL;
	if (has_mappings && cb_budget_table(budget, CB_ALLOCATIONS))
		CB_TRY(add_zero_table(budget, CB_MAPPINGS, true));
	return cb_note_inlined(views, &matched);
}
