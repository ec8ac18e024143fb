/* Recognises a text format, feeds it lines, and reports what was wrong with them. */
#include "callblame/read_text.h"

#include <inttypes.h>

#include "sources/text/bcc.h"
#include "sources/text/bpftrace.h"
#include "sources/text/bpftrace_json.h"
#include "sources/text/dtrace.h"
#include "sources/text/folded.h"
#include "sources/text/java.h"
#include "sources/text/java_json.h"
#include "sources/text/perf.h"

#define QUOTED_BYTES 60

/* Where a line would do for two formats, the first has it. */
static const struct {
	enum cb_source source;
	const struct cb_text_format *format;
} formats[] = {
	{ CB_SOURCE_BPFTRACE, &cb_bpftrace_json_text },
	{ CB_SOURCE_JAVA, &cb_java_json_text },
	{ CB_SOURCE_BCC, &cb_bcc_text },
	{ CB_SOURCE_PERF_SCRIPT, &cb_perf_text },
	{ CB_SOURCE_DTRACE, &cb_dtrace_text },
	{ CB_SOURCE_BPFTRACE, &cb_bpftrace_text },
	{ CB_SOURCE_JAVA, &cb_java_text },
	{ CB_SOURCE_FOLDED, &cb_folded_text },
};

/* For "%.*s%s": the start of a line that may be very long. */
#define QUOTE(line)                                                                                \
	(int)(cb_span_length(line) > QUOTED_BYTES ? QUOTED_BYTES : cb_span_length(line)),          \
		(line).start, cb_span_length(line) > QUOTED_BYTES ? "..." : ""

struct cb_span cb_text_preview(const struct cb_text *text)
{
	struct cb_span preview = { text->lines->start, text->lines->end };
	cb_span_take(&preview, "\xef\xbb\xbf");
	return preview;
}

struct handler {
	struct cb_error *(*line)(void *context, struct cb_span line);
	void *context;
};

static struct cb_error *pass_line(void *context, char *line)
{
	const struct handler *handler = context;
	return handler->line(handler->context, cb_span_of(line));
}

struct cb_error *cb_text_each_line(struct cb_text *text, void *context,
				   struct cb_error *(*line)(void *context, struct cb_span line),
				   struct cb_error *(*end)(void *context))
{
	CB_TRY(cb_lines_each(text->lines, pass_line, &(struct handler){ line, context }));
	return end ? cb_lines_blame(text->lines, end(context)) : NULL;
}

struct cb_error *cb_text_refuse(struct cb_text *text, struct cb_span line, const char *expected)
{
	if (text->lines->unended && (text->stacks || text->stack.count)) {
		text->cut = true;
		return NULL;
	}
	line = cb_span_trim(line);
	return cb_error_new("expected %s, not \"%.*s%s\"", expected, QUOTE(line));
}

void cb_text_skip(struct cb_text *text, uint64_t number)
{
	if (!text->skipped++)
		text->first_skipped = number;
}

struct cb_error *cb_text_lost(struct cb_text *text, struct cb_span line)
{
	if (text->loss_reported)
		return NULL;
	text->loss_reported = true;
	line = cb_span_trim(line);
	return cb_profile_note(text->profile, CB_LOSS,
			       "%s:%" PRIu64 ": samples were lost while recording, so counts are "
			       "too low; the first report is \"%.*s%s\"",
			       text->lines->path, text->lines->number, QUOTE(line));
}

struct cb_error *cb_text_parse_count(struct cb_span digits, uint64_t *ret)
{
	if (cb_span_number(digits, 10, ret))
		return NULL;
	return cb_error_new("the count %.*s%s is too large for 64 bits", QUOTE(digits));
}

static bool has_line_of(const struct cb_text_format *format, struct cb_span preview)
{
	for (struct cb_span line; cb_span_line(&preview, &line);)
		if (format->recognise(line, preview))
			return true;
	return false;
}

/* The first format of a source that recognises a line, or else its last. */
static const struct cb_text_format *choose(enum cb_source source, struct cb_span preview)
{
	const struct cb_text_format *format = NULL;
	for (size_t i = 0; i < CB_COUNT(formats); i++)
		if (formats[i].source == source && !(format && has_line_of(format, preview)))
			format = formats[i].format;
	return format;
}

/* Folded stacks of one frame each look like any title, so they are the last resort. */
static const struct cb_text_format *detect(struct cb_span preview)
{
	const struct cb_text_format *otherwise = NULL;
	for (struct cb_span line; cb_span_line(&preview, &line);) {
		for (size_t i = 0; i < CB_COUNT(formats); i++) {
			const struct cb_text_format *format = formats[i].format;
			if (!format->recognise(line, preview))
				continue;
			/* bcc's stacks look like DTrace's until one has a task or ends. */
			bool is_bcc =
				format == &cb_dtrace_text && has_line_of(&cb_bcc_text, preview);
			return is_bcc ? &cb_bcc_text : format;
		}
		if (cb_is_folded_line(line))
			otherwise = &cb_folded_text;
	}
	return otherwise;
}

/* Names the first line with anything in it. Having none is an error of its own. */
static struct cb_error *refuse_unrecognised(void *context, struct cb_span line)
{
	(void)context;
	line = cb_span_trim(line);
	if (cb_span_empty(line) || *line.start == '#')
		return NULL;
	return cb_error_new("unrecognised format: \"%.*s%s\" does not start perf script, DTrace, "
			    "bpftrace, bcc, Java or folded stacks",
			    QUOTE(line));
}

static struct cb_error *conclude(struct cb_text *text, bool blank)
{
	const char *path = text->lines->path;
	if (!text->stacks && text->cut)
		return cb_lines_blame(text->lines,
				      cb_error_new("the input ends inside its first stack"));
	if (!text->stacks && text->skipped)
		return cb_error_new("%s:%" PRIu64
				    ": the input has no stacks: from here on it is only "
				    "a header, or text of another format",
				    path, text->first_skipped);
	if (!text->stacks)
		return cb_error_new(blank ? "%s: the input is empty: it has no stacks"
					  : "%s: the input has only a header, and no stacks",
				    path);
	if (text->skipped)
		CB_TRY(cb_profile_note(text->profile, CB_NOTE,
				       "%s:%" PRIu64 ": skipped text that is not part of a stack "
				       "(%" PRIu64 " line%s in all)",
				       path, text->first_skipped, text->skipped,
				       text->skipped == 1 ? "" : "s"));
	if (text->cut)
		CB_TRY(cb_profile_note(text->profile, CB_LOSS,
				       "%s:%" PRIu64 ": the input is cut short: its last stack is "
				       "incomplete, and any after it are missing",
				       path, text->lines->number));
	return NULL;
}

static bool is_white(char c)
{
	return cb_is_blank(c) || c == '\r' || c == '\n';
}

static void cb_text_deinit(struct cb_text *text)
{
	cb_cache_deinit(&text->cache);
	free(text->stack.items);
	free(text->path.items);
}

struct cb_error *cb_read_text(struct cb_profile *profile, struct cb_lines *lines,
			      enum cb_source source, const struct cb_text_code *code)
{
	CB_SCOPED(cb_text, text);
	text.profile = profile;
	text.lines = lines;
	text.code = code;
	CB_TRY(cb_lines_fill(lines, CB_MAX_LINE + 2));
	struct cb_span preview = cb_text_preview(&text);
	bool blank = cb_span_empty(cb_span_skip(preview, is_white));
	if (cb_span_find(cb_span_skip_back(preview, is_white), "\r") &&
	    !cb_span_find(preview, "\n"))
		return cb_error_new("%s:1: the lines end in CR alone: save them with LF or CRLF",
				    lines->path);
	const struct cb_text_format *format = choose(source, preview);
	if (!format)
		format = detect(preview);
	CB_TRY(format ? format->read(&text)
		      : cb_text_each_line(&text, NULL, refuse_unrecognised, NULL));
	return conclude(&text, blank);
}
