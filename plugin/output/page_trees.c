#include "output/page_trees.h"

#include "callblame/groups.h"
#include "callblame/timeline.h"
#include "reports/look_through.h"

/* More bands than colours cannot be told apart. Those that only grow get as many again. */
#define BANDS 7

/* What the page knows of a frame. Has no padding: its bytes are its key. */
struct frame {
	uint32_t function, file, line, inlined;
};

struct frames {
	struct cb_groups groups;
	struct cb_map keys, files;
	uint32_t *id_of; /* by the profile's frame */
};

static void frames_deinit(struct frames *frames)
{
	cb_groups_deinit(&frames->groups);
	cb_map_deinit(&frames->keys);
	cb_map_deinit(&frames->files);
	free(frames->id_of);
}

static struct cb_error *frames_init(struct frames *frames, const struct cb_views *views,
				    const struct cb_view *view)
{
	const struct cb_profile *profile = views->profile;
	CB_TRY(cb_groups_init(&frames->groups, views, view, CB_KEY_FUNCTION));
	if (!(frames->id_of = calloc(profile->frames.count + 1, sizeof(*frames->id_of))))
		return &cb_no_memory;
	for (cb_frame id = 0; id < profile->frames.count; id++) {
		const struct cb_frame_info *info = cb_profile_info(profile, id);
		const char *file = info->function.file;
		struct frame frame = { frames->groups.of[id], 0, info->line,
				       (info->flags & CB_INLINED) != 0 };
		if (frame.function == CB_NO_GROUP)
			continue;
		if (file)
			CB_TRY(cb_map_add(&frames->files, file, strlen(file), &frame.file));
		frame.file += file != NULL;
		CB_TRY(cb_map_add(&frames->keys, &frame, sizeof(frame), &frames->id_of[id]));
		frames->id_of[id]++;
	}
	return NULL;
}

static struct cb_error *add_frames(struct cb_page_data *data, const struct cb_profile *profile,
				   const struct frames *frames)
{
	const struct cb_groups *groups = &frames->groups;
	CB_AUTO_FREE bool *runtime = calloc(groups->keys.count, sizeof(*runtime));
	if (!runtime)
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		if (groups->of[frame] != CB_NO_GROUP)
			runtime[groups->of[frame]] |=
				info->function.name->unknown || cb_frame_is_runtime(info);
	}
	cb_page_raw(data, "functions", "[");
	for (uint32_t id = 1; id < groups->keys.count; id++) {
		cb_page_raw(data, NULL, "[");
		cb_page_text(data, NULL, cb_group(groups, id)->name);
		cb_page_text(data, NULL, cb_group(groups, id)->library);
		cb_page_flag(data, NULL, runtime[id]);
		cb_page_close(data, "]");
	}
	cb_page_close(data, "]");
	cb_page_raw(data, "files", "[");
	for (uint32_t id = 0; id < frames->files.count; id++)
		cb_page_text(data, NULL, cb_map_key(&frames->files, id));
	cb_page_close(data, "]");
	cb_page_raw(data, "frames", "[");
	for (uint32_t id = 0; id < frames->keys.count; id++) {
		const struct frame *frame = cb_map_key(&frames->keys, id);
		cb_page_number(data, NULL, frame->function);
		cb_page_number(data, NULL, frame->file);
		cb_page_number(data, NULL, frame->line);
		cb_page_number(data, NULL, frame->inlined);
	}
	cb_page_close(data, "]");
	return NULL;
}

static void add_nodes(struct cb_page_data *data, const struct cb_tree *tree)
{
	cb_page_raw(data, "parent", "[");
	for (cb_node node = 0; node < tree->count; node++) {
		uint64_t steps = 0;
		for (cb_node at = node - 1; node && at != tree->links[node].parent;
		     at = tree->links[at].parent)
			steps++;
		cb_page_column_add(data, steps);
	}
	cb_page_column_close(data);
	cb_page_raw(data, "frame", "[");
	for (cb_node node = 0; node < tree->count; node++)
		cb_page_column_add(data, tree->links[node].frame);
	cb_page_column_close(data);
	cb_page_raw(data, "self", "{");
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
		if (!tree->values[value])
			continue;
		cb_page_raw(data, cb_values[value].name, "[");
		for (cb_node node = 0; node < tree->count; node++)
			cb_page_column_add(data, cb_tree_self(tree, node, value));
		cb_page_column_close(data);
	}
	cb_page_close(data, "}");
}

/* One member of each point, at `offset` in it. */
static void add_points(struct cb_page_data *data, const char *key, const struct cb_heap *heap,
		       size_t offset)
{
	cb_page_raw(data, key, "[");
	CB_EACH (point, &heap->points)
		cb_page_number(data, NULL, *(const uint64_t *)((const char *)point + offset));
	cb_page_close(data, "]");
}

static struct cb_error *add_timeline(struct cb_page_data *data, const struct cb_views *views,
				     const struct cb_view *view, bool through_wrappers)
{
	/* Its callers must be spelt as the tables' rows are. */
	struct cb_settings settings = cb_settings_for_comparing(views->settings);
	struct cb_views named = *views;
	named.settings = &settings;
	named.skipped = through_wrappers ? views->through_wrappers : views->skipped;
	CB_SCOPED(cb_timeline, timeline);
	CB_TRY(cb_timeline_init(&timeline, &named, view));
	if (!timeline.heap)
		return NULL;
	const char *table = cb_view_is_pool(views, view) ? view->event->name : CB_ALLOCATIONS;
	if (through_wrappers)
		CB_TRY(cb_title_through_wrappers(views, table, &table));
	cb_page_raw(data, "timeline", "{");
	cb_page_text(data, "table", table);
	add_points(data, "time", timeline.heap, offsetof(struct cb_point, time));
	add_points(data, "live", timeline.heap, offsetof(struct cb_point, live));
	add_points(data, "resident", timeline.heap, offsetof(struct cb_point, resident));
	cb_page_raw(data, "callers", "[");
	size_t bands = 0;
	CB_EACH (caller, &timeline.callers) {
		if (bands >= BANDS + (caller->grows ? BANDS : 0))
			continue;
		bands++;
		cb_page_raw(data, NULL, "{");
		cb_page_text(data, "name", caller->name);
		cb_page_flag(data, "grows", caller->grows);
		cb_page_raw(data, "live", "[");
		for (size_t point = 0; point < timeline.heap->points.count; point++)
			cb_page_number(data, NULL, caller->live[point]);
		cb_page_close(data, "]}");
	}
	cb_page_close(data, "]}");
	return NULL;
}

static void add_memory(struct cb_page_data *data, const struct cb_heap *heap)
{
	if (!heap || !heap->accounts.count)
		return;
	cb_page_raw(data, "memory", "{");
	cb_page_text(data, "command", heap->task.command);
	cb_page_number(data, "recorder", heap->account.recorder);
	cb_page_raw(data, "time", "[");
	CB_EACH (account, &heap->accounts)
		cb_page_number(data, NULL, account->time);
	cb_page_close(data, "]");
	cb_page_raw(data, "parts", "[");
	for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++) {
		cb_page_raw(data, NULL, "{");
		cb_page_text(data, "name", cb_memory_part_names[part]);
		cb_page_number(data, "resident", heap->account.parts[part]);
		cb_page_raw(data, "over", "[");
		CB_EACH (account, &heap->accounts)
			cb_page_number(data, NULL, account->parts[part]);
		cb_page_close(data, "]}");
	}
	cb_page_close(data, "]}");
}

struct cb_error *cb_page_trees(struct cb_page_data *data, const struct cb_views *views,
			       enum cb_page_side side, struct cb_page_nodes *nodes)
{
	CB_AUTO_FREE bool *hidden = NULL;
	if (side == CB_PAGE_ALONE)
		CB_TRY(cb_find_hidden_heaps(views, &hidden));
	CB_EACH (view, views) {
		enum cb_value value;
		CB_TRY(cb_view_value(views, view, CB_REPORT_CALLERS, &value));
		CB_SCOPED(frames, frames);
		CB_TRY(frames_init(&frames, views, view));
		cb_page_raw(data, NULL, "{");
		cb_page_flag(data, "old", side == CB_PAGE_OLD);
		cb_page_text(data, "event", view->event->name);
		cb_page_text(data, "task", view->task);
		cb_page_flag(data, "probe", view->event->kind == CB_EVENT_PROBE);
		cb_page_flag(data, "pool", cb_view_is_pool(views, view));
		cb_page_text(data, "value", cb_values[value].name);
		CB_TRY(add_frames(data, views->profile, &frames));
		struct cb_page_nodes *own = &nodes[view - views->items];
		CB_TRY(cb_page_nodes_init(own, view, frames.id_of, frames.keys.count));
		add_nodes(data, &own->tree);
		/* The sites need only the values. */
		free(own->tree.links);
		own->tree.links = NULL;
		if (side == CB_PAGE_ALONE) {
			CB_TRY(add_timeline(data, views, view, hidden[view - views->items]));
			add_memory(data, cb_heaps_largest(&view->heaps));
		}
		cb_page_close(data, "}");
	}
	return NULL;
}
