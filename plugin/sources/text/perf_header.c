/* Parses the line that starts a sample in `perf script` text:
 *
 *	COMMAND PID/TID [CPU] MISC DATE TIME-OF-DAY TIME: PERIOD EVENT: ...
 *
 * A command can hold anything, so each word is tried as the first after it, and the reading that
 * explains the most fields wins. Where bare numbers are alike, perf's padding tells them apart. */
#include "sources/text/perf_header.h"

#include "sources/text/folded.h"

#define KERNEL_COMMAND 15  /* the longest that Linux keeps */
#define LONGEST_COMMAND 64 /* the longest that is tried */
/* Columns, with the space before them. */
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17

/* What each field adds to the score of a reading. */
enum { NUMBER = 1, EVENT = 3, TIME = 6, CERTAIN = NUMBER + EVENT + TIME };

typedef unsigned char bytes __attribute__((vector_size(16)));

/* The word under consideration, and the text from the end of the word before. */
struct word_cursor {
	struct cb_span word, rest;
};

static struct word_cursor cursor_at(struct cb_span rest)
{
	struct cb_span after = rest;
	return (struct word_cursor){ cb_span_word(&after), rest };
}

static struct word_cursor next(struct word_cursor at)
{
	return cursor_at(cb_span(at.word.end, at.rest.end));
}

static size_t width(struct word_cursor at)
{
	return (size_t)(at.word.end - at.rest.start);
}

static bool is_address(struct word_cursor at)
{
	return width(at) >= ADDRESS_WIDTH && cb_span_all(at.word, cb_is_hex);
}

/* perf prints -1 for a thread that it does not know. */
static bool parse_id(struct cb_span word, uint64_t *ret)
{
	*ret = 0;
	return cb_span_is(word, "-1") || cb_span_number(word, 10, ret);
}

static bool parse_task(struct cb_span word, struct cb_perf_header *header)
{
	const char *slash = cb_span_skip(word, cb_is_digit).start;
	if (cb_span_starts(word, "-1"))
		slash += strlen("-1");
	if (slash == word.end)
		return parse_id(word, &header->tid);
	return *slash == '/' && parse_id(cb_span(word.start, slash), &header->pid) &&
	       parse_id(cb_span(slash + 1, word.end), &header->tid);
}

static bool is_cpu(struct cb_span word)
{
	if (!cb_span_take(&word, "[") || !cb_span_take_back(&word, "]"))
		return false;
	cb_span_take(&word, "-");
	return cb_span_all(word, cb_is_digit);
}

static bool is_time(struct cb_span word)
{
	struct cb_span fraction = cb_span_skip(word, cb_is_digit);
	return fraction.start > word.start && cb_span_take(&fraction, ".") &&
	       cb_span_is(cb_span_skip(fraction, cb_is_digit), ":");
}

static bool is_misc_flag(char c)
{
	return cb_is_letter(c) && strchr("KUHGgMESp", c);
}

static bool is_date_character(char c)
{
	return cb_is_digit(c) || c == '-' || c == ':' || c == '.';
}

static bool is_not_letter(char c)
{
	return !cb_is_letter(c);
}

static bool is_event(struct cb_span word)
{
	return cb_span_ends(word, ":") && !cb_span_all(word, is_not_letter);
}

/* Moves past the time, and the fields that only stand before one. */
static bool take_time(struct word_cursor *at, struct cb_span *ret)
{
	struct word_cursor time = *at;
	if (cb_span_all(time.word, is_misc_flag))
		time = next(time);
	if (cb_span_length(time.word) == strlen("2000-01-01") && time.word.start[4] == '-' &&
	    cb_span_all(time.word, is_date_character))
		time = next(next(time));
	if (!is_time(time.word))
		return false;
	*ret = time.word;
	*at = next(time);
	return true;
}

static bool is_padded_period(struct word_cursor at, bool starts_line)
{
	size_t columns = width(at) + starts_line;
	return columns >= PERIOD_WIDTH && columns < ADDRESS_WIDTH;
}

/* Reads the fields from `at` on, and returns their score. */
static int read_fields(struct word_cursor at, bool starts_line, struct cb_perf_header *header)
{
	int score = 0;
	bool past_tid = false; /* whether a number can no longer be the thread's */
	if (parse_task(at.word, header)) {
		struct word_cursor after = next(at), time = after;
		past_tid = is_cpu(after.word) || take_time(&time, &(struct cb_span){ 0 }) ||
			   cb_span_find(at.word, "/");
		header->has_tid = past_tid || width(at) + starts_line < PERIOD_WIDTH;
		if (header->has_tid) {
			header->task = at.word;
			score += NUMBER;
			at = after;
		}
	}
	if (!header->has_tid)
		header->pid = header->tid = 0;
	if (is_cpu(at.word)) {
		score += NUMBER;
		at = next(at);
	}
	header->has_time = take_time(&at, &header->time);
	if (header->has_time)
		score += TIME;
	if (cb_span_all(at.word, cb_is_digit)) {
		struct word_cursor after = next(at);
		if (((past_tid || header->has_time) && is_event(after.word)) ||
		    is_padded_period(at, starts_line && !score)) {
			header->period = at.word;
			score += NUMBER;
			at = after;
		}
	}
	if (is_event(at.word)) {
		header->event = cb_span(at.word.start, at.word.end - 1);
		score += EVENT;
		at.rest.start = at.word.end;
	}
	header->rest = at.rest;
	return score;
}

static bool is_unmistakable(const struct cb_perf_header *header)
{
	return header->has_time || (header->has_tid && !cb_span_empty(header->event));
}

/* Whether what follows a few fields is what perf would print there. */
static bool is_plausible(const struct cb_perf_header *header, int score)
{
	struct word_cursor rest = cursor_at(header->rest);
	size_t command = cb_span_length(header->command);
	if (command > KERNEL_COMMAND)
		return false;
	if (cb_span_empty(rest.word))
		return score || (command && cb_span_is(header->rest, " "));
	if (!score && !command)
		return is_address(rest) && width(rest) == ADDRESS_WIDTH;
	return is_address(rest) || cb_span_find(header->event, ":") ||
	       cb_span_starts(rest.word, "PERF_RECORD_");
}

bool cb_perf_parse_header(struct cb_span line, bool sparse, struct cb_perf_header *ret)
{
	if (cb_span_starts(line, "\t"))
		return false;
	int best = -1;
	struct word_cursor at = cursor_at(line);
	struct cb_span command = { at.word.start, at.word.start };
	while (best < CERTAIN && cb_span_length(command) <= LONGEST_COMMAND) {
		struct cb_perf_header header = { .command = command };
		int score = read_fields(at, cb_span_empty(command), &header);
		if (score > best &&
		    (is_unmistakable(&header) || (sparse && is_plausible(&header, score)))) {
			best = score;
			*ret = header;
		}
		if (cb_span_empty(at.word))
			break;
		command.end = at.word.end;
		at = next(at);
	}
	/* A command can start with '#', as a comment does. */
	struct cb_span first = cb_span_word(&line);
	return best >= 0 && (ret->has_time || !cb_span_is(first, "#"));
}

static struct cb_span moved(struct cb_span span, const char *from, const char *to)
{
	return span.start ? cb_span(to + (span.start - from), to + (span.end - from)) : span;
}

static void move_header(const struct cb_perf_header *header, const char *from, const char *to,
			struct cb_perf_header *ret)
{
	*ret = (struct cb_perf_header){
		.command = moved(header->command, from, to),
		.task = moved(header->task, from, to),
		.time = moved(header->time, from, to),
		.period = moved(header->period, from, to),
		.event = moved(header->event, from, to),
		.has_tid = true,
		.has_time = true,
	};
}

void cb_perf_shapes_add(struct cb_perf_shapes *shapes, struct cb_span line,
			const struct cb_perf_header *header)
{
	struct cb_perf_shape *shape = &shapes->items[shapes->oldest];
	size_t length = (size_t)(header->rest.start - line.start) + strlen(" ");
	/* With these three fields, nothing later in the line has a say in how it is read. */
	if (!header->has_tid || !header->has_time || cb_span_empty(header->event) ||
	    !cb_span_starts(header->rest, " ") || length < sizeof(bytes) ||
	    length > sizeof(shape->text))
		return;
	shape->length = length;
	move_header(header, line.start, memcpy(shape->text, line.start, length), &shape->header);
	shapes->latest = shapes->oldest;
	shapes->oldest = (shapes->oldest + 1) % CB_COUNT(shapes->items);
}

static bool has_shape(struct cb_span text, const struct cb_perf_shape *shape)
{
	if (!shape->length || shape->length > cb_span_length(text))
		return false;
	bytes differ = { 0 }, a, b;
	for (size_t at = 0, last = shape->length - sizeof(a);; at = MIN(at + sizeof(a), last)) {
		memcpy(&a, text.start + at, sizeof(a));
		memcpy(&b, shape->text + at, sizeof(b));
		differ |= (bytes)((a != b) & ((a - '0' > 9) | (b - '0' > 9)));
		if (at == last)
			break;
	}
	uint64_t halves[2];
	memcpy(halves, &differ, sizeof(halves));
	return !(halves[0] | halves[1]);
}

bool cb_perf_shapes_parse(struct cb_perf_shapes *shapes, struct cb_span text,
			  struct cb_perf_header *ret)
{
	for (size_t i = 0; i < CB_COUNT(shapes->items); i++) {
		size_t index = (shapes->latest + i) % CB_COUNT(shapes->items);
		const struct cb_perf_shape *shape = &shapes->items[index];
		if (!has_shape(text, shape))
			continue;
		shapes->latest = index;
		move_header(&shape->header, shape->text, text.start, ret);
		ret->rest = cb_span(text.start + shape->length - strlen(" "), text.end);
		return parse_task(ret->task, ret);
	}
	return false;
}

bool cb_perf_header_nanoseconds(const struct cb_perf_header *header, uint64_t *ret)
{
	const size_t fraction = strlen(".123456789:");
	uint64_t seconds;
	if (!header->has_time || cb_span_length(header->time) <= fraction)
		return false;
	const char *point = header->time.end - fraction;
	if (*point != '.' || !cb_span_number(cb_span(header->time.start, point), 10, &seconds) ||
	    !cb_span_number(cb_span(point + 1, header->time.end - 1), 10, ret))
		return false;
	*ret += seconds * 1000000000;
	return true;
}

/* Registers, a physical address or an instruction's bytes can follow the frame. */
static struct cb_span without_later_fields(struct cb_span rest)
{
	if (cb_span_ends(rest, ")"))
		return rest;
	const char *close = cb_span_find_last(rest, ')');
	if (close) {
		struct cb_span frame = { rest.start, close + 1 };
		if (cb_span_find(frame, " (/") || cb_span_find(frame, " (["))
			return frame;
	}
	const char *registers = cb_span_find(rest, CB_PERF_REGISTERS);
	return registers ? cb_span(rest.start, registers) : rest;
}

/* The frame starts at the last column of addresses that has a name after it: a data address may
 * come before it, and a physical address after. */
struct cb_span cb_perf_header_frame(const struct cb_perf_header *header)
{
	struct cb_span rest = without_later_fields(cb_span_skip_back(header->rest, cb_is_blank));
	/* A branch is "FROM => TO". It counts where it starts, as it does in perf's own reports. */
	const char *arrow = cb_span_find(rest, ") => ");
	rest.end = arrow ? arrow + strlen(")") : rest.end;
	struct cb_span frame = { rest.end, rest.end };
	struct word_cursor first = cursor_at(rest);
	bool has_module = cb_span_ends(rest, ")");
	if (has_module && cb_span_all(first.word, cb_is_hex))
		frame.start = first.word.start;
	for (struct word_cursor at = first; !cb_span_empty(at.word); at = next(at)) {
		if (at.word.end == rest.end && !cb_span_empty(frame) &&
		    width(at) >= ADDRESS_WIDTH - 1 && cb_span_all(at.word, cb_is_hex))
			frame.end = at.rest.start;
		/* A tracepoint's own text may hold an address too, but does not pad it. */
		else if (is_address(at) && (has_module || at.word.start == first.word.start ||
					    cb_span_starts(at.rest, "  ")))
			frame.start = at.word.start;
	}
	return frame;
}

/* Whether a line starts with perf's column of addresses, or is a frame with every part. */
static bool is_surely_frame(struct cb_span line)
{
	struct cb_span rest = line, address = cb_span_word(&rest);
	if (!cb_span_all(address, cb_is_hex))
		return false;
	bool named = !cb_span_empty(cb_span_trim(rest));
	return (address.end - line.start == ADDRESS_WIDTH && (named || *line.start == '\t')) ||
	       (cb_span_ends(rest, ")") &&
		(cb_span_find(rest, " (/") || cb_span_find(rest, " ([")));
}

bool cb_perf_recognise(struct cb_span line, struct cb_span after)
{
	(void)after;
	struct cb_perf_header header;
	if (is_surely_frame(line))
		return true;
	if (!cb_perf_parse_header(line, true, &header))
		return false;
	if (header.has_time)
		return true;
	/* A count can pass for an address. */
	if (cb_is_folded_line(line) || cb_span_all(cb_span_trim(line), cb_is_digit))
		return false;
	/* A title can pass for a command and an event, but does not end as perf's lines do. */
	return !cb_span_empty(cb_perf_header_frame(&header)) || cb_span_find(header.event, ":") ||
	       (!cb_span_empty(header.event) && header.has_tid && cb_span_ends(line, ": "));
}
