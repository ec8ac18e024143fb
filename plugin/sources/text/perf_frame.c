#include "sources/text/perf_frame.h"

#include "sources/text/stack.h"
#include "sources/text/symbol.h"

struct cb_error *cb_perf_parse_frame(struct cb_text *text, struct cb_perf_frames *frames,
				     struct cb_span line, struct cb_cached **ret)
{
	struct cb_text_symbol symbol;
	uint64_t address;
	*ret = cb_cache_find(&text->cache, line);
	if (*ret || !cb_symbol_parse_perf(line, false, &symbol, &address))
		return NULL;
	/* Half of a name would be a wrong name. */
	if (text->lines->unended && frames->has_modules && !symbol.module.start)
		return NULL;
	frames->has_modules = symbol.module.start;

	size_t depth = text->stack.count;
	CB_TRY(cb_text_push_chain(text, &symbol));
	CB_TRY(cb_cache_add(&text->cache, line, text->stack.items + depth,
			    text->stack.count - depth, ret));
	text->stack.count = depth;
	(*ret)->address = address;
	(*ret)->offset = symbol.offset;
	(*ret)->has_offset = symbol.flags & CB_HAS_OFFSET;
	(*ret)->inlined = symbol.flags & CB_INLINED;
	(*ret)->unwound_root = cb_perf_is_unwound_root(&symbol);
	return NULL;
}

struct cb_error *cb_perf_end_inlining(struct cb_text *text, struct cb_perf_frames *frames,
				      size_t depth)
{
	if (!frames->inlined || !depth)
		return NULL;
	frames->inlined = 0;
	cb_frame *last = &text->stack.items[depth - 1];
	struct cb_frame_info info = *cb_profile_info(text->profile, *last);
	info.flags &= ~CB_INLINED;
	return cb_profile_frame(text->profile, &info, last);
}

/* "(inlined)" stands in place of the module, which is that of the next frame at that address. */
static struct cb_error *follow_inlining(struct cb_text *text, struct cb_perf_frames *frames,
					const struct cb_cached *line, size_t depth)
{
	if (line->address != frames->address)
		CB_TRY(cb_perf_end_inlining(text, frames, depth));
	size_t waiting = frames->inlined;
	frames->inlined = line->inlined ? waiting + line->count : 0;
	if (line->inlined)
		return NULL;
	for (size_t i = depth - waiting; i < depth; i++) {
		struct cb_frame_info info = *cb_profile_info(text->profile, text->stack.items[i]);
		info.function.module =
			cb_profile_info(text->profile, line->frames[0])->function.module;
		CB_TRY(cb_profile_frame(text->profile, &info, &text->stack.items[i]));
	}
	return NULL;
}

struct cb_error *cb_perf_push_frame(struct cb_text *text, struct cb_perf_frames *frames,
				    struct cb_cached *line)
{
	size_t depth = text->stack.count;
	CB_TRY(cb_text_push_cached(text, line));
	if (line->inlined || frames->inlined)
		CB_TRY(follow_inlining(text, frames, line, depth));
	if (frames->hit)
		cb_perf_hit_see(frames->hit, line, depth);
	else if (!frames->in_header)
		CB_TRY(cb_perf_callers_see(text, &frames->callers, line, depth, frames->address));
	frames->address = line->address;
	return NULL;
}

/* The usual run of lines: one frame each, and nothing to note. Its state stays in registers. */
static void push_plain(struct cb_text *text, struct cb_perf_frames *frames)
{
	struct cb_span unread = { text->lines->start, text->lines->end };
	cb_frame *stack = text->stack.items;
	size_t depth = text->stack.count, room = MIN(text->stack.capacity, CB_MAX_DEPTH);
	struct cb_perf_verdict verdict = frames->callers.verdict;
	uint64_t address = frames->address;
	for (struct cb_cached *line; depth < room; unread.start += line->length + 1) {
		line = cb_cache_guess_line(&text->cache, unread);
		if (!line || line->count != 1 || line->inlined)
			break;
		const struct cb_cached_code *code =
			&line->code[cb_perf_is_exact(line, depth, address)];
		if (!(code->flags & CB_CODE_PLAIN) && !frames->callers.whole)
			break;
		cb_perf_count_vote(&verdict, code);
		stack[depth++] = line->frames[0];
		address = line->address;
	}
	frames->callers.verdict = verdict;
	frames->address = address;
	text->lines->number += depth - text->stack.count;
	text->lines->start += unread.start - text->lines->start;
	text->stack.count = depth;
}

struct cb_error *cb_perf_push_known(struct cb_text *text, struct cb_perf_frames *frames)
{
	struct cb_lines *lines = text->lines;
	for (;;) {
		if (!frames->hit && !frames->inlined && !frames->callers.verdict.frameless)
			push_plain(text, frames);
		if (lines->start == lines->end || *lines->start == '\n')
			return NULL;
		struct cb_cached *line =
			cb_cache_find_line(&text->cache, cb_span(lines->start, lines->end));
		if (!line)
			return NULL;
		lines->start += line->length + 1;
		lines->number++;
		CB_TRY(cb_perf_push_frame(text, frames, line));
	}
}

bool cb_perf_is_source_line(struct cb_span line)
{
	cb_span_take_back(&line, " (inlined)");
	if (!cb_span_take(&line, " "))
		return false;
	if (cb_span_take_back(&line, "]"))
		return cb_span_ends(cb_span_skip_back(line, cb_is_hex), "[");
	return cb_span_ends(cb_span_skip_back(line, cb_is_digit), ":");
}

struct cb_error *cb_perf_read_source_line(struct cb_text *text, struct cb_perf_frames *frames,
					  struct cb_span line)
{
	if (!text->stack.count)
		return NULL;
	cb_frame *frame = &text->stack.items[text->stack.count - 1];
	struct cb_frame_info info = *cb_profile_info(text->profile, *frame);
	if (cb_span_take_back(&line, " (inlined)")) {
		frames->inlined = MAX(frames->inlined, 1);
		info.flags |= CB_INLINED;
	}
	struct cb_text_symbol source = { 0 };
	if (cb_symbol_set_source(&source, cb_span_trim(line)) && !cb_span_is(source.file, "??")) {
		info.line = source.line;
		CB_TRY(cb_profile_text(text->profile, source.file.start,
				       cb_span_length(source.file), &info.function.file));
	}
	return cb_profile_frame(text->profile, &info, frame);
}

bool cb_perf_is_source_code(struct cb_span line)
{
	if (!cb_span_take(&line, "|"))
		return false;
	struct cb_span code = cb_span_skip(line, cb_is_digit);
	return code.start > line.start && (cb_span_empty(code) || cb_span_starts(code, "  "));
}
