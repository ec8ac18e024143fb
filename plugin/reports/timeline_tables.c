#include "reports/timeline_tables.h"

#include "callblame/advice.h"
#include "callblame/timeline.h"
#include "reports/look_through.h"
#include "reports/memory.h"

#define REPORT "timeline"
#define CHART_ROWS 20
#define CHART_WIDTH 56

/* What the bars draw the largest callers with, and all the others. */
static const char *const marks[] = { "#", "=", "+", "o", "x", "%" };
#define REST_MARK "."

struct chart {
	const struct cb_views *views;
	const struct cb_view *view;
	struct cb_tables *tables;
	struct cb_timeline timeline;
	size_t marked; /* the callers that have a mark */
	bool drawn, through_wrappers;
};

static void chart_deinit(struct chart *chart)
{
	cb_timeline_deinit(&chart->timeline);
}

/* The bands end where their running sum does, so rounding never changes a bar's length. */
static struct cb_error *draw_bar(const struct chart *chart, size_t point, uint64_t widest,
				 const char **ret)
{
	char bar[CHART_WIDTH];
	size_t length = 0;
	double sum = 0;
	for (size_t band = 0; band <= chart->marked; band++) {
		bool rest = band == chart->marked;
		sum += (double)(rest ? cb_timeline_rest(&chart->timeline, band, point)
				     : chart->timeline.callers.items[band].live[point]);
		while (length < CHART_WIDTH &&
		       (double)length + 0.5 <= sum * CHART_WIDTH / (double)widest)
			bar[length++] = *(rest ? REST_MARK : marks[band]);
	}
	return cb_profile_text(chart->views->profile, bar, length, ret);
}

/* Returns the highest point of the stretch that starts at *next, and moves that past the stretch.
 * The last point is one of its own, so the chart shows how the run ended. */
static size_t take_stretch(const struct cb_heap *heap, size_t *next)
{
	size_t best = (*next)++, part = cb_timeline_part(heap, best, CHART_ROWS - 1);
	for (; *next + 1 < heap->points.count &&
	       cb_timeline_part(heap, *next, CHART_ROWS - 1) == part;
	     ++*next)
		best = heap->points.items[*next].live >= heap->points.items[best].live ? *next
										       : best;
	return best;
}

static struct cb_error *open_points(const struct chart *chart, const char *title,
				    struct cb_table **ret)
{
	CB_TRY(cb_view_table(chart->view, chart->tables, REPORT, title, ret));
	CB_TRY(cb_table_column(*ret, "time", "time", CB_UNIT_TIME));
	return cb_table_column(*ret, "live", "live", CB_UNIT_BYTES);
}

static struct cb_error *add_heap(const struct chart *chart)
{
	const struct cb_heap *heap = chart->timeline.heap;
	struct cb_table *table;
	CB_TRY(open_points(chart, "heap", &table));
	CB_TRY(cb_table_column(table, "resident", "resident", CB_UNIT_BYTES));
	uint64_t widest = 1;
	CB_EACH (point, &heap->points)
		widest = MAX(widest, point->live);

	table->subject = "by caller";
	for (size_t next = 0; next < heap->points.count;) {
		size_t at = chart->drawn ? take_stretch(heap, &next) : next++;
		const struct cb_point *point = &heap->points.items[at];
		const char *bar = "";
		struct cb_row *row;
		if (chart->drawn)
			CB_TRY(draw_bar(chart, at, widest, &bar));
		CB_TRY(cb_table_row(table, bar, &row));
		row->cells[0] = cb_cell_number(point->time);
		row->cells[1] = cb_cell_number(point->live);
		row->cells[2] = (struct cb_cell){ point->resident != 0, .number = point->resident };
	}
	return NULL;
}

/* TOP never cuts a caller that only grows: a slow leak is small. */
static bool is_shown(const struct chart *chart, const struct cb_timeline_caller *caller)
{
	size_t index = (size_t)(caller - chart->timeline.callers.items);
	uint64_t top = chart->views->settings->top;
	return caller->grows || !top || index < top;
}

static struct cb_error *add_callers(const struct chart *chart)
{
	const struct cb_timeline *timeline = &chart->timeline;
	struct cb_table *table;
	CB_TRY(cb_view_table(chart->view, chart->tables, REPORT, "callers", &table));
	if (chart->through_wrappers)
		CB_TRY(cb_title_through_wrappers(chart->views, table->title, &table->title));
	table->subject = "caller";
	CB_TRY(cb_table_column(table, NULL, "", CB_UNIT_TEXT));
	CB_TRY(cb_table_column(table, "most", "most", CB_UNIT_BYTES));
	CB_TRY(cb_table_column(table, "last", "last", CB_UNIT_BYTES));
	bool any_grows = false;
	CB_EACH (caller, &timeline->callers) {
		if (!is_shown(chart, caller))
			continue;
		size_t index = table->rows.count;
		struct cb_row *row;
		CB_TRY(cb_table_row(table, caller->name, &row));
		row->cells[0] = cb_cell_text(index < chart->marked ? marks[index] : REST_MARK);
		row->cells[1] = cb_cell_number(caller->most);
		row->cells[2] = cb_cell_number(caller->live[timeline->heap->points.count - 1]);
		any_grows |= row->marked = caller->grows;
	}
	table->legend = any_grows ? "* only grows" : "no caller only grows";
	return NULL;
}

static struct cb_error *add_series(const struct chart *chart)
{
	const struct cb_heap *heap = chart->timeline.heap;
	struct cb_table *table;
	CB_TRY(open_points(chart, "heap by caller", &table));
	CB_EACH (caller, &chart->timeline.callers) {
		for (size_t at = 0; at < heap->points.count && is_shown(chart, caller); at++) {
			struct cb_row *row;
			CB_TRY(cb_table_row(table, caller->name, &row));
			row->cells[0] = cb_cell_number(heap->points.items[at].time);
			row->cells[1] = cb_cell_number(caller->live[at]);
		}
	}
	return NULL;
}

static struct cb_error *add_view(const struct cb_views *views, const struct cb_view *view,
				 bool through_wrappers, struct cb_tables *tables)
{
	CB_SCOPED(chart, chart);
	chart = (struct chart){ views, view, tables,
				.drawn = views->settings->format == CB_FORMAT_TEXT,
				.through_wrappers = through_wrappers };
	struct cb_views blamed = *views;
	blamed.skipped = through_wrappers ? views->through_wrappers : views->skipped;
	CB_TRY(cb_timeline_init(&chart.timeline, &blamed, view));
	if (!chart.timeline.heap)
		return NULL;
	chart.marked = MIN(chart.timeline.callers.count, CB_COUNT(marks));
	if (views->settings->top)
		chart.marked = MIN(chart.marked, views->settings->top);
	CB_TRY(cb_view_note_peak(views, view));
	CB_TRY(add_heap(&chart));
	CB_TRY(add_callers(&chart));
	return chart.drawn ? NULL : add_series(&chart);
}

struct cb_error *cb_report_timeline(const struct cb_views *views, struct cb_tables *tables)
{
	size_t before = tables->count;
	CB_AUTO_FREE bool *hidden = NULL;
	CB_TRY(cb_find_hidden_heaps(views, &hidden));
	CB_EACH (view, views) {
		CB_TRY(add_view(views, view, hidden[view - views->items], tables));
		CB_TRY(cb_add_memory_timeline(views, view, tables));
	}
	if (tables->count > before)
		return cb_profile_note(views->profile, CB_NOTE,
				       "the timeline is sampled, so it leaves out a burst between "
				       "two samples, unless that was the peak");
	return cb_error_new("the input has no timeline: %s",
			    cb_advice(views->profile, cb_values[CB_PEAK].name));
}
