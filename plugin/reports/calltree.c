/* There can be millions of rows, so they are made as they are written. */
#include "reports/calltree.h"

#include "callblame/groups.h"
#include "reports/stacks.h"

enum { LEVEL, PERCENT, WEIGHT, SELF, LIBRARY, START, OFFSET, COLUMNS };

/* A row: for a node, or for one of the remainders. */
struct row_entry {
	uint32_t index;
	uint32_t level : 31;
	bool remainder : 1;
};

/* The children of a node that were too small for a row each. */
struct remainder {
	uint32_t count;
	uint64_t weight;
};

struct rows {
	struct cb_row_source source;
	struct cb_groups groups;
	struct cb_tree tree; /* its frames are groups */
	enum cb_value value;
	uint64_t *totals;
	struct row_entry *entries;
	CB_ARRAY(struct remainder) remainders;
	/* The row that was last asked for. */
	struct cb_row row;
	struct cb_cell cells[COLUMNS];
	char name[32];
};

static void destroy_rows(struct cb_row_source *source)
{
	struct rows *rows = (struct rows *)source;
	cb_groups_deinit(&rows->groups);
	cb_tree_deinit(&rows->tree);
	free(rows->totals);
	free(rows->entries);
	free(rows->remainders.items);
	free(rows);
}

static const struct cb_group *group_at(const struct rows *rows, cb_node node)
{
	return cb_group(&rows->groups, rows->tree.links[node].frame);
}

static const struct cb_row *get_row(struct cb_row_source *source, size_t index)
{
	struct rows *rows = (struct rows *)source;
	struct row_entry entry = rows->entries[index];
	struct cb_cell *cells = memset(rows->cells, 0, sizeof(rows->cells));
	const char *name = rows->name;
	uint64_t weight;
	if (entry.remainder) {
		weight = rows->remainders.items[entry.index].weight;
		snprintf(rows->name, sizeof(rows->name), "... %u more",
			 rows->remainders.items[entry.index].count);
	} else {
		const struct cb_group *group = group_at(rows, entry.index);
		name = group->shown;
		weight = rows->totals[entry.index];
		cells[SELF] = cb_cell_number(cb_tree_self(&rows->tree, entry.index, rows->value));
		cells[LIBRARY] = cb_cell_text(group->library);
		cells[START] = (struct cb_cell){ group->has_start, .number = group->start };
		cells[OFFSET] = (struct cb_cell){ group->has_offset, .number = group->offset };
	}
	cells[LEVEL] = cb_cell_number(entry.level);
	cells[PERCENT] = cb_cell_percent(weight, rows->totals[CB_ROOT]);
	cells[WEIGHT] = cb_cell_number(weight);
	rows->row = (struct cb_row){ .key = name, .name = name, .cells = cells };
	return &rows->row;
}

static struct cb_error *invert(struct rows *rows, const struct cb_view *view)
{
	const struct cb_link *links = view->tree.links;
	for (cb_node leaf = 1; leaf < view->tree.count; leaf++) {
		uint64_t amount = cb_view_self(view, leaf, rows->value);
		cb_node end = CB_ROOT;
		for (cb_node node = leaf; amount && node != CB_ROOT; node = links[node].parent) {
			uint32_t group = rows->groups.of[links[node].frame];
			if (group != CB_NO_GROUP)
				CB_TRY(cb_tree_child(&rows->tree, end, group, &end));
		}
		CB_TRY(cb_tree_add(&rows->tree, end, rows->value, amount));
	}
	cb_tree_trim(&rows->tree);
	return NULL;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct rows *rows = context;
	cb_node a = *(const cb_node *)left, b = *(const cb_node *)right;
	const struct cb_group *x = group_at(rows, a), *y = group_at(rows, b);
	int order = CB_ORDER(rows->totals[b], rows->totals[a]);
	order = order ? order : strcmp(x->name, y->name);
	order = order ? order : strcmp(x->library ? x->library : "", y->library ? y->library : "");
	order = order ? order : CB_ORDER(x->start, y->start);
	return order ? order : CB_ORDER(x->offset, y->offset);
}

/* Puts the rows in order. */
struct row_walk {
	struct rows *rows;
	double least; /* a hundred times the least weight that gets a row */
	struct cb_children children;
	CB_ARRAY(struct row_entry) stack;
};

static void row_walk_deinit(struct row_walk *walk)
{
	cb_children_deinit(&walk->children);
	free(walk->stack.items);
}

/* Pushes a node's children so that the heaviest comes off first, and the remainder last. */
static struct cb_error *push_children(struct row_walk *walk, cb_node parent, uint32_t level)
{
	struct rows *rows = walk->rows;
	cb_node *first = walk->children.nodes + walk->children.first[parent];
	cb_node *end = walk->children.nodes + walk->children.first[parent + 1];
	if (end - first > 1)
		qsort_r(first, (size_t)(end - first), sizeof(*first), compare_nodes, rows);

	struct remainder rest = { 0 };
	for (; end > first; end--) {
		uint64_t weight = rows->totals[end[-1]];
		if (weight && 100.0 * (double)weight >= walk->least)
			break;
		rest.weight += weight;
		rest.count += weight != 0;
	}
	if (rest.count) {
		CB_TRY(CB_PUSH(&walk->stack, (struct row_entry){ (uint32_t)rows->remainders.count,
								 level, true }));
		CB_TRY(CB_PUSH(&rows->remainders, rest));
	}
	for (; end > first; end--)
		CB_TRY(CB_PUSH(&walk->stack, (struct row_entry){ end[-1], level, false }));
	return NULL;
}

static struct cb_error *order_rows(struct rows *rows, double min_percent)
{
	CB_SCOPED(row_walk, walk);
	walk = (struct row_walk){ rows, .least = min_percent * (double)rows->totals[CB_ROOT] };
	CB_TRY(cb_children_init(&walk.children, &rows->tree));
	/* A remainder stands for at least one node, so there are no more rows than nodes. */
	CB_TRY(cb_resize(&rows->entries, rows->tree.count + 1, sizeof(*rows->entries)));
	CB_TRY(push_children(&walk, CB_ROOT, 0));
	while (walk.stack.count) {
		struct row_entry entry = walk.stack.items[--walk.stack.count];
		rows->entries[rows->source.count++] = entry;
		if (!entry.remainder)
			CB_TRY(push_children(&walk, entry.index, entry.level + 1));
	}
	return NULL;
}

static struct cb_error *add_columns(struct cb_table *table, enum cb_value value, bool addresses)
{
	CB_TRY(cb_table_column(table, "level", "", CB_UNIT_LEVEL));
	CB_TRY(cb_table_column(table, "percent", "", CB_UNIT_PERCENT));
	CB_TRY(cb_table_column(table, cb_values[value].name, "total", cb_values[value].unit));
	CB_TRY(cb_table_column(table, "self", "self", cb_values[value].unit));
	CB_TRY(cb_table_column(table, "library", NULL, CB_UNIT_TEXT));
	if (!addresses)
		return NULL;
	CB_TRY(cb_table_column(table, "start", "start", CB_UNIT_ADDRESS));
	return cb_table_column(table, "offset", NULL, CB_UNIT_COUNT);
}

static struct cb_error *add_table(const struct cb_views *views, const struct cb_stacks *stacks,
				  struct cb_tables *tables)
{
	const struct cb_settings *settings = views->settings;
	const struct cb_view *view = &stacks->view;
	struct cb_table *table;
	CB_TRY(cb_stacks_table(stacks, tables, CB_REPORT_TREE, &table));
	struct rows *rows = calloc(1, sizeof(*rows));
	if (!rows)
		return &cb_no_memory;
	rows->source = (struct cb_row_source){ .get = get_row, .destroy = destroy_rows };
	table->source = &rows->source;

	rows->value = stacks->value;
	CB_TRY(cb_groups_init(&rows->groups, views, view, cb_group_key_for(settings->granularity)));
	CB_TRY(settings->invert ? invert(rows, view)
				: cb_groups_merge(&rows->groups, view, &rows->tree));
	CB_TRY(cb_tree_totals(&rows->tree, rows->value, &rows->totals));
	table->value_total = rows->totals[CB_ROOT];
	CB_TRY(add_columns(table, rows->value, settings->granularity == CB_EACH_ADDRESS));
	return order_rows(rows, settings->min_percent);
}

struct cb_error *cb_report_tree(const struct cb_views *views, struct cb_tables *tables)
{
	CB_SCOPED(cb_stacks_list, list);
	CB_TRY(cb_stacks_list_init(&list, views, CB_REPORT_TREE));
	CB_EACH (stacks, &list)
		CB_TRY(add_table(views, stacks, tables));
	return NULL;
}
