/* Each thread is an object with "tid", "name" and "stack", in an array "threads". */
#include "sources/text/java_json.h"

#include "sources/text/java_frame.h"
#include "sources/text/json.h"
#include "sources/text/stack.h"

/* The document, "threadDump", "threadContainers", a container, "threads", and then: */
enum dump_depth { THREAD = 6, FRAMES };

struct dump_reader {
	struct cb_text *text;
	enum { OTHER, TID, NAME, STACK } field; /* of the thread */
	uint64_t tid, frameless;
};

static bool recognise(struct cb_span line, struct cb_span after)
{
	(void)after;
	line = cb_span_trim(line);
	cb_span_take(&line, "{");
	return cb_span_starts(cb_span_trim(line), "\"threadDump\"");
}

static struct cb_error *end_thread(struct dump_reader *reader)
{
	struct cb_text *text = reader->text;
	if (text->stack.count)
		return cb_text_count(text, "", 1);
	reader->frameless++;
	return NULL;
}

static struct cb_error *read_token(void *context, enum cb_json_token token, struct cb_span value,
				   size_t depth)
{
	struct dump_reader *reader = context;
	struct cb_text *text = reader->text;
	if (depth == FRAMES && reader->field == STACK && token == CB_JSON_STRING) {
		size_t before = text->stack.count;
		CB_TRY(cb_java_push_frame(text, value));
		return text->stack.count > before ? NULL
						  : cb_text_refuse(text, value, "a Java frame");
	}
	if (depth != THREAD)
		return NULL;
	if (token == CB_JSON_CLOSE)
		return end_thread(reader);
	if (token == CB_JSON_KEY)
		reader->field = cb_span_is(value, "tid")     ? TID
				: cb_span_is(value, "name")  ? NAME
				: cb_span_is(value, "stack") ? STACK
							     : OTHER;
	else if (reader->field == TID)
		cb_span_number(value, 10, &reader->tid);
	else if (reader->field == NAME)
		return cb_text_set_task(text, 0, reader->tid, value);
	return NULL;
}

static struct cb_error *read_other(void *context, struct cb_span line)
{
	(void)line;
	struct cb_text *text = ((struct dump_reader *)context)->text;
	return cb_text_skip_line(text);
}

static struct cb_error *read_json(struct cb_text *text)
{
	struct dump_reader reader = { .text = text };
	CB_TRY(cb_json_each(text, &(struct cb_json_handler){ read_token, read_other, &reader }));
	return cb_java_note_frameless(text, reader.frameless);
}

const struct cb_text_format cb_java_json_text = { recognise, read_json };
