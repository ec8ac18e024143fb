/* A heap's series, summed by caller: who only grows, and what the report makes of it. */
#include "tests/unit/test.h"

#include "callblame/project.h"
#include "callblame/timeline.h"
#include "reports/timeline_tables.h"

#define POINTS 200

struct given {
	struct cb_profile profile;
	struct cb_settings settings;
	struct cb_views views;
};

static void given_deinit(struct given *given)
{
	cb_views_deinit(&given->views);
	cb_profile_deinit(&given->profile);
	cb_settings_deinit(&given->settings);
}

enum { TABLE, TABLE_TOO, BATCH, HILL, LEAK, BUSY_LEAK, SLOW_TABLE, DOUBLING, CONTEXTS };

static const char *const stacks[CONTEXTS][2] = {
	{ "table", "malloc" },	    { "table", "calloc" },     { "batch", "malloc" },
	{ "hill", "malloc" },	    { "leak", "malloc" },      { "busy_leak", "malloc" },
	{ "slow_table", "malloc" }, { "doubling", "realloc" },
};

static uint64_t live_at(size_t context, uint64_t point)
{
	const uint64_t live[CONTEXTS] = {
		[TABLE] = MIN(point, 5) * 1000,
		[TABLE_TOO] = 5000,
		[BATCH] = point % 10 * 800,
		[HILL] = MIN(point, POINTS - point) * 30,
		[LEAK] = point,
		[BUSY_LEAK] = point * 2 + point % 2 * 100,
		[SLOW_TABLE] = MIN(point, POINTS * 3 / 4) / 10,
		[DOUBLING] = 1u << ((point >= 24) + (point >= 48) + (point >= 96)),
	};
	return live[context];
}

static void start(struct given *given, const char *format, const char *top)
{
	struct cb_event *event;
	ok(cb_settings_init(&given->settings));
	ok(cb_settings_set(&given->settings, "format", format));
	ok(cb_settings_set(&given->settings, "top", top));
	ok(cb_profile_event(&given->profile, "", CB_EVENT_PROBE, &event));
	CB_SCOPED(cb_heap, heap);
	uint64_t live[CONTEXTS][POINTS];
	for (uint64_t at = 0; at < POINTS; at++) {
		struct cb_point point = { .time = at * 1000, .resident = 50000, .live = 7 };
		for (size_t context = 0; context < CONTEXTS; context++)
			point.live += live[context][at] = live_at(context, at);
		ok(cb_heap_point(&heap, point));
	}
	for (size_t context = 0; context < CONTEXTS; context++) {
		cb_node node = CB_ROOT;
		for (size_t i = 0; i < 2; i++) {
			cb_frame frame;
			ok(cb_profile_function(&given->profile, stacks[context][i], NULL, NULL,
					       &frame));
			ok(cb_tree_child(&event->tree, node, frame, &node));
		}
		ok(cb_tree_add(&event->tree, node, CB_CALLS, 1));
		ok(cb_heap_series(&heap, node, live[context]));
	}
	ok(cb_profile_heap(&given->profile, event, &heap));
	ok(cb_views_init(&given->views, &given->profile, &given->settings));
}

TEST(a_leak_only_grows_and_a_table_a_batch_and_a_hill_do_not)
{
	CB_SCOPED(given, given);
	start(&given, "text", "0");
	CB_SCOPED(cb_timeline, timeline);
	ok(cb_timeline_init(&timeline, &given.views, given.views.items));
	CB_SCOPED(cb_buf, text);
	CB_EACH (caller, &timeline.callers)
		cb_buf_printf(&text, "%s=%d%s ", caller->name, (int)caller->most,
			      caller->grows ? "*" : "");
	assert_string_equal(text.data, "table=10000 batch=7200 hill=3000 busy_leak=498* leak=199* "
				       "slow_table=15 doubling=8* ");
	assert_int_equal(cb_timeline_rest(&timeline, 4, 50), 50 + 5 + 4 + 7);
}

TEST(the_chart_keeps_the_highest_and_last_points_and_every_leak)
{
	CB_SCOPED(given, given);
	start(&given, "text", "2");
	CB_SCOPED(cb_tables, tables);
	ok(cb_report_timeline(&given.views, &tables));
	const struct cb_table *chart = tables.items[0], *callers = tables.items[1];
	assert_int_equal(chart->rows.count, 20);
	assert_int_equal(chart->rows.items[9].cells[0].number, 99000);
	assert_string_equal(chart->rows.items[9].name,
			    "###########################====================.........");
	assert_int_equal(chart->rows.items[19].cells[0].number, 199000);
	assert_int_equal(callers->rows.count, 5);
	assert_string_equal(callers->rows.items[3].name, "leak");
}

TEST(json_has_every_point_of_every_caller)
{
	CB_SCOPED(given, given);
	start(&given, "json", "0");
	CB_SCOPED(cb_tables, tables);
	ok(cb_report_timeline(&given.views, &tables));
	assert_int_equal(tables.items[0]->rows.count, POINTS);
	assert_int_equal(tables.items[2]->rows.count, 7 * POINTS);
	for (size_t at = 0; at < POINTS; at++) {
		assert_int_equal(tables.items[0]->rows.items[at].cells[0].number, at * 1000);
		assert_int_equal(tables.items[2]->rows.items[POINTS + at].cells[1].number,
				 live_at(BATCH, at));
	}
}
