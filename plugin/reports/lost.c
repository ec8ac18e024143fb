#include "reports/lost.h"

#include <inttypes.h>

#include "reports/look_through.h"
#include "reports/tally.h"

#define LEGEND                                                                                     \
	"No pointer reaches these. To fix them, start with the direct bytes: the others hang "     \
	"from "                                                                                    \
	"those."

/* A library that has no source lines is seldom at fault: its caller did not free what it got. */
static struct cb_error *find_line(struct cb_blame *blame, const struct cb_hit *hit,
				  struct cb_blamed *ret)
{
	const struct cb_view *view = &blame->views->items[hit->view];
	const char *via = NULL;
	CB_TRY(cb_blame_find(blame, hit->view, hit->node, ret));
	for (struct cb_blamed outer = *ret; outer.node != CB_ROOT;) {
		cb_node node = outer.node;
		const struct cb_frame_info *info = cb_view_info(blame->views, view, node);
		if (info->kind != CB_FRAME_FUNCTION || cb_frame_is_runtime(info) ||
		    cb_frame_in_libc(info))
			break;
		if (info->line) {
			*ret = outer;
			ret->via = outer.via ? outer.via : via;
			break;
		}
		via = info->function.name->form[CB_FORM_SIMPLE];
		CB_TRY(cb_blame_find(blame, hit->view, node, &outer));
		if (outer.node >= node)
			break;
	}
	return NULL;
}

static struct cb_error *tally_lost(struct cb_blame *blame, const struct cb_hit_set *set,
				   struct cb_row_tally *tally)
{
	CB_EACH (hit, &set->hits) {
		struct cb_blamed blamed;
		uint64_t lost = cb_hit_amount(set, hit, CB_LOST);
		if (!lost)
			continue;
		CB_TRY(find_line(blame, hit, &blamed));
		CB_TRY(cb_row_tally_add_hit(tally, blamed.row, set, hit));
		if (blamed.node != CB_ROOT)
			CB_TRY(cb_places_add(&tally->places, blamed.row,
					     cb_view_info(blame->views,
							  &blame->views->items[hit->view],
							  blamed.node),
					     blamed.via, lost));
	}
	return NULL;
}

static void fill_row(struct cb_row *row, const struct cb_amounts *amounts)
{
	uint64_t lost = amounts->of[CB_LOST], direct = amounts->of[CB_DIRECT];
	row->cells[0] = cb_cell_number(lost);
	row->cells[1] = cb_cell_number(direct);
	row->rank = lost;
}

/* The key has the line, to keep rows apart. The row's place shows it, so its name need not. */
static struct cb_error *drop_line(struct cb_profile *profile, struct cb_row *row)
{
	char line[sizeof(":4294967295")];
	size_t length = (size_t)snprintf(line, sizeof(line), ":%" PRIu32, row->line);
	const char *at = row->file ? strstr(row->key, line) : NULL;
	if (!at || (at[length] && at[length] != ' '))
		return NULL;
	CB_SCOPED(cb_buf, name);
	cb_buf_add(&name, row->key, (size_t)(at - row->key));
	cb_buf_puts(&name, at + length);
	CB_TRY(cb_buf_check(&name));
	return cb_profile_text(profile, cb_buf_text(&name), name.length, &row->name);
}

static struct cb_error *add_table(const struct cb_views *views, const struct cb_hit_set *set,
				  struct cb_tables *tables)
{
	struct cb_amounts total = set->total;
	if (!total.of[CB_LOST] || !cb_hit_set_shows(set, &total, CB_LOST))
		return NULL;
	CB_SCOPED(cb_blame, blame);
	CB_SCOPED(cb_row_tally, tally);
	blame = (struct cb_blame){ views, views->settings->names, .granularity = CB_EACH_LINE };
	CB_TRY(tally_lost(&blame, set, &tally));

	struct cb_table *table;
	CB_TRY(cb_hit_set_table(set, tables, "lost", "lost blocks", &table));
	table->subject = "caller";
	table->legend = LEGEND;
	table->value = CB_LOST;
	CB_TRY(cb_table_column(table, "lost", "lost", CB_UNIT_BYTES));
	CB_TRY(cb_table_column(table, "direct", "direct", CB_UNIT_BYTES));
	CB_TRY(cb_table_total(table));
	fill_row(&table->total, &total);
	CB_EACH (id, &tally.rows) {
		const char *key;
		struct cb_row *row;
		struct cb_amounts amounts = { 0 };
		CB_TRY(cb_blame_key(&blame, *id, &key));
		CB_TRY(cb_table_row(table, key, &row));
		cb_row_tally_get(&tally, *id, &amounts);
		fill_row(row, &amounts);
		CB_TRY(cb_places_fill(&tally.places, *id, table, row));
		CB_TRY(drop_line(views->profile, row));
		if (amounts.of[CB_DIRECT])
			row->rank = total.of[CB_LOST] + amounts.of[CB_DIRECT];
	}
	cb_table_sort(table);
	return cb_table_cut(table, views->settings->top, cb_column_is_number);
}

static bool is_wanted(const struct cb_views *views)
{
	const struct cb_settings *settings = views->settings;
	bool any = false;
	CB_EACH (view, views)
		any |= view->tree.sums[CB_LOST] > 0;
	return any && (settings->format == CB_FORMAT_TEXT ||
		       (settings->format == CB_FORMAT_JSON && settings->value == CB_LOST));
}

/* A leak is never a wrapper's fault, so blame passes through those where they are known. */
struct cb_error *cb_report_lost(const struct cb_views *views, const struct cb_hit_sets *sets,
				struct cb_tables *tables)
{
	if (!is_wanted(views))
		return NULL;
	struct cb_look_through through = { 0 };
	CB_TRY(cb_look_through_init(&through, views, sets));
	CB_EACH (set, sets)
		if (set->allocations)
			CB_TRY(add_table(through.views.skipped ? &through.views : views, set,
					 tables));
	return NULL;
}
