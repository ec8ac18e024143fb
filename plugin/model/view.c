#include "callblame/view.h"

#include <inttypes.h>

#include "callblame/advice.h"

void cb_views_deinit(struct cb_views *views)
{
	CB_EACH (view, views) {
		free(view->roles);
		if (view->shared)
			continue;
		cb_tree_deinit(&view->tree);
		cb_heaps_deinit(&view->heaps);
	}
	free(views->items);
	free(views->skipped);
	free(views->inlined);
	free(views->through_wrappers);
	free(views->file_tags);
	cb_map_deinit(&views->dropped);
}

void cb_view_suffix(const struct cb_views *views, cb_frame frame, enum cb_granularity granularity,
		    struct cb_buf *out)
{
	const struct cb_frame_info *info = cb_profile_info(views->profile, frame);
	/* A frame that stands for a whole call has only the line of its definition. */
	bool whole = info->function.has_start && !(info->flags & CB_HAS_ADDRESS) &&
		     info->line == info->function.line;
	if (granularity == CB_EACH_LINE && info->line && !whole)
		cb_buf_printf(out, ":%" PRIu32, info->line);
	if (granularity == CB_EACH_ADDRESS && info->flags & CB_HAS_OFFSET)
		cb_buf_printf(out, "+0x%" PRIx64, info->offset);
	if (views->file_tags[frame])
		cb_buf_printf(out, " (%s)", views->file_tags[frame]);
}

enum cb_value cb_default_value(const struct cb_event *event, enum cb_report report)
{
	bool timed = event->kind == CB_EVENT_TRACE && event->tree.values[CB_TIME];
	return timed && cb_report_prefers_time(report) ? CB_TIME : cb_event_count(event);
}

struct cb_error *cb_view_value(const struct cb_views *views, const struct cb_view *view,
			       enum cb_report report, enum cb_value *ret)
{
	enum cb_value wanted = views->settings->value;
	bool has_it = wanted != CB_VALUE_AUTO && view->tree.values[wanted];
	*ret = has_it ? wanted : cb_default_value(view->event, report);
	if (has_it || wanted == CB_VALUE_AUTO)
		return cb_values[*ret].merge == CB_MERGE_HIGHEST ? cb_view_note_peak(views, view)
								 : NULL;
	/* Among several events, VALUE speaks of those that have it. */
	CB_EACH (other, views)
		if (other->tree.values[wanted])
			return NULL;
	const char *advice = cb_advice(views->profile, cb_values[wanted].name);
	return cb_error_new("VALUE is %s, but the input has none%s%s", cb_values[wanted].name,
			    advice ? ": " : "", advice ? advice : "");
}

const struct cb_heap *cb_view_accounted(const struct cb_views *views, const struct cb_view *view)
{
	const struct cb_heap *heap = cb_heaps_largest(&view->heaps);
	for (const struct cb_view *earlier = views->items; heap && earlier < view; earlier++) {
		const struct cb_heap *other = cb_heaps_largest(&earlier->heaps);
		if (other && other->task.pid == heap->task.pid &&
		    !memcmp(&other->account, &heap->account, sizeof(heap->account)))
			return NULL;
	}
	return heap;
}

static void add_process(struct cb_buf *note, const struct cb_heap *heap)
{
	cb_buf_printf(note, ": process %" PRIu64 " (%s)", heap->task.pid,
		      heap->task.command ? heap->task.command : CB_UNKNOWN);
}

struct cb_error *cb_view_note_peak(const struct cb_views *views, const struct cb_view *view)
{
	if (view->event->heaps_seen < 2 || view->task || !view->heaps.count)
		return NULL;
	const struct cb_heap *shown = &view->heaps.items[view->heaps.shown],
			     *largest = cb_heaps_largest(&view->heaps);
	CB_SCOPED(cb_buf, note);
	cb_buf_puts(&note, view->tree.values[CB_PEAK] ? "peak" : "resident");
	if (cb_view_is_pool(views, view))
		cb_buf_printf(&note, " of %s", view->event->name);
	add_process(&note, shown);
	cb_buf_printf(&note, ", the %s of %zu", view->heaps.shown ? "most resident" : "highest",
		      view->event->heaps_seen);
	if (largest && largest->task.pid != shown->task.pid) {
		cb_buf_puts(&note, "; resident");
		add_process(&note, largest);
	}
	CB_TRY(cb_buf_check(&note));
	return cb_profile_note(views->profile, CB_NOTE, "%s", note.data);
}
