/* Reads text into a profile and spells the result out, for the tests of the text formats. */
#ifndef CALLBLAME_TESTS_TEXT_INPUT_H
#define CALLBLAME_TESTS_TEXT_INPUT_H

#include <inttypes.h>
#include <sys/mman.h>

#include "callblame/read_text.h"

#include "tests/unit/test.h"

#define LACKS_CALLER "loss: in: a frame-pointer stack taken at a function's entry lacks*\n"

/* How to read, and what to spell out beside names and counts. */
enum {
	PLAIN = 0,
	EVENTS = 1,
	MODULES = 2,
	PLACES = 4,
	TASKS = 8,
	PERIODS = 16,
	SOURCES = 32,
	BYTES = 64
};

static inline void spell_frame(struct cb_buf *out, const struct cb_frame_info *info, int detail)
{
	if (info->kind == CB_FRAME_TASK) {
		cb_buf_printf(out, "<%s %" PRIu64 "/%" PRIu64 ">",
			      info->task.command ? info->task.command : "", info->task.pid,
			      info->task.tid);
	} else if (info->kind == CB_FRAME_SIZE) {
		cb_buf_printf(out, "<%" PRIu64 " bytes>", info->size.least);
	} else if (info->kind == CB_FRAME_BLOCKS) {
		cb_buf_puts(out, "<blocks>");
	} else if (info->kind == CB_FRAME_GAP) {
		cb_buf_puts(out, "<gap>");
	} else {
		if (info->flags & CB_QUALIFIED)
			cb_buf_printf(out, "%s`", cb_frame_path(info));
		cb_buf_printf(out, "%s%s", info->function.name->raw,
			      info->flags & CB_INLINED ? "_[i]" : "");
		if (detail & PLACES && info->function.has_start)
			cb_buf_printf(out, "@%" PRIx64, info->function.start);
		if (detail & PLACES && info->flags & CB_HAS_OFFSET)
			cb_buf_printf(out, "+%" PRIx64, info->offset);
		if (detail & SOURCES && (info->function.file || info->line))
			cb_buf_printf(out, "<%s:%u>",
				      info->function.file ? info->function.file : "", info->line);
		if (detail & MODULES && cb_frame_path(info))
			cb_buf_printf(out, "{%s}", cb_frame_path(info));
	}
}

static inline void spell_stack(struct cb_buf *out, const struct cb_profile *profile,
			       const struct cb_tree *tree, cb_node node, int detail)
{
	struct cb_link link = tree->links[node];
	if (link.parent != CB_ROOT) {
		spell_stack(out, profile, tree, link.parent, detail);
		cb_buf_puts(out, " > ");
	}
	spell_frame(out, cb_profile_info(profile, link.frame), detail);
}

/* "a > b = 2" for each stack in order of arrival, and then the notes. */
static inline void spell_profile(struct cb_buf *out, struct cb_profile *profile, int detail)
{
	CB_EACH (event, &profile->events) {
		const struct cb_tree *tree = &(*event)->tree;
		if (detail & EVENTS)
			cb_buf_printf(out, "[%s: %s]\n", (*event)->name,
				      cb_values[cb_event_count(*event)].name);
		for (cb_node node = 1; node < tree->count; node++) {
			uint64_t count = cb_tree_self(tree, node, cb_event_count(*event)) +
					 cb_tree_self(tree, node, CB_SIZED);
			if (!count)
				continue;
			spell_stack(out, profile, tree, node, detail);
			cb_buf_printf(out, " = %" PRIu64, count);
			if (detail & PERIODS && tree->values[CB_PERIOD])
				cb_buf_printf(out, ", %" PRIu64,
					      cb_tree_self(tree, node, CB_PERIOD));
			if (detail & BYTES && tree->values[CB_BYTES])
				cb_buf_printf(out, ", %" PRIu64 " B",
					      cb_tree_self(tree, node, CB_BYTES));
			cb_buf_puts(out, "\n");
		}
	}
	CB_EACH (note, &profile->notes)
		cb_buf_printf(out, "%s: %s\n", note->kind == CB_LOSS ? "loss" : "note", note->text);
}

static inline struct cb_error *read_string(struct cb_profile *profile, const char *input,
					   enum cb_source format, int detail)
{
	int fd = memfd_create("input", 0);
	assert_int_equal(pwrite(fd, input, strlen(input), 0), strlen(input));
	profile->keep_tasks = detail & TASKS;
	profile->keep_offsets = detail & PLACES;
	CB_SCOPED(cb_lines, lines);
	CB_TRY(cb_lines_init(&lines, fd, "in"));
	return cb_read_text(profile, &lines, format, NULL);
}

/* A `*` that ends a line of `expected` stands for the rest of that line. */
static inline bool resembles(const char *actual, const char *expected)
{
	for (; *expected; expected++) {
		if (cb_starts_with(expected, "*\n"))
			actual = strchrnul(actual, '\n');
		else if (*actual++ != *expected)
			return false;
	}
	return !*actual;
}

static inline void expect_as(enum cb_source format, int detail, const char *input,
			     const char *expected)
{
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_buf, out);
	struct cb_error *err = read_string(&profile, input, format, detail);
	if (err)
		cb_buf_printf(&out, "error: %s\n", err->message);
	else
		spell_profile(&out, &profile, detail);
	cb_error_free(err);
	if (!resembles(cb_buf_text(&out), expected))
		fail_msg("input:\n%.2000s\nexpected:\n%s\ngot:\n%s", input, expected,
			 cb_buf_text(&out));
}

/* The input must read the same when saved on Windows. */
static inline void expect(int detail, const char *input, const char *expected)
{
	expect_as(CB_SOURCE_AUTO, detail, input, expected);
	CB_SCOPED(cb_buf, windows);
	cb_buf_puts(&windows, "\xef\xbb\xbf");
	for (; *input; input++)
		cb_buf_add(&windows, *input == '\n' ? "\r\n" : input, *input == '\n' ? 2 : 1);
	expect_as(CB_SOURCE_AUTO, detail, cb_buf_text(&windows), expected);
}

#endif
