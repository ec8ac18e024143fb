/* What must hold for any profile, tried on seeded random ones. */
#include "tests/unit/text_input.h"

#include "callblame/callers.h"
#include "callblame/project.h"
#include "output/folded.h"
#include "reports/calltree.h"
#include "reports/top.h"

#define SEEDS 60

static uint64_t random_state;

static unsigned below(unsigned bound)
{
	random_state += UINT64_C(0x632be59bd9b4e019);
	return (unsigned)(cb_mix(cb_mix(random_state)) % bound);
}

/* The sums that a plain loop over the stacks gives. */
struct truth {
	uint64_t all, with_malloc, with_walk;
};

static struct truth random_profile(struct cb_profile *profile, unsigned seed)
{
	static const char *const names[] = {
		"main",
		"walk",
		"walk.cold",
		"malloc",
		"malloc@plt",
		"_ZN4ListIiEC2Ev",
		"a b",
		"a!",
		"List<char>::List()",
		"std::vector<int>::push_back",
		CB_UNKNOWN,
		"x;y",
		"\x1b\xff",
		"a",
	};
	static const char *const modules[] = { NULL, "/bin/app", "/lib/libc.so.6" };
	struct truth truth = { 0 };
	struct cb_event *event;
	random_state = seed;
	profile->keep_tasks = profile->keep_offsets = true;
	assert_null(cb_profile_event(profile, "", CB_EVENT_SAMPLED, &event));
	for (unsigned stacks = 1 + below(40); stacks; stacks--) {
		cb_node node;
		struct cb_task task = { 1 + below(2), 10 + below(4), "app" };
		assert_null(cb_profile_task(profile, event, &task, &node));
		bool has_malloc = false, has_walk = false;
		for (unsigned depth = 1 + below(7); depth; depth--) {
			const char *name = names[below(CB_COUNT(names))];
			struct cb_frame_info place = { .offset = below(3), .flags = CB_HAS_OFFSET };
			cb_frame frame;
			assert_null(cb_profile_function(profile, name, modules[below(3)], &place,
							&frame));
			assert_null(cb_tree_child(&event->tree, node, frame, &node));
			has_malloc |= cb_starts_with(name, "malloc");
			has_walk |= cb_starts_with(name, "walk");
		}
		uint64_t count = 1 + below(1000);
		assert_null(cb_tree_add(&event->tree, node, CB_SAMPLES, count));
		truth.all += count;
		truth.with_malloc += has_malloc ? count : 0;
		truth.with_walk += has_walk ? count : 0;
	}
	return truth;
}

static void load(struct cb_settings *settings, const char *flags)
{
	assert_null(cb_settings_init(settings));
	CB_AUTO_FREE char *copy = strdup(flags);
	for (char *rest = copy, *value; (value = strsep(&rest, " ")) && *value;) {
		const char *name = strsep(&value, "=");
		assert_null(cb_settings_set(settings, name, value));
	}
}

/* A column's sum over a report's rows, with the row that stands for those cut. */
static uint64_t sum(struct cb_profile *profile,
		    struct cb_error *(*report)(const struct cb_views *, struct cb_tables *),
		    const char *flags, const char *key)
{
	CB_SCOPED(cb_settings, settings);
	load(&settings, flags);
	CB_SCOPED(cb_views, views);
	CB_SCOPED(cb_tables, tables);
	assert_null(cb_views_init(&views, profile, &settings));
	assert_null(report(&views, &tables));
	uint64_t total = 0;
	CB_EACH (table, &tables) {
		for (size_t i = 0; i < cb_table_row_count(*table); i++) {
			const struct cb_row *row = cb_table_row_at(*table, i);
			if (report != cb_report_tree || !strcmp(key, "self") ||
			    !cb_table_cell(*table, row, "level").number)
				total += cb_table_cell(*table, row, key).number;
		}
		if ((*table)->cut)
			total += cb_table_cell(*table, &(*table)->rest, key).number;
	}
	return total;
}

TEST(totals_survive_every_projection)
{
	static const char *const projections[] = {
		"",
		"top=2",
		"names=full",
		"by=thread",
		"by=process",
		"granularity=address",
		"granularity=library",
		"invert=yes",
		"skip=none depth=3",
		"own=main sort=total",
	};
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		CB_SCOPED(cb_profile, profile);
		struct truth truth = random_profile(&profile, seed);
		for (size_t i = 0; i < CB_COUNT(projections); i++) {
			char flags[64];
			snprintf(flags, sizeof(flags), "watch=malloc %s", projections[i]);
			assert_int_equal(sum(&profile, cb_report_top, flags, "self"), truth.all);
			assert_int_equal(sum(&profile, cb_report_libs, flags, "self"), truth.all);
			assert_int_equal(sum(&profile, cb_report_tree, flags, "self"), truth.all);
			assert_int_equal(sum(&profile, cb_report_callers, flags, "samples"),
					 truth.with_malloc);
		}
		assert_int_equal(sum(&profile, cb_report_tree, "min-percent=20", "samples"),
				 truth.all);
	}
}

TEST(focus_and_exclude_split_the_whole)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		CB_SCOPED(cb_profile, profile);
		struct truth truth = random_profile(&profile, seed);
		assert_int_equal(sum(&profile, cb_report_top, "focus=walk", "self"),
				 truth.with_walk);
		assert_int_equal(sum(&profile, cb_report_top, "exclude=walk by=thread", "self"),
				 truth.all - truth.with_walk);
	}
}

static char *fold(struct cb_profile *profile, const char *flags)
{
	CB_SCOPED(cb_settings, settings);
	load(&settings, flags);
	CB_SCOPED(cb_views, views);
	assert_null(cb_views_init(&views, profile, &settings));
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	assert_null(cb_write_folded(out, &views));
	fclose(out);
	return text;
}

TEST(folding_and_reading_again_gives_the_same_profile)
{
	static const char *const spellings[] = { "", "names=templates", "granularity=address" };
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		CB_SCOPED(cb_profile, profile);
		struct truth truth = random_profile(&profile, seed);
		const char *flags = spellings[seed % CB_COUNT(spellings)];
		CB_AUTO_FREE char *first = fold(&profile, flags);

		CB_SCOPED(cb_profile, again);
		assert_null(read_string(&again, first, CB_SOURCE_AUTO, PLACES));
		CB_AUTO_FREE char *second = fold(&again, flags);
		assert_string_equal(second, first);
		assert_int_equal(sum(&again, cb_report_top, "", "self"), truth.all);

		const char *previous = "";
		for (char *rest = first, *line; *(line = strsep(&rest, "\n")); previous = line)
			assert_true(strcmp(previous, line) < 0);
	}
}
