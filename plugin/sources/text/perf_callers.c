#include "sources/text/perf_callers.h"

#include <inttypes.h>

#include "sources/text/stack.h"

/* After a stack with this margin against frame pointers, its thread's others are not examined. */
#define LANDSLIDE 4

/* The kernel's stacks are whole, and a JIT keeps frame pointers or leaves no stack at all. */
static bool needs_check(const struct cb_frame_info *info)
{
	const char *path = cb_frame_path(info);
	return path ? *path == '/' && !cb_ends_with(path, ".map") : !info->function.name->unknown;
}

static struct cb_error *examine(struct cb_text *text, struct cb_cached *line, bool exact)
{
	const struct cb_frame_info *info = cb_profile_info(text->profile, line->frames[0]);
	const struct cb_printed_frame frame = { &info->function, line->address, line->offset,
						line->has_offset, exact };
	struct cb_examined_frame found = { 0 };
	const bool wanted = line->count == 1 && !line->inlined && (int64_t)line->address >= 0;
	if (wanted && info->function.module)
		CB_TRY(text->code->examine(text->code->context, &frame, &found));
	struct cb_cached_code *code = &line->code[exact];
	line->sites[exact] = found.site;
	if (found.site && !exact)
		code->vote = found.after_call ? 1 : -1;
	code->flags = found.frameless ? CB_CODE_FRAMELESS : CB_CODE_PLAIN;
	if (wanted && !found.site && needs_check(info))
		code->flags |= CB_CODE_UNCHECKED;
	if (line->inlined || (line->unwound_root && !exact))
		code->flags |= CB_CODE_UNWOUND;
	return NULL;
}

struct cb_error *cb_perf_callers_see(struct cb_text *text, struct cb_perf_callers *callers,
				     struct cb_cached *line, size_t depth,
				     uint64_t previous_address)
{
	if (callers->whole)
		return NULL;
	const bool exact = cb_perf_is_exact(line, depth, previous_address);
	const struct cb_cached_code *code = &line->code[exact];
	if (!code->flags)
		CB_TRY(examine(text, line, exact));
	cb_perf_count_vote(&callers->verdict, code);
	const void *inner = callers->verdict.frameless, *site = line->sites[exact];
	callers->verdict.frameless = code->flags & CB_CODE_FRAMELESS ? site : NULL;
	if (inner && code->vote > 0) {
		CB_TRY(text->code->recover(text->code->context, inner, site, &callers->skipped));
	} else if (inner && code->flags & CB_CODE_UNCHECKED) {
		cb_frame gap;
		CB_TRY(cb_profile_gap(text->profile, &gap));
		CB_TRY(CB_PUSH(&callers->skipped, gap));
	}
	while (callers->depths.count < callers->skipped.count)
		CB_TRY(CB_PUSH(&callers->depths, depth));
	return NULL;
}

struct cb_error *cb_perf_callers_apply(struct cb_text *text, struct cb_perf_callers *callers)
{
	const struct cb_perf_verdict *verdict = &callers->verdict;
	if (verdict->votes <= -LANDSLIDE)
		*cb_perf_unwinder_slot(callers) = callers->owner;
	if (callers->whole || verdict->flags & CB_CODE_UNWOUND || verdict->votes < 0)
		return NULL;
	callers->doubtful += verdict->flags & CB_CODE_UNCHECKED && text->stack.count > 1;
	for (size_t i = verdict->votes ? callers->skipped.count : 0; i-- > 0;)
		CB_TRY(cb_text_insert(text, callers->depths.items[i], callers->skipped.items[i]));
	return NULL;
}

struct cb_error *cb_perf_callers_finish(struct cb_text *text, const struct cb_perf_callers *callers)
{
	if (!callers->doubtful || !text->code->blames)
		return NULL;
	return cb_profile_note(text->profile, CB_NOTE,
			       "%s: %" PRIu64 " stacks have frames that match no file here, so a "
			       "function with no frame pointer may lack its direct caller; "
			       "`callblame perf.data` recovers it",
			       text->lines->path, callers->doubtful);
}

void cb_perf_callers_deinit(struct cb_perf_callers *callers)
{
	free(callers->skipped.items);
	free(callers->depths.items);
}
