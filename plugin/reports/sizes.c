#include "reports/sizes.h"

#include <inttypes.h>

#include "callblame/advice.h"
#include "reports/hits.h"

enum { PERCENT, BLOCKS, CALLS, BYTES, LEAST, MOST, BAR };

struct sums {
	uint64_t calls, bytes, blocks;
};

static void add_size(struct sums *sums, const struct cb_size_count *size)
{
	sums->calls += size->calls;
	sums->bytes += size->bytes;
	sums->blocks += size->blocks;
}

/* What percentages and bars show: VALUE if that is a value of heap blocks, else the calls. */
static uint64_t weight(const struct cb_table *table, struct sums sums)
{
	return table->total.cells[BLOCKS].present ? sums.blocks : sums.calls;
}

/* Adds the columns and the total; with no title, the histogram's. *unsized gets what no size
 * accounts for. */
static struct cb_error *open_table(const struct cb_views *views, const struct cb_hit_set *set,
				   struct cb_tables *tables, const char *title,
				   struct cb_table **ret, struct sums *unsized)
{
	struct cb_amounts total = set->total;
	enum cb_value count = cb_event_count(set->view->event), value = count;
	if (cb_value_is_of_blocks(views->settings->value))
		CB_TRY(cb_view_value(views, set->view, CB_REPORT_SIZES, &value));
	const char *blocks = cb_value_is_of_blocks(value) && cb_hit_set_shows(set, &total, value)
				     ? cb_values[value].name
				     : NULL;
	CB_TRY(cb_hit_set_table(set, tables, "sizes", title ? title : set->title, ret));
	struct cb_table *table = *ret;
	table->subject = "size";
	CB_TRY(cb_table_column(table, "percent", "", CB_UNIT_PERCENT));
	CB_TRY(cb_table_column(table, blocks, blocks, cb_values[value].unit));
	CB_TRY(cb_table_column(table, cb_values[count].name, cb_values[count].name, CB_UNIT_COUNT));
	CB_TRY(cb_table_column(table, "bytes", "bytes", CB_UNIT_BYTES));
	CB_TRY(cb_table_column(table, "min", NULL, CB_UNIT_COUNT));
	CB_TRY(cb_table_column(table, "max", NULL, CB_UNIT_COUNT));
	if (!title)
		CB_TRY(cb_table_column(table, NULL, "", CB_UNIT_TEXT));

	struct sums sized = { 0 };
	CB_EACH (size, &set->sizes)
		add_size(&sized, size);
	uint64_t calls = MAX(total.of[count], total.of[CB_SIZED]);
	*unsized =
		(struct sums){ calls - sized.calls, 0,
			       blocks ? total.of[value] - MIN(total.of[value], sized.blocks) : 0 };
	if (total.of[CB_SIZED] > sized.calls)
		CB_TRY(cb_profile_note(views->profile, CB_NOTE, "some sizes are unknown: %s",
				       cb_advice(views->profile, CB_ADVICE_SIZES)));
	CB_TRY(cb_table_total(table));
	table->total.cells[CALLS] = cb_cell_number(calls);
	if (blocks)
		table->total.cells[BLOCKS] = cb_cell_number(total.of[value]);
	if (total.of[CB_SIZED] == calls)
		table->total.cells[BYTES] = cb_cell_number(total.of[CB_BYTES]);
	return NULL;
}

static struct cb_error *add_row(struct cb_table *table, const char *name, struct sums sums,
				struct cb_row **ret)
{
	CB_TRY(cb_table_row(table, name, ret));
	struct cb_cell *cells = (*ret)->cells, *total = table->total.cells;
	struct sums whole = { total[CALLS].number, 0, total[BLOCKS].number };
	cells[PERCENT] = cb_cell_percent(weight(table, sums), weight(table, whole));
	if (total[BLOCKS].present)
		cells[BLOCKS] = cb_cell_number(sums.blocks);
	cells[CALLS] = cb_cell_number(sums.calls);
	cells[BYTES] = cb_cell_number(sums.bytes);
	return NULL;
}

/* Adds the row for the sizes from `least` to `most`. */
static struct cb_error *add_range(struct cb_profile *profile, struct cb_table *table,
				  uint64_t least, uint64_t most, struct sums sums,
				  struct cb_row **ret)
{
	const char *name;
	CB_TRY(cb_profile_printf(
		profile, &name, least == most ? "%" PRIu64 : "%" PRIu64 "..%" PRIu64, least, most));
	CB_TRY(add_row(table, name, sums, ret));
	(*ret)->cells[LEAST] = cb_cell_number(least);
	(*ret)->cells[MOST] = cb_cell_number(most);
	return NULL;
}

static struct cb_error *add_unsized(struct cb_table *table, struct sums sums)
{
	if (!sums.calls && !sums.blocks)
		return NULL;
	struct cb_row *row;
	CB_TRY(add_row(table, CB_UNKNOWN, sums, &row));
	row->rank = weight(table, sums);
	row->cells[BYTES] = (struct cb_cell){ 0 };
	return NULL;
}

static struct cb_error *add_histogram(const struct cb_views *views, const struct cb_hit_set *set,
				      struct cb_tables *tables)
{
	static const char bar[] = "##############################";
	struct sums buckets[65] = { 0 }; /* by the number of bits in a size */
	struct sums unsized;
	struct cb_table *table;
	CB_TRY(open_table(views, set, tables, NULL, &table, &unsized));
	uint64_t tallest = 1;
	CB_EACH (size, &set->sizes) {
		struct sums *bucket =
			&buckets[size->size.least ? 64 - __builtin_clzll(size->size.least) : 0];
		add_size(bucket, size);
		tallest = MAX(tallest, weight(table, *bucket));
	}
	for (unsigned bits = 0; bits < CB_COUNT(buckets); bits++) {
		if (!buckets[bits].calls && !weight(table, buckets[bits]))
			continue;
		uint64_t least = bits ? UINT64_C(1) << (bits - 1) : 0;
		struct cb_row *row;
		CB_TRY(add_range(views->profile, table, least, bits ? least + (least - 1) : 0,
				 buckets[bits], &row));
		double share = (double)weight(table, buckets[bits]) / (double)tallest;
		row->cells[BAR] = cb_cell_text(bar + (size_t)((1 - share) * (double)strlen(bar)));
	}
	return add_unsized(table, unsized);
}

static int compare_sizes(const void *a, const void *b)
{
	const struct cb_size *x = &((const struct cb_size_count *)a)->size,
			     *y = &((const struct cb_size_count *)b)->size;
	return x->most != y->most ? CB_ORDER(x->most, y->most) : CB_ORDER(x->least, y->least);
}

static bool adds_up(const struct cb_column *column)
{
	return column->heading != NULL;
}

static uint64_t rank_of(const struct cb_views *views, const struct cb_table *table,
			struct sums sums)
{
	return views->settings->value == CB_BYTES ? sums.bytes : weight(table, sums);
}

static struct cb_error *add_common(const struct cb_views *views, struct cb_hit_set *set,
				   struct cb_tables *tables)
{
	const char *title;
	struct cb_table *table;
	struct cb_row *row;
	struct sums unsized;
	CB_TRY(cb_profile_printf(views->profile, &title, "%s: most common sizes", set->title));
	CB_TRY(open_table(views, set, tables, title, &table, &unsized));

	CB_SORT(&set->sizes, compare_sizes);
	struct sums exact = { 0 }, in_ranges = { 0 };
	CB_EACH (size, &set->sizes) {
		struct sums *sums = size->size.least == size->size.most ? &exact : &in_ranges;
		add_size(sums, size);
		if (sums != &exact || (size + 1 != size_end && !compare_sizes(size, size + 1)))
			continue;
		CB_TRY(add_range(views->profile, table, size->size.least, size->size.least, exact,
				 &row));
		row->rank = rank_of(views, table, exact);
		exact = (struct sums){ 0 };
	}
	/* The calls for which only a range is known may all be of one size. */
	if (in_ranges.calls || in_ranges.blocks) {
		CB_TRY(add_row(table, "[other sizes]", in_ranges, &row));
		row->rank = rank_of(views, table, in_ranges);
	}
	CB_TRY(add_unsized(table, unsized));
	cb_table_sort(table);
	return cb_table_cut(table, views->settings->top, adds_up);
}

struct cb_error *cb_report_sizes(const struct cb_views *views, struct cb_tables *tables)
{
	CB_SCOPED(cb_hit_sets, sets);
	CB_TRY(cb_hit_sets_init(&sets, views, CB_HITS_AND_SIZES));
	size_t before = tables->count;
	CB_EACH (set, &sets) {
		if (set->sizes.count) {
			CB_TRY(add_histogram(views, set, tables));
			CB_TRY(add_common(views, set, tables));
		}
	}
	if (tables->count > before)
		return NULL;
	return cb_error_new("no watched call has a size: %s",
			    cb_advice(views->profile, CB_ADVICE_SIZES));
}
