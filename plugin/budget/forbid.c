#include "callblame/budget_forbid.h"

#include <inttypes.h>

#include "budget/doubts.h"
#include "callblame/escape.h"

static struct cb_error *add_frames(const struct cb_views *views, const char *pattern,
				   const struct cb_call_beneath *call, struct cb_table *table)
{
	const struct cb_view *view = call->view;
	for (cb_node node = call->node; node != CB_ROOT; node = view->tree.links[node].parent) {
		const struct cb_frame_info *info = cb_view_info(views, view, node);
		struct cb_row *row;
		/* Above the forbidden function, the runtime's frames say nothing. */
		if (cb_frame_is_label(info) || (node < call->place && cb_frame_is_runtime(info)))
			continue;
		CB_TRY(cb_table_row(table, cb_name_at(views, view, node), &row));
		row->file = info->line ? info->function.file : NULL;
		row->line = info->line;
		if (node == call->place && call->evidence == CB_TAIL_CALLED) {
			CB_TRY(cb_table_row(table, pattern, &row));
			table->legend = "* forbidden; it left by a tail call, so it has no line";
		}
		row->marked = node == call->place;
	}
	return NULL;
}

static struct cb_error *add_stack(const struct cb_views *views, const char *pattern,
				  const struct cb_call_beneath *call, struct cb_tables *tables)
{
	const char *title, *unit = cb_values[cb_event_count(call->view->event)].name;
	struct cb_table *table;
	CB_TRY(cb_profile_printf(views->profile, &title, "beneath %s", pattern));
	CB_TRY(cb_tables_add(tables, "forbid", title, &table));
	table->subject = "stack";
	table->legend = "* forbidden";
	CB_TRY(cb_table_column(table, unit, unit, CB_UNIT_COUNT));
	CB_TRY(cb_table_column(table, "bytes", "bytes", CB_UNIT_BYTES));
	CB_TRY(add_frames(views, pattern, call, table));
	if (!table->rows.count)
		return NULL;
	table->rows.items[0].cells[0] = cb_cell_number(call->count);
	table->rows.items[0].cells[1] = (struct cb_cell){ call->bytes != 0, .number = call->bytes };
	return NULL;
}

/* The stacks that share a place get one message, with the sum of their calls. */
struct messages {
	struct cb_map texts;
	CB_ARRAY(uint64_t) counts;
};

static void messages_deinit(struct messages *messages)
{
	cb_map_deinit(&messages->texts);
	free(messages->counts.items);
}

/* The place is the innermost line of the program's own code, which is where to look first. */
static struct cb_error *add_message(const struct cb_views *views, const char *pattern,
				    const struct cb_call_beneath *call, struct messages *messages)
{
	const struct cb_view *view = call->view;
	cb_node node = view->tree.links[call->node].parent;
	while (node > call->place && cb_view_skips(views, view, node))
		node = view->tree.links[node].parent;
	const struct cb_frame_info *info = node == CB_ROOT ? NULL : cb_view_info(views, view, node);
	CB_SCOPED(cb_buf, text);
	if (info && info->function.file && info->line)
		cb_buf_printf(&text, "%s:%" PRIu32 ": ", info->function.file, info->line);
	const struct cb_name *watched = cb_view_info(views, view, call->node)->function.name;
	cb_buf_printf(&text, "error: %s is forbidden beneath %s: %s",
		      watched ? watched->form[CB_FORM_SIMPLE] : "allocation", pattern,
		      cb_values[cb_event_count(view->event)].name);
	CB_TRY(cb_buf_check(&text));
	uint32_t id;
	CB_TRY(cb_map_add(&messages->texts, text.data, text.length, &id));
	CB_TRY(CB_RESERVE(&messages->counts, id + (size_t)1));
	messages->counts.items[id] += call->count;
	return NULL;
}

static struct cb_error *write_messages(const struct messages *messages, size_t top,
				       struct cb_buf *out)
{
	for (uint32_t id = 0; id < MIN(messages->texts.count, top); id++) {
		cb_escape_text(out, cb_map_key(&messages->texts, id));
		cb_buf_printf(out, " %" PRIu64 " > 0\n", messages->counts.items[id]);
	}
	return cb_buf_check(out);
}

/* An unrolled loop makes several stacks that read the same. The first takes all their calls. */
static struct cb_error *merge_repeats(const struct cb_views *views, struct cb_calls_beneath *calls)
{
	CB_SCOPED(cb_map, stacks);
	CB_SCOPED(cb_buf, text);
	size_t kept = 0;
	CB_EACH (call, calls) {
		const struct cb_tree *tree = &call->view->tree;
		cb_buf_truncate(&text, 0);
		cb_buf_printf(&text, "%d", call->evidence);
		for (cb_node node = call->node; node != CB_ROOT; node = tree->links[node].parent) {
			const struct cb_frame_info *info = cb_view_info(views, call->view, node);
			if (!cb_frame_is_label(info))
				cb_buf_printf(&text, ";%s:%" PRIu32,
					      cb_name_at(views, call->view, node), info->line);
		}
		uint32_t id;
		CB_TRY(cb_buf_check(&text));
		CB_TRY(cb_map_add(&stacks, text.data, text.length, &id));
		if (id == kept) {
			calls->items[kept++] = *call;
		} else {
			calls->items[id].count += call->count;
			calls->items[id].bytes += call->bytes;
		}
	}
	calls->count = kept;
	return NULL;
}

/* Sets *doubt, if that is NULL, to why the pattern can have no verdict. */
static struct cb_error *check_pattern(const struct cb_views *views,
				      const struct cb_patterns *forbid, struct cb_pattern *pattern,
				      struct cb_verdict *verdict, struct cb_error **doubt)
{
	const char *text = cb_pattern_text(pattern);
	CB_SCOPED(cb_calls_beneath, calls);
	CB_TRY(cb_calls_beneath_init(&calls, views, &(struct cb_patterns){ &pattern, .count = 1 }));
	CB_TRY(merge_repeats(views, &calls));
	CB_SCOPED(messages, messages);
	size_t offences = 0, top = views->settings->top ? views->settings->top : SIZE_MAX;
	CB_EACH (call, &calls) {
		struct cb_error *folded = NULL;
		if (call->evidence == CB_ON_STACK)
			CB_TRY(cb_doubt_match(views, call->view, call->node, forbid, &folded));
		bool is_sure = !folded && call->evidence >= CB_TAIL_CALLED;
		if (*doubt)
			cb_error_free(folded);
		else
			*doubt = folded;
		if (!is_sure)
			continue;
		CB_TRY(add_message(views, text, call, &messages));
		if (offences++ < top)
			CB_TRY(add_stack(views, text, call, &verdict->overruns));
	}
	CB_TRY(write_messages(&messages, top, &verdict->messages));
	if (calls.count && !offences && !*doubt)
		*doubt = cb_explain_doubt(views, text, calls.items);
	return offences > top ? cb_profile_note(views->profile, CB_NOTE,
						"%zu more stacks are beneath %s; --top 0 shows all",
						offences - top, text)
			      : NULL;
}

struct cb_error *cb_check_forbidden(const struct cb_views *views, const struct cb_patterns *forbid,
				    struct cb_verdict *verdict)
{
	struct cb_error *doubt = NULL, *err = NULL;
	size_t before = verdict->overruns.count;
	CB_EACH (pattern, forbid)
		err = err ? err : check_pattern(views, forbid, *pattern, verdict, &doubt);
	CB_EACH (view, views)
		if (forbid->count && !doubt &&
		    (view->event->kind == CB_EVENT_SAMPLED || views->profile->sampling_period))
			doubt = cb_error_new("samples cannot show that a function makes no calls; "
					     "record with `callblame run --forbid`");
	if (!err && verdict->overruns.count == before)
		return doubt;
	cb_error_free(doubt);
	return err;
}
