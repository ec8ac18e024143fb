#include "callblame/view.h"

#include <inttypes.h>

/* What is known of each node of an event's tree while it is projected. */
struct place {
	uint32_t view;
	cb_node node; /* in that view */
	bool focused, excluded;
	bool repeat;	/* its calls are counted at another node too */
	bool continues; /* a later stage of its parent's call */
	bool sized;	/* it has size labels */
	bool needed;	/* it, or a node beneath it, has a value that is kept */
};

struct projection {
	struct cb_views *views;
	const struct cb_event *event;
	const struct cb_tree *tree;
	struct place *places;
	size_t first_view;
	struct cb_map tasks;  /* ids count from first_view */
	struct cb_map probed; /* the simple names of the functions, not stubs, that probes hit */
	uint64_t kept[CB_VALUES], dropped[CB_VALUES];
};

static void projection_deinit(struct projection *projection)
{
	free(projection->places);
	cb_map_deinit(&projection->tasks);
	cb_map_deinit(&projection->probed);
}

static const struct cb_frame_info *info_at(const struct projection *projection, cb_node node)
{
	return cb_profile_info(projection->views->profile, projection->tree->links[node].frame);
}

static struct cb_error *survey(struct projection *projection)
{
	const struct cb_tree *tree = projection->tree;
	for (cb_node node = 1; node < tree->count; node++) {
		const struct cb_frame_info *info = info_at(projection, node);
		uint32_t id;
		if (info->kind == CB_FRAME_SIZE)
			projection->places[tree->links[node].parent].sized = true;
		if (projection->event->kind == CB_EVENT_PROBE && info->name &&
		    info->name->stage != CB_STAGE_STUB && cb_tree_self(tree, node, CB_CALLS))
			CB_TRY(cb_map_add(&projection->probed, &info->name->form[CB_FORM_SIMPLE],
					  sizeof(char *), &id));
	}
	return NULL;
}

static void classify(struct projection *projection, cb_node node)
{
	const struct cb_settings *settings = projection->views->settings;
	cb_node parent = projection->tree->links[node].parent;
	const struct place *above = &projection->places[parent];
	struct place *place = &projection->places[node];
	const struct cb_frame_info *info = info_at(projection, node);
	const struct cb_name *name = info->name;

	place->focused = above->focused || (name && cb_patterns_match(&settings->focus, name));
	place->excluded = above->excluded || (name && cb_patterns_match(&settings->exclude, name));
	if (!name) {
		/* A later stage's sizes are wanted only if the first stage has none. */
		cb_node first = projection->tree->links[parent].parent;
		place->repeat =
			above->repeat && (!above->continues || projection->places[first].sized);
		return;
	}

	if (info->flags & CB_WHOLE_CALL)
		return;
	const struct cb_name *outer = parent ? info_at(projection, parent)->name : NULL;
	place->continues = outer && name->stage > outer->stage &&
			   name->form[CB_FORM_SIGNATURE] == outer->form[CB_FORM_SIGNATURE];
	/* perf probe sets a point on a function's stub as well as on the function. */
	uint32_t id;
	bool second_point =
		name->stage == CB_STAGE_STUB &&
		cb_map_find(&projection->probed, &name->form[CB_FORM_SIMPLE], sizeof(char *), &id);
	place->repeat =
		second_point || (place->continues && projection->event->kind == CB_EVENT_TRACE);
}

static uint64_t amount_at(const struct projection *projection, cb_node node, enum cb_value value)
{
	bool per_call = value == CB_CALLS || value == CB_BYTES || value == CB_SIZED;
	if (per_call && projection->places[node].repeat)
		return 0;
	return cb_tree_self(projection->tree, node, value);
}

static bool is_kept(const struct place *place)
{
	return place->focused && !place->excluded;
}

static void mark_needed(struct projection *projection)
{
	for (cb_node node = (cb_node)projection->tree->count; node-- > 0;) {
		struct place *place = &projection->places[node];
		for (enum cb_value value = 0; value < CB_VALUES; value++) {
			uint64_t amount = amount_at(projection, node, value);
			(is_kept(place) ? projection->kept : projection->dropped)[value] += amount;
			place->needed |= amount && is_kept(place);
		}
		projection->places[projection->tree->links[node].parent].needed |= place->needed;
	}
}

/* Finds or adds the view of a task's label, or of no task. */
static struct cb_error *task_view(struct projection *projection, const struct cb_frame_info *label,
				  uint32_t *ret)
{
	struct cb_views *views = projection->views;
	bool by_thread = views->settings->by == CB_BY_THREAD;
	struct {
		uint64_t id;
		const char *command;
	} key = { 0 };
	if (label) {
		key.id = by_thread ? label->offset : label->start;
		key.command = key.id ? NULL : label->module;
	}
	uint32_t id;
	CB_TRY(cb_map_add(&projection->tasks, &key, sizeof(key), &id));
	*ret = (uint32_t)projection->first_view + id;
	if (*ret == views->count) {
		CB_TRY(CB_PUSH(views,
			       (struct cb_view){ .event = projection->event, .id = key.id }));
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			if (projection->tree->values[value])
				CB_TRY(cb_tree_add(&views->items[*ret].tree, CB_ROOT, value, 0));
	}
	/* The last name wins, as after an exec; a process goes by that of its main thread. */
	struct cb_view *view = &views->items[*ret];
	if (!label || (view->task && !by_thread && label->offset != label->start))
		return NULL;
	CB_SCOPED(cb_buf, text);
	cb_buf_puts(&text, by_thread ? "thread" : "process");
	if (key.id)
		cb_buf_printf(&text, " %" PRIu64, key.id);
	if (label->module)
		cb_buf_printf(&text, " (%s)", label->module);
	CB_TRY(cb_buf_check(&text));
	return cb_profile_text(views->profile, text.data, text.length, &view->task);
}

/* A saved profile keeps its task labels instead, which serve any BY later. */
static bool splits_tasks(const struct cb_settings *settings)
{
	return settings->by && !cb_settings_report(settings, CB_REPORT_PPROF);
}

static struct cb_error *copy_node(struct projection *projection, cb_node node)
{
	const struct cb_settings *settings = projection->views->settings;
	struct cb_link link = projection->tree->links[node];
	struct place *place = &projection->places[node];
	const struct cb_frame_info *info = node ? info_at(projection, node) : NULL;
	bool is_task = info && info->kind == CB_FRAME_TASK;

	place->view = projection->places[link.parent].view;
	place->node = projection->places[link.parent].node;
	bool splits = splits_tasks(settings);
	if (link.parent == CB_ROOT && (node || !splits))
		CB_TRY(task_view(projection, is_task && splits ? info : NULL, &place->view));
	else if (!node)
		return NULL;

	struct cb_tree *tree = &projection->views->items[place->view].tree;
	bool saves_tasks = cb_settings_report(settings, CB_REPORT_PPROF);
	if (node && !place->continues && (!is_task || saves_tasks))
		CB_TRY(cb_tree_child(tree, place->node, link.frame, &place->node));
	for (enum cb_value value = 0; value < CB_VALUES && is_kept(place); value++)
		if (projection->tree->values[value])
			CB_TRY(cb_tree_add(tree, place->node, value,
					   amount_at(projection, node, value)));
	return NULL;
}

static enum cb_value default_value(const struct cb_event *event, enum cb_report report)
{
	bool timed = event->kind == CB_EVENT_TRACE && event->tree.values[CB_TIME];
	return timed && cb_report_prefers_time(report) ? CB_TIME : cb_event_count(event);
}

static struct cb_error *tell_dropped(const struct projection *projection)
{
	struct cb_views *views = projection->views;
	const struct cb_settings *settings = views->settings;
	const struct cb_event *event = projection->event;
	if (!settings->focus.count && !settings->exclude.count)
		return NULL;
	enum cb_value value = settings->value;
	/* Not bytes, which nested allocators hold twice. */
	if (value == CB_VALUE_AUTO || value == CB_BYTES || !event->tree.values[value])
		value = default_value(event, settings->reports[0]);
	uint64_t dropped = projection->dropped[value], all = dropped + projection->kept[value];

	CB_SCOPED(cb_buf, text);
	cb_buf_printf(&text, "%s%s%s dropped %" PRIu64 " of %" PRIu64 " %s (%.2f%%)%s%s",
		      settings->focus.count ? "FOCUS" : "",
		      settings->focus.count && settings->exclude.count ? " and " : "",
		      settings->exclude.count ? "EXCLUDE" : "", dropped, all,
		      value == CB_TIME ? "ns" : cb_value_names[value],
		      all ? 100.0 * (double)dropped / (double)all : 0, *event->name ? " of " : "",
		      event->name);
	CB_TRY(cb_buf_check(&text));
	/* What a saved profile leaves out is lost to whoever reads it. */
	bool lost = dropped && cb_settings_report(settings, CB_REPORT_PPROF);
	if (settings->format != CB_FORMAT_TEXT || settings->reports[0] >= CB_REPORT_FOLDED)
		return cb_profile_note(views->profile, lost ? CB_LOSS : CB_NOTE, "%s", text.data);
	cb_buf_printf(&views->dropped, "%s%s", views->dropped.length ? "; " : "", text.data);
	return cb_buf_check(&views->dropped);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct cb_view *a = left, *b = right;
	if (a->id != b->id)
		return CB_ORDER(a->id, b->id);
	return strcmp(a->task ? a->task : "", b->task ? b->task : "");
}

static struct cb_error *project(struct cb_views *views, const struct cb_event *event)
{
	CB_SCOPED(projection, projection);
	projection = (struct projection){
		.views = views, .event = event, .tree = &event->tree, .first_view = views->count
	};
	if (!(projection.places = calloc(event->tree.count, sizeof(*projection.places))))
		return &cb_no_memory;
	CB_TRY(survey(&projection));
	projection.places[CB_ROOT].focused = !views->settings->focus.count;
	for (cb_node node = 1; node < event->tree.count; node++)
		classify(&projection, node);
	mark_needed(&projection);
	for (cb_node node = 0; node < event->tree.count; node++)
		if (!node || projection.places[node].needed)
			CB_TRY(copy_node(&projection, node));

	if (views->count > projection.first_view)
		qsort(views->items + projection.first_view, views->count - projection.first_view,
		      sizeof(*views->items), compare_tasks);
	return tell_dropped(&projection);
}

/* cpu-clock selects cpu-clock:pppH, and malloc selects probe_libc:malloc. */
static bool selects(const char *wanted, const char *event)
{
	const char *colon = strchr(event, ':');
	return (cb_starts_with(event, wanted) && strchr(":/", event[strlen(wanted)])) ||
	       (colon && !strcmp(colon + 1, wanted));
}

static struct cb_error *no_such_event(const struct cb_profile *profile, const char *wanted)
{
	CB_SCOPED(cb_buf, names);
	CB_EACH (event, &profile->events)
		if (*(*event)->name)
			cb_buf_printf(&names, "%s%s", names.length ? ", " : "", (*event)->name);
	CB_TRY(cb_buf_check(&names));
	return cb_error_new("EVENT is %s, but the input has %s", wanted,
			    names.length ? names.data : "no named events");
}

struct cb_error *cb_views_init(struct cb_views *views, struct cb_profile *profile,
			       const struct cb_settings *settings)
{
	views->profile = profile;
	views->settings = settings;
	bool selected = !settings->event;
	CB_EACH (event, &profile->events) {
		if (settings->event && !selects(settings->event, (*event)->name))
			continue;
		selected = true;
		if ((*event)->tree.count)
			CB_TRY(project(views, *event));
	}
	CB_EACH (view, views)
		if (splits_tasks(settings) && !view->task)
			CB_TRY(cb_profile_note(profile, CB_NOTE,
					       "BY cannot split stacks that name no thread"));
	return selected ? NULL : no_such_event(profile, settings->event);
}

void cb_views_deinit(struct cb_views *views)
{
	CB_EACH (view, views)
		cb_tree_deinit(&view->tree);
	free(views->items);
	cb_buf_deinit(&views->dropped);
}

struct cb_error *cb_view_value(const struct cb_views *views, const struct cb_view *view,
			       enum cb_report report, enum cb_value *ret)
{
	static const char *const sources[CB_USER_VALUES] = {
		[CB_CALLS] = "traces and probes count calls, and this input has samples",
		[CB_SAMPLES] = "sampled data has samples, and this input counts calls",
		[CB_PERIOD] = "only perf's samples have a period",
		[CB_BYTES] = "record sizes with `callblame run`, or with uftrace's -A malloc@arg1",
		[CB_TIME] =
			"record with uftrace for time, or use VALUE=period on cpu-clock samples",
	};
	enum cb_value wanted = views->settings->value;
	bool has_it = wanted != CB_VALUE_AUTO && view->tree.values[wanted];
	*ret = has_it ? wanted : default_value(view->event, report);
	if (has_it || wanted == CB_VALUE_AUTO)
		return NULL;
	/* Among several events, VALUE speaks of those that have it. */
	CB_EACH (other, views)
		if (other->tree.values[wanted])
			return NULL;
	return cb_error_new("VALUE is %s, but the input has none: %s", cb_value_names[wanted],
			    sources[wanted]);
}
