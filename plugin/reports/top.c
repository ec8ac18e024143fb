#include "reports/top.h"

#include "callblame/groups.h"
#include "reports/places.h"
#include "reports/stacks.h"

enum { SELF_PERCENT, SELF, TOTAL_PERCENT, TOTAL, MORE };

struct cost {
	uint64_t self, total, calls;
};

/* Fills the costs by group. That of CB_NO_GROUP gets the total of the whole view. */
static struct cb_error *add_costs(const struct cb_views *views, const struct cb_groups *groups,
				  const struct cb_view *view, enum cb_value value,
				  struct cost *costs, struct cb_places *places)
{
	const struct cb_tree *tree = &view->tree;
	CB_AUTO_FREE bool *outermost = NULL;
	CB_TRY(cb_tree_outermost(tree, groups->of, groups->keys.count, &outermost));
	CB_AUTO_FREE uint64_t *totals = calloc(tree->count + 1, sizeof(*totals));
	if (!totals)
		return &cb_no_memory;
	for (cb_node node = 0; node < tree->count; node++) {
		struct cost *cost = &costs[cb_group_at(groups, view, node)];
		totals[node] = cb_view_self(view, node, value);
		cost->self += totals[node];
		cost->calls += cb_tree_self(tree, node, CB_CALLS);
	}
	cb_tree_accumulate(tree, totals);
	for (cb_node node = 1; node < tree->count; node++) {
		uint32_t id = groups->of[tree->links[node].frame];
		if (!outermost[node])
			continue;
		costs[id].total += totals[node];
		CB_TRY(cb_places_add(places, id, cb_view_info(views, view, node), NULL,
				     totals[node]));
	}
	costs[CB_NO_GROUP].total = totals[CB_ROOT];
	return NULL;
}

static bool adds_up(const struct cb_column *column)
{
	return cb_starts_with(column->key, "self") || !strcmp(column->key, "calls");
}

static struct cb_error *add_table(const struct cb_views *views, const struct cb_stacks *stacks,
				  enum cb_report report, enum cb_group_key key,
				  struct cb_tables *tables)
{
	const struct cb_settings *settings = views->settings;
	const struct cb_view *view = &stacks->view;
	enum cb_value value = stacks->value;
	CB_SCOPED(cb_groups, groups);
	CB_TRY(cb_groups_init(&groups, views, view, key));
	CB_AUTO_FREE struct cost *costs = calloc(groups.keys.count, sizeof(*costs));
	if (!costs)
		return &cb_no_memory;
	CB_SCOPED(cb_places, places);
	CB_TRY(add_costs(views, &groups, view, value, costs, &places));

	struct cb_table *table;
	bool with_calls = value == CB_TIME && view->event->kind == CB_EVENT_TRACE;
	uint64_t whole = costs[CB_NO_GROUP].total;
	CB_TRY(cb_stacks_table(stacks, tables, report, &table));
	table->value_total = whole;
	CB_TRY(cb_table_column(table, "self_percent", "", CB_UNIT_PERCENT));
	CB_TRY(cb_table_column(table, "self", "self", cb_values[value].unit));
	CB_TRY(cb_table_column(table, "total_percent", "", CB_UNIT_PERCENT));
	CB_TRY(cb_table_column(table, "total", "total", cb_values[value].unit));
	if (with_calls)
		CB_TRY(cb_table_column(table, "calls", "calls", CB_UNIT_COUNT));
	if (key != CB_KEY_LIBRARY)
		CB_TRY(cb_table_column(table, "library", "library", CB_UNIT_TEXT));
	CB_TRY(cb_table_total(table));
	table->total.cells[SELF] = cb_cell_number(whole);

	for (uint32_t id = 1; id < groups.keys.count; id++) {
		const struct cb_group *group = cb_group(&groups, id);
		struct cost cost = costs[id];
		if (!cost.total && !(with_calls && cost.calls))
			continue;
		struct cb_row *row;
		CB_TRY(cb_table_row(table, group->shown, &row));
		if (key != CB_KEY_LIBRARY)
			CB_TRY(cb_places_fill(&places, id, table, row));
		row->rank = settings->sort == CB_SORT_SELF ? cost.self : cost.total;
		row->cells[SELF_PERCENT] = cb_cell_percent(cost.self, whole);
		row->cells[SELF] = cb_cell_number(cost.self);
		row->cells[TOTAL_PERCENT] = cb_cell_percent(cost.total, whole);
		row->cells[TOTAL] = cb_cell_number(cost.total);
		if (with_calls)
			row->cells[MORE] = cb_cell_number(cost.calls);
		if (key != CB_KEY_LIBRARY)
			row->cells[MORE + with_calls] = cb_cell_text(group->library);
	}
	cb_table_sort(table);
	return cb_table_cut(table, settings->top, adds_up);
}

static struct cb_error *add_tables(const struct cb_views *views, enum cb_report report,
				   enum cb_group_key key, struct cb_tables *tables)
{
	CB_SCOPED(cb_stacks_list, list);
	CB_TRY(cb_stacks_list_init(&list, views, report));
	CB_EACH (stacks, &list)
		CB_TRY(add_table(views, stacks, report, key, tables));
	return NULL;
}

struct cb_error *cb_report_top(const struct cb_views *views, struct cb_tables *tables)
{
	return add_tables(views, CB_REPORT_TOP, cb_group_key_for(views->settings->granularity),
			  tables);
}

struct cb_error *cb_report_libs(const struct cb_views *views, struct cb_tables *tables)
{
	return add_tables(views, CB_REPORT_LIBS, CB_KEY_LIBRARY, tables);
}

struct cb_error *cb_all_costs(const struct cb_views *views, enum cb_report report,
			      struct cb_tables *tables)
{
	struct cb_settings settings = cb_settings_for_comparing(views->settings);
	struct cb_views whole = *views;
	whole.settings = &settings;
	bool libraries = report == CB_REPORT_LIBS || settings.granularity == CB_EACH_LIBRARY;
	return add_tables(&whole, report, libraries ? CB_KEY_LIBRARY : CB_KEY_NAME, tables);
}
