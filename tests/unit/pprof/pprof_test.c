/* Saving a profile and loading it again keeps everything. */

#include "tests/unit/test.h"
#include <inttypes.h>
#include <sys/mman.h>

#include "callblame/advice.h"
#include "callblame/limits.h"
#include "callblame/read_pprof.h"
#include "callblame/write_pprof.h"

static void open_bytes(struct cb_lines *lines, const void *bytes, size_t length)
{
	int fd = memfd_create("profile", 0);
	assert_int_equal(pwrite(fd, bytes, length, 0), length);
	ok(cb_lines_init(lines, fd, "given.pb"));
}

static struct cb_error *load(struct cb_profile *profile, const void *bytes, size_t length)
{
	CB_SCOPED(cb_lines, lines);
	open_bytes(&lines, bytes, length);
	profile->keep_tasks = profile->keep_offsets = true;
	return cb_read_pprof(profile, &lines, true);
}

/* Saves the trees as they are, with no projection between. */
static struct cb_error *save(struct cb_profile *profile, struct cb_buf *saved)
{
	CB_SCOPED(cb_settings, settings);
	ok(cb_settings_init(&settings));
	struct cb_view items[16];
	static uint8_t roles[CB_MAX_DEPTH + 2];
	struct cb_views views = { .profile = profile, .settings = &settings, .items = items };
	CB_EACH (event, &profile->events)
		items[views.count++] = (struct cb_view){ .event = *event,
							 .tree = (*event)->tree,
							 .heaps = (*event)->heaps,
							 .roles = roles };

	FILE *out = open_memstream(&saved->data, &saved->length);
	struct cb_error *err = cb_write_pprof(out, &views);
	fclose(out);
	return err;
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static void describe_node(const struct cb_profile *profile, const struct cb_tree *tree,
			  cb_node node, struct cb_buf *text)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (tree->values[value])
			cb_buf_printf(text, " %d=%" PRIu64, value, cb_tree_self(tree, node, value));
	for (; node != CB_ROOT; node = tree->links[node].parent) {
		const struct cb_frame_info *info =
			cb_profile_info(profile, tree->links[node].frame);
		const struct cb_function *function = &info->function;
		cb_buf_printf(
			text, " (%u %u %s %s %s %s:%u:%u %u", info->kind, info->flags,
			function->name ? function->name->raw : "-", or_dash(cb_frame_path(info)),
			function->module ? or_dash(function->module->build_id) : "-",
			or_dash(function->file), function->line, info->line, function->has_start);
		/* The task's numbers overlay those of the other labels. */
		cb_buf_printf(text,
			      " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 " %s)",
			      function->start, info->address, info->offset, info->task.pid,
			      info->task.tid, or_dash(info->task.command));
	}
}

static void describe_heap(const struct cb_profile *profile, const struct cb_tree *tree,
			  const struct cb_heap *heap, struct cb_buf *text)
{
	cb_buf_printf(text, "heap %" PRIu64 " %" PRIu64 " %s %" PRIu64, heap->task.pid,
		      heap->task.tid, or_dash(heap->task.command), heap->peak);
	CB_EACH (point, &heap->points)
		cb_buf_printf(text, " %" PRIu64 "/%" PRIu64 "/%" PRIu64, point->time,
			      point->resident, point->live);
	CB_EACH (share, &heap->shares)
		describe_node(profile, tree, share->node, text);
	CB_EACH (series, &heap->series) {
		describe_node(profile, tree, series->node, text);
		cb_buf_printf(text, " %" PRIu64 " %" PRIu64, series->live[0], series->live[1]);
	}
}

/* Gives each note, each heap and each node a line that holds all there is to know about it. */
static void describe(const struct cb_profile *profile, struct cb_map *lines)
{
	CB_SCOPED(cb_buf, text);
	uint32_t id;
	CB_EACH (note, &profile->notes) {
		cb_buf_truncate(&text, 0);
		cb_buf_printf(&text, "note %d %s", note->kind, note->text);
		ok(cb_map_add(lines, text.data, text.length, &id));
	}
	CB_EACH (event, &profile->events)
		CB_EACH (heap, &(*event)->heaps) {
			cb_buf_truncate(&text, 0);
			describe_heap(profile, &(*event)->tree, heap, &text);
			ok(cb_map_add(lines, text.data, text.length, &id));
		}
	CB_EACH (event, &profile->events)
		for (cb_node node = 0; node < (*event)->tree.count; node++) {
			cb_buf_truncate(&text, 0);
			cb_buf_printf(&text, "event %d %s", (*event)->kind, (*event)->name);
			describe_node(profile, &(*event)->tree, node, &text);
			ok(cb_map_add(lines, text.data, text.length, &id));
		}
}

static unsigned pick(unsigned *seed, size_t count)
{
	return (unsigned)rand_r(seed) % count;
}

static cb_frame random_frame(struct cb_profile *profile, unsigned *seed)
{
	static const char *const names[] = { "main",	    "malloc@plt",  "_ZN4ListIiE3putEi",
					     "walk.part.0", "\xff\x1b;\n", NULL };
	static const char *const modules[] = { NULL, "/usr/lib/libc.so.6", "prog" };
	struct cb_frame_info place = { .flags = pick(seed, 16) | CB_WHOLE_CALL,
				       .line = pick(seed, 3) };
	if ((place.function.has_start = pick(seed, 2)))
		place.function.start = -(uint64_t)pick(seed, 3);
	if ((place.function.line = pick(seed, 2)))
		ok(cb_profile_text(profile, "a.c", 3, &place.function.file));
	if (place.flags & CB_HAS_ADDRESS)
		place.address = pick(seed, 2);
	ok(cb_profile_module(profile, modules[pick(seed, CB_COUNT(modules))],
			     pick(seed, 2) ? "c0de" : NULL, &place.function.module));
	if (place.flags & CB_HAS_OFFSET)
		place.offset = pick(seed, 3);
	cb_frame frame;
	if (!pick(seed, 8))
		ok(cb_profile_gap(profile, &frame));
	else
		ok(cb_profile_function(profile, names[pick(seed, CB_COUNT(names))], NULL, &place,
				       &frame));
	return frame;
}

static void add_random_heap(struct cb_profile *profile, struct cb_event *event, cb_node node,
			    unsigned *seed)
{
	CB_SCOPED(cb_heap, heap);
	heap.task = (struct cb_task){ pick(seed, 3), 7, pick(seed, 2) ? "prog" : NULL };
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (cb_values[value].merge == CB_MERGE_HIGHEST)
			ok(cb_heap_hold(&heap, node, value, 1 + pick(seed, 4)));
		else if (cb_value_is_of_blocks(value))
			ok(cb_tree_add(&event->tree, node, value, pick(seed, 3)));
	ok(cb_heap_point(&heap, (struct cb_point){ 1, 2, 3 }));
	ok(cb_heap_point(&heap, (struct cb_point){ 4, 5, pick(seed, 9) }));
	ok(cb_heap_series(&heap, node, (uint64_t[]){ 1, pick(seed, 9) }));
	ok(cb_profile_heap(profile, event, &heap));
}

static void add_random_stack(struct cb_profile *profile, struct cb_event *event, unsigned *seed)
{
	struct cb_tree *tree = &event->tree;
	struct cb_task task = { pick(seed, 2), pick(seed, 2), pick(seed, 2) ? "a b" : NULL };
	cb_node node = CB_ROOT;
	if (pick(seed, 2))
		ok(cb_profile_task(profile, event, &task, &node));
	for (unsigned depth = 1 + pick(seed, 5); depth > 0; depth--)
		ok(cb_tree_child(tree, node, random_frame(profile, seed), &node));
	ok(cb_tree_add(tree, node, event->kind == CB_EVENT_SAMPLED ? CB_SAMPLES : CB_CALLS,
		       1 + pick(seed, 3)));

	switch (pick(seed, 9)) {
	case 0:
		ok(cb_tree_add(tree, node, CB_TIME, 0));
		break;
	case 1:
		ok(cb_tree_add(tree, node, CB_PERIOD, (uint64_t)1 << 55));
		break;
	case 2:
		ok(cb_profile_size(profile, event, node, pick(seed, 3), 8, 2));
		break;
	case 3:
		ok(cb_profile_access(profile, event, node, (struct cb_access){ pick(seed, 2), 1 },
				     1));
		break;
	case 4:
		ok(cb_profile_bytes(profile, event, node,
				    pick(seed, 2) ? &(struct cb_size){ 64, 127 } : NULL, 2, 150));
		break;
	case 5:
		add_random_heap(profile, event, node, seed);
		break;
	}
}

static void make_random(struct cb_profile *profile, unsigned seed)
{
	static const char *const events[] = { "", "cycles:u", "two words" };
	profile->keep_tasks = profile->keep_offsets = true;
	for (unsigned stacks = pick(&seed, 30); stacks > 0; stacks--) {
		struct cb_event *event;
		ok(cb_profile_event(profile, events[pick(&seed, 3)],
				    pick(&seed, 2) ? CB_EVENT_SAMPLED
						   : (enum cb_event_kind)(seed % 2),
				    &event));
		add_random_stack(profile, event, &seed);
	}
	ok(cb_profile_note(profile, CB_LOSS, "7 records lost"));
	ok(cb_profile_note(profile, CB_ENDED, "stopped"));
	ok(cb_profile_program(profile, "prog -x"));
	ok(cb_advice_set(profile, "time", "ask nicely"));
	ok(cb_profile_note(profile, CB_NOTE, "100%% sure\n"));
}

TEST(random_profiles_come_back_the_same)
{
	for (unsigned seed = 0; seed < 300; seed++) {
		CB_SCOPED(cb_profile, before);
		CB_SCOPED(cb_profile, after);
		CB_SCOPED(cb_buf, saved);
		CB_SCOPED(cb_map, expected);
		CB_SCOPED(cb_map, actual);
		make_random(&before, seed);
		ok(save(&before, &saved));
		ok(load(&after, saved.data, saved.length));
		describe(&before, &expected);
		describe(&after, &actual);
		for (uint32_t id = 0, found; id < expected.count; id++) {
			const char *line = cb_map_key(&expected, id);
			if (!cb_map_find(&actual, line, strlen(line), &found))
				fail_msg("seed %u lost: %s", seed, line);
		}
		assert_int_equal(actual.count, expected.count);
		assert_string_equal(cb_advice(&after, "time"), "ask nicely");
		assert_string_equal(cb_map_key(&after.programs, 0), "prog -x");
	}
}

static void assert_error(struct cb_error *err, const char *part)
{
	if (!err || !strstr(err->message, part))
		fail_msg("expected \"%s\", got \"%s\"", part, err ? err->message : "no error");
	cb_error_free(err);
}

TEST(a_cut_at_any_byte_is_an_error)
{
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_buf, saved);
	CB_SCOPED(cb_lines, unpacked);
	make_random(&profile, 1);
	ok(save(&profile, &saved));
	open_bytes(&unpacked, saved.data, saved.length);
	ok(cb_lines_fill(&unpacked, CB_MAX_LINE));
	assert_true(cb_is_pprof(&unpacked));

	const char *forms[] = { saved.data, unpacked.start };
	size_t lengths[] = { saved.length, (size_t)(unpacked.end - unpacked.start) };
	for (size_t form = 0; form < CB_COUNT(forms); form++)
		for (size_t length = 0; length < lengths[form]; length++) {
			CB_SCOPED(cb_profile, cut);
			assert_error(load(&cut, forms[form], length), "given.pb");
		}
}

TEST(a_total_past_63_bits_is_not_saved)
{
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_buf, saved);
	struct cb_event *event;
	cb_frame frame;
	cb_node node;
	ok(cb_profile_event(&profile, "", CB_EVENT_SAMPLED, &event));
	ok(cb_profile_function(&profile, "main", NULL, NULL, &frame));
	ok(cb_tree_child(&event->tree, CB_ROOT, frame, &node));
	ok(cb_tree_add(&event->tree, node, CB_SAMPLES, (uint64_t)INT64_MAX + 1));
	assert_error(save(&profile, &saved), "63 bits");
}

TEST(a_recursion_too_deep_to_spell_out_is_refused)
{
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_buf, saved);
	struct cb_event *event;
	cb_frame frame;
	ok(cb_profile_event(&profile, "", CB_EVENT_TRACE, &event));
	ok(cb_profile_function(&profile, "walk", NULL, NULL, &frame));
	for (cb_node node = CB_ROOT; node < 50000;) {
		ok(cb_tree_child(&event->tree, node, frame, &node));
		ok(cb_tree_add(&event->tree, node, CB_CALLS, 1));
	}
	assert_error(save(&profile, &saved), "too large to save");
	assert_int_equal(saved.length, 0);
}

TEST(text_is_not_taken_for_pprof)
{
	static const char *const texts[] = {
		"",
		"\n",
		"\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n",
		"Hello;p 1\n",
		"\nmain;\1 1\n",
		"\n              libc.so.6`malloc+0x10\n              a.out`main\n   3\n",
	};
	for (size_t i = 0; i < CB_COUNT(texts); i++) {
		CB_SCOPED(cb_lines, lines);
		open_bytes(&lines, texts[i], strlen(texts[i]));
		ok(cb_lines_fill(&lines, 4096));
		assert_false(cb_is_pprof(&lines));
	}
}

TEST(time_duration_and_period_are_saved_and_merged)
{
	CB_SCOPED(cb_profile, merged);
	for (uint64_t turn = 0; turn < 2; turn++) {
		CB_SCOPED(cb_profile, profile);
		CB_SCOPED(cb_profile, loaded);
		CB_SCOPED(cb_buf, saved);
		profile.time = 1000 + 500 * turn;
		profile.duration = 100;
		profile.is_window = turn;
		profile.sampling_period = turn ? 0 : 4096;
		ok(save(&profile, &saved));
		ok(load(&loaded, saved.data, saved.length));
		ok(load(&merged, saved.data, saved.length));
		assert_int_equal(loaded.time, profile.time);
		assert_int_equal(loaded.duration, 100);
		assert_int_equal(loaded.is_window, profile.is_window);
		assert_int_equal(loaded.sampling_period, profile.sampling_period);
	}
	assert_int_equal(merged.time, 1500);
	assert_int_equal(merged.duration, 600);
	assert_false(merged.is_window);
	assert_int_equal(merged.sampling_period, 4096);
}
