/* What sources can state beyond stacks and counts: heaps, bare bytes, ranges and locations. */
#include "tests/unit/test.h"

#include "callblame/callers.h"
#include "callblame/location.h"
#include "callblame/project.h"
#include "output/folded.h"
#include "output/tsv.h"
#include "reports/sizes.h"

struct given {
	struct cb_profile profile;
	struct cb_settings settings;
	struct cb_event *event;
};

static void given_deinit(struct given *given)
{
	cb_profile_deinit(&given->profile);
	cb_settings_deinit(&given->settings);
}

/* `flags` is as "NAME=VALUE NAME=VALUE". */
static void start(struct given *given, const char *flags)
{
	ok(cb_settings_init(&given->settings));
	ok(cb_settings_set(&given->settings, "watch", "allocations"));
	CB_AUTO_FREE char *copy = strdup(flags);
	for (char *rest = copy, *value; (value = strsep(&rest, " ")) && *value;) {
		const char *name = strsep(&value, "=");
		ok(cb_settings_set(&given->settings, name, value));
	}
	cb_profile_prepare(&given->profile, &given->settings);
	ok(cb_profile_event(&given->profile, "", CB_EVENT_PROBE, &given->event));
}

/* Adds calls at the end of a stack such as "f;malloc", with bytes that have no label. */
static cb_node call(struct given *given, uint64_t pid, const char *stack, uint64_t calls,
		    uint64_t bytes)
{
	cb_node node;
	ok(cb_profile_task(&given->profile, given->event, &(struct cb_task){ pid, pid, "prog" },
			   &node));
	CB_AUTO_FREE char *copy = strdup(stack);
	for (char *rest = copy, *name; (name = strsep(&rest, ";"));) {
		cb_frame frame;
		ok(cb_profile_function(&given->profile, name, NULL, NULL, &frame));
		ok(cb_tree_child(&given->event->tree, node, frame, &node));
	}
	ok(cb_tree_add(&given->event->tree, node, CB_CALLS, calls));
	if (bytes)
		ok(cb_profile_bytes(&given->profile, given->event, node, NULL, calls, bytes));
	return node;
}

/* A process in which `parse` calls new and `load` calls malloc. */
static void add_process(struct given *given, uint64_t pid, uint64_t parse, uint64_t load)
{
	CB_SCOPED(cb_heap, heap);
	heap.task = (struct cb_task){ pid, pid, "prog" };
	cb_node new = call(given, pid, "parse;operator new", 2, 100);
	call(given, pid, "parse;operator new;malloc", 2, 100);
	ok(cb_heap_share(&heap, new, parse));
	ok(cb_heap_share(&heap, call(given, pid, "load;malloc", 1, 70), load));
	ok(cb_tree_add(&given->event->tree, new, CB_LEAKED, 5));
	ok(cb_profile_heap(&given->profile, given->event, &heap));
}

/* Compares a report as TSV, with spaces for tabs. NULL is folded stacks. */
static void assert_report(struct given *given,
			  struct cb_error *(*report)(const struct cb_views *, struct cb_tables *),
			  const char *expected)
{
	CB_SCOPED(cb_views, views);
	CB_SCOPED(cb_tables, tables);
	CB_AUTO_FREE char *text = NULL;
	size_t length;
	ok(cb_views_init(&views, &given->profile, &given->settings));
	if (report)
		ok(report(&views, &tables));
	FILE *out = open_memstream(&text, &length);
	ok(report ? cb_write_tsv(out, &tables) : cb_write_folded(out, &views));
	fclose(out);
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	assert_string_equal(text, expected);
}

TEST(the_highest_peak_wins_whole_and_leaks_add_up)
{
	CB_SCOPED(given, given);
	start(&given, "value=peak");
	add_process(&given, 1, 10, 70);
	add_process(&given, 2, 90, 10);
	add_process(&given, 3, 95, 0);
	assert_report(&given, cb_report_callers,
		      "report title name percent peak calls bytes leaked\n"
		      "callers allocations parse 90.00 90 6 300 15\n"
		      "callers allocations load 10.00 10 3 210 0\n");
	assert_string_equal(given.profile.notes.items[0].text,
			    "peak: process 2 (prog), the highest of 3");
}

TEST(each_process_shows_its_own_peak)
{
	CB_SCOPED(given, given);
	start(&given, "value=peak by=process");
	add_process(&given, 1, 10, 70);
	add_process(&given, 2, 90, 10);
	add_process(&given, 1, 20, 70);
	assert_report(&given, NULL,
		      "process 1 (prog);load;malloc 70\n"
		      "process 1 (prog);parse;operator new 20\n"
		      "process 2 (prog);load;malloc 10\n"
		      "process 2 (prog);parse;operator new 90\n");
}

TEST(bytes_without_labels_count_once)
{
	CB_SCOPED(given, given);
	start(&given, "value=bytes");
	add_process(&given, 1, 10, 70);
	assert_report(&given, NULL, "load;malloc 70\nparse;operator new 100\n");
	ok(cb_settings_set(&given.settings, "watch", "malloc"));
	assert_report(&given, NULL, "load;malloc 70\nparse;operator new;malloc 100\n");
	assert_report(&given, cb_report_callers,
		      "report title name percent bytes calls via\n"
		      "callers malloc parse 58.82 100 2 operator new\n"
		      "callers malloc load 41.18 70 1 \n");
}

TEST(a_range_is_in_the_histogram_but_is_no_exact_size)
{
	CB_SCOPED(given, given);
	start(&given, "report=sizes");
	cb_node node = call(&given, 1, "f;malloc", 4, 0);
	ok(cb_profile_size(&given.profile, given.event, node, 64, 1, 1));
	ok(cb_profile_bytes(&given.profile, given.event, node, &(struct cb_size){ 64, 127 }, 3,
			    300));
	assert_report(&given, cb_report_sizes,
		      "report title name percent calls bytes min max\n"
		      "sizes allocations 64..127 100.00 4 364 64 127\n"
		      "sizes allocations: most common sizes [other sizes] 75.00 3 300  \n"
		      "sizes allocations: most common sizes 64 25.00 1 64 64 64\n");
}

TEST(an_address_gets_its_inlined_frames_later)
{
	CB_SCOPED(given, given);
	start(&given, "value=peak");
	struct cb_profile *profile = &given.profile;
	CB_SCOPED(cb_heap, heap);
	ok(cb_heap_share(&heap, call(&given, 1, CB_UNKNOWN ";malloc", 1, 8), 8));
	ok(cb_profile_heap(profile, given.event, &heap));

	const struct cb_frame_info inlined = { .line = 9, .flags = CB_INLINED };
	const struct cb_chain chain_of[2] = { { .count = 2 } };
	ok(CB_RESERVE(&profile->chains, 2));
	ok(cb_profile_function(profile, "main", NULL, NULL, &profile->chains.items[0]));
	ok(cb_profile_function(profile, "push", NULL, &inlined, &profile->chains.items[1]));
	ok(cb_event_relocate(profile, given.event, chain_of));
	assert_report(&given, NULL, "main;push_[i];malloc 8\n");
	assert_int_equal(given.event->heaps.items[0].shares.items[0].node, 3);
}

TEST(a_view_shares_a_tree_that_no_pass_changes)
{
	CB_SCOPED(given, given);
	CB_SCOPED(cb_views, views);
	start(&given, "");
	call(&given, 1, "main;parse;load;malloc", 1, 8);
	ok(cb_views_init(&views, &given.profile, &given.settings));
	assert_ptr_equal(views.items[0].tree.links, given.event->tree.links);
	assert_int_equal(given.event->tree.sample_count, 2);
}

/* The children of the first nodes fill the slots near those, which linear probing never leaves. */
TEST(a_wide_tree_finds_each_of_its_nodes_again)
{
	enum { PARENTS = 100000, EACH = 10 };
	CB_SCOPED(cb_tree, tree);
	for (int pass = 0; pass < 2; pass++) {
		for (cb_node wanted = 1, node; wanted <= PARENTS * (1 + EACH); wanted++) {
			cb_node parent = wanted <= PARENTS ? CB_ROOT : 1 + wanted % PARENTS;
			ok(cb_tree_child(&tree, parent, wanted, &node));
			assert_int_equal(node, wanted);
		}
	}
}
