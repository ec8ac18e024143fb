/* {"type": "map", "data": {"@name": {"KEY": COUNT, ...}}}, where a key holds the lines of its
 * stacks, and commas part it as in the text. For stats() each value is an object. */
#include "sources/text/bpftrace_json.h"

#include "sources/text/bpftrace_map.h"
#include "sources/text/json.h"

enum depth { DOCUMENT = 1, MAPS, ENTRIES, STATS };

struct document_reader {
	struct cb_bpftrace_map map;
	bool at_type; /* the next string is the document's type */
	bool ignored; /* that type is not one with counts */
	bool open;    /* an entry's key has been read, and it has a stack */
	uint64_t count, total;
	uint64_t *field; /* where the next number of stats() goes, or NULL */
	bool has_count;
};

static void document_reader_deinit(struct document_reader *reader)
{
	cb_bpftrace_map_deinit(&reader->map);
}

static bool recognise(struct cb_span line, struct cb_span after)
{
	line = cb_span_trim(line);
	if (!cb_span_take(&line, "{") || (cb_span_empty(line) && !cb_span_line(&after, &line)))
		return false;
	line = cb_span_trim(line);
	return cb_span_starts(line, "\"type\":") || cb_span_starts(line, "\"data\":");
}

static struct cb_error *read_type(struct document_reader *reader, struct cb_span type)
{
	struct cb_text *text = reader->map.text;
	reader->ignored = !cb_span_is(type, "map") && !cb_span_is(type, "stats");
	if (cb_span_is(type, "lost_events"))
		return cb_text_lost(text, type);
	if (reader->ignored && !cb_span_is(type, "attached_probes"))
		cb_text_skip(text, text->lines->number);
	return NULL;
}

static struct cb_error *open_entry(struct document_reader *reader, struct cb_span key)
{
	reader->open = cb_span_find(key, "\n") || cb_bpftrace_has_empty_stack(key);
	reader->has_count = false;
	reader->total = 0;
	struct cb_span line;
	if (reader->open && cb_span_line(&key, &line))
		cb_bpftrace_add_key(&reader->map, line);
	while (reader->open && cb_span_line(&key, &line)) {
		line = cb_span_trim(line);
		if (cb_span_starts(line, ","))
			cb_bpftrace_add_key(&reader->map, line);
		else if (!cb_span_empty(line))
			CB_TRY(cb_bpftrace_add_frame(&reader->map, line));
	}
	return NULL;
}

static struct cb_error *read_value(struct document_reader *reader, enum cb_json_token token,
				   struct cb_span value, size_t depth)
{
	if (depth == STATS && token == CB_JSON_KEY) {
		reader->field = cb_span_is(value, "count")   ? &reader->count
				: cb_span_is(value, "total") ? &reader->total
							     : NULL;
		return NULL;
	}
	if (depth == STATS && token == CB_JSON_CLOSE && reader->has_count) {
		reader->open = false;
		return cb_bpftrace_close(&reader->map, reader->count, &reader->total);
	}
	if (token != CB_JSON_NUMBER || !cb_span_all(value, cb_is_digit))
		return cb_error_new("a stack's value must be a whole number, or that of stats()");
	reader->has_count |= reader->field == &reader->count;
	if (depth != ENTRIES)
		return reader->field ? cb_text_parse_count(value, reader->field) : NULL;
	reader->open = false;
	CB_TRY(cb_text_parse_count(value, &reader->count));
	return cb_bpftrace_close(&reader->map, reader->count, NULL);
}

static struct cb_error *read_token(void *context, enum cb_json_token token, struct cb_span value,
				   size_t depth)
{
	struct document_reader *reader = context;
	if (reader->open)
		return read_value(reader, token, value, depth);
	bool is_type = reader->at_type;
	reader->at_type = depth == DOCUMENT && token == CB_JSON_KEY && cb_span_is(value, "type");
	if (is_type)
		return read_type(reader, value);
	if (token == CB_JSON_STRING && cb_bpftrace_is_loss(value))
		return cb_text_lost(reader->map.text, value);
	if (depth == DOCUMENT && token == CB_JSON_CLOSE)
		reader->ignored = false;
	if (reader->ignored || token != CB_JSON_KEY)
		return NULL;
	if (depth == MAPS)
		cb_bpftrace_set_name(&reader->map, value);
	return depth == ENTRIES ? open_entry(reader, value) : NULL;
}

static struct cb_error *read_other(void *context, struct cb_span line)
{
	struct cb_text *text = ((struct document_reader *)context)->map.text;
	if (cb_bpftrace_is_loss(line))
		return cb_text_lost(text, line);
	return cb_text_skip_line(text);
}

static struct cb_error *read_json(struct cb_text *text)
{
	CB_SCOPED(document_reader, reader);
	reader.map.text = text;
	CB_TRY(cb_json_each(text, &(struct cb_json_handler){ read_token, read_other, &reader }));
	return cb_bpftrace_finish(&reader.map);
}

const struct cb_text_format cb_bpftrace_json_text = { recognise, read_json };
