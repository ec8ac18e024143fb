/* The merged call tree, one row for each node. */
#include "callblame/report.h"

enum { LEVEL, PERCENT, WEIGHT, SELF, LIBRARY, START, OFFSET };

/* A node that waits for its row, or the `cut` children that were too small for one. */
struct pending {
	cb_node node;
	uint32_t level, cut;
	uint64_t weight;
};

struct walk {
	const struct cb_views *views;
	struct cb_outline outline;
	struct cb_tree inverted;
	const struct cb_tree *tree; /* the outline's or the inverted one */
	enum cb_value value;
	uint64_t *totals;
	struct cb_children children;
	CB_ARRAY(struct pending) stack;
	struct cb_table *table;
};

static void walk_deinit(struct walk *walk)
{
	cb_outline_deinit(&walk->outline);
	cb_tree_deinit(&walk->inverted);
	free(walk->totals);
	cb_children_deinit(&walk->children);
	free(walk->stack.items);
}

static struct cb_error *invert(const struct cb_tree *tree, enum cb_value value,
			       struct cb_tree *into)
{
	for (cb_node leaf = 1; leaf < tree->count; leaf++) {
		uint64_t amount = cb_tree_self(tree, leaf, value);
		cb_node end = CB_ROOT;
		for (cb_node node = leaf; amount && node != CB_ROOT;
		     node = tree->links[node].parent)
			CB_TRY(cb_tree_child(into, end, tree->links[node].frame, &end));
		CB_TRY(cb_tree_add(into, end, value, amount));
	}
	return NULL;
}

static const struct cb_label *label_at(const struct walk *walk, cb_node node)
{
	return cb_map_key(&walk->outline.labels, walk->tree->links[node].frame);
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct walk *walk = context;
	cb_node a = *(const cb_node *)left, b = *(const cb_node *)right;
	const struct cb_label *x = label_at(walk, a), *y = label_at(walk, b);
	int order = CB_ORDER(walk->totals[b], walk->totals[a]);
	order = order ? order : strcmp(x->name, y->name);
	order = order ? order : strcmp(x->library ? x->library : "", y->library ? y->library : "");
	order = order ? order : CB_ORDER(x->start, y->start);
	return order ? order : CB_ORDER(x->offset, y->offset);
}

/* Pushes a node's children so that the heaviest comes off first, and the remainder last. */
static struct cb_error *push_children(struct walk *walk, cb_node parent, uint32_t level)
{
	cb_node *first = walk->children.nodes + walk->children.first[parent];
	cb_node *end = walk->children.nodes + walk->children.first[parent + 1];
	qsort_r(first, (size_t)(end - first), sizeof(*first), compare_nodes, walk);

	double least = walk->views->settings->min_percent * (double)walk->totals[CB_ROOT];
	struct pending rest = { .level = level };
	for (; end > first &&
	       (!walk->totals[end[-1]] || 100.0 * (double)walk->totals[end[-1]] < least);
	     end--) {
		rest.weight += walk->totals[end[-1]];
		rest.cut += walk->totals[end[-1]] != 0;
	}
	if (rest.cut)
		CB_TRY(CB_PUSH(&walk->stack, rest));
	for (; end > first; end--)
		CB_TRY(CB_PUSH(&walk->stack,
			       (struct pending){ end[-1], level, 0, walk->totals[end[-1]] }));
	return NULL;
}

static struct cb_error *add_row(struct walk *walk, struct pending item)
{
	const struct cb_label *label = item.cut ? NULL : label_at(walk, item.node);
	struct cb_profile *profile = walk->views->profile;
	const char *name;
	struct cb_row *row;
	CB_TRY(label ? cb_label_name(profile, label, &name)
		     : cb_profile_printf(profile, &name, "... %u more", item.cut));
	CB_TRY(cb_table_row(walk->table, name, &row));
	row->cells[LEVEL] = cb_cell_number(item.level);
	row->cells[PERCENT] = cb_cell_percent(item.weight, walk->totals[CB_ROOT]);
	row->cells[WEIGHT] = cb_cell_number(item.weight);
	if (!label)
		return NULL;
	row->cells[SELF] = cb_cell_number(cb_tree_self(walk->tree, item.node, walk->value));
	row->cells[LIBRARY] = cb_cell_text(label->library);
	if (label->flags & CB_HAS_START)
		row->cells[START] = cb_cell_number(label->start);
	if (label->flags & CB_HAS_OFFSET)
		row->cells[OFFSET] = cb_cell_number(label->offset);
	return push_children(walk, item.node, item.level + 1);
}

static struct cb_error *open_table(struct walk *walk, const struct cb_view *view,
				   struct cb_tables *tables)
{
	const char *name = cb_value_names[walk->value];
	enum cb_unit unit = cb_value_unit(walk->value);
	CB_TRY(cb_view_table(view, tables, "tree", "tree", &walk->table));
	struct cb_table *table = walk->table;
	table->headings = true;
	table->value_key = name;
	table->value_total = walk->totals[CB_ROOT];
	CB_TRY(cb_table_column(table, "level", "", CB_UNIT_LEVEL));
	CB_TRY(cb_table_column(table, "percent", "", CB_UNIT_PERCENT));
	CB_TRY(cb_table_column(table, name, "total", unit));
	CB_TRY(cb_table_column(table, "self", "self", unit));
	CB_TRY(cb_table_column(table, "library", NULL, CB_UNIT_TEXT));
	if (walk->views->settings->granularity != CB_EACH_ADDRESS)
		return NULL;
	CB_TRY(cb_table_column(table, "start", "start", CB_UNIT_ADDRESS));
	return cb_table_column(table, "offset", NULL, CB_UNIT_COUNT);
}

static struct cb_error *add_table(const struct cb_views *views, const struct cb_view *view,
				  struct cb_tables *tables)
{
	const struct cb_settings *settings = views->settings;
	CB_SCOPED(walk, walk);
	walk.views = views;
	CB_TRY(cb_view_value(views, view, CB_REPORT_TREE, &walk.value));
	CB_TRY(cb_outline_init(&walk.outline, views, view,
			       cb_outline_key_for(settings->granularity)));
	walk.tree = settings->invert ? &walk.inverted : &walk.outline.tree;
	if (settings->invert)
		CB_TRY(invert(&walk.outline.tree, walk.value, &walk.inverted));
	CB_TRY(cb_tree_totals(walk.tree, walk.value, &walk.totals));
	CB_TRY(cb_children_init(&walk.children, walk.tree));

	CB_TRY(open_table(&walk, view, tables));
	CB_TRY(push_children(&walk, CB_ROOT, 0));
	while (walk.stack.count)
		CB_TRY(add_row(&walk, walk.stack.items[--walk.stack.count]));
	return NULL;
}

struct cb_error *cb_report_tree(const struct cb_views *views, struct cb_tables *tables)
{
	CB_EACH (view, views)
		CB_TRY(add_table(views, view, tables));
	return NULL;
}
