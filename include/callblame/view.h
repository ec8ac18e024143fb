/* The profile as the settings ask to see it: what every report reads. project.h makes these. */
#ifndef CALLBLAME_VIEW_H
#define CALLBLAME_VIEW_H

#include "callblame/profile.h"

/* A node's part in an allocation that passes through several allocators, as new calls malloc.
 * passes/count_once.c decides it, and reports only read it. */
enum cb_role {
	/* An outer allocator, or another event, counts this allocation. */
	CB_COUNTED_ALREADY = 1 << 0,
	/* Another form of the same function passed the call on, as nothrow new does to plain new.
	 */
	CB_FORWARDED = 1 << 1,
	/* Its sizes are its parent's too: it is a size label, or the parent has none of its own. */
	CB_SIZES_PARENT = 1 << 2,
	/* Its bytes are a part of an outer call's. */
	CB_INNER_BYTES = 1 << 3,
};

/* One event of one task, after FOCUS and EXCLUDE. The tree's frames are the profile's, less the
 * task labels, and the stages of one call (a stub, then its function) are one node. */
struct cb_view {
	const struct cb_event *event;
	const char *task; /* such as "thread 71 (prog)", or NULL without BY */
	uint64_t id;	  /* that task's tid or pid, or 0 */
	struct cb_tree tree;
	struct cb_heaps heaps; /* with this tree's nodes; its CB_PEAK shows the first */
	bool shared;	       /* no pass changed them, so those two are the event's own */
	uint8_t *roles;	       /* by node: enum cb_role */
};

/* What the debug information says of a watched function. */
enum cb_inlining { CB_NOT_SEARCHED, CB_INLINED_NOWHERE, CB_INLINED_SOMEWHERE };

/* They last until the profile's events change. */
struct cb_views {
	struct cb_profile *profile;
	const struct cb_settings *settings;
	struct cb_view *items; /* by event, then by task */
	size_t count, capacity;
	uint8_t *skipped; /* by frame: whether blame passes through it */
	/* The same as SKIP=wrappers would have it; NULL if that is no different, or no report shows
	 * it. */
	uint8_t *through_wrappers;
	/* By frame: the end of its file's path, if that must tell it from a namesake; or NULL. */
	const char **file_tags;
	uint8_t *inlined;      /* by watch: enum cb_inlining, set by the first report that asks */
	struct cb_map dropped; /* lines for the foot of a text report: see dropped.h */
};

void cb_views_deinit(struct cb_views *views);

static inline const struct cb_frame_info *cb_view_info(const struct cb_views *views,
						       const struct cb_view *view, cb_node node)
{
	return cb_profile_info(views->profile, view->tree.links[node].frame);
}

/* Appends what follows a function's name in a row or a node: its line or offset where
 * `granularity` keeps those apart, and its file if it has a namesake. So "helper:12 (a.c)". */
void cb_view_suffix(const struct cb_views *views, cb_frame frame, enum cb_granularity granularity,
		    struct cb_buf *out);

static inline bool cb_view_skips(const struct cb_views *views, const struct cb_view *view,
				 cb_node node)
{
	return views->skipped[view->tree.links[node].frame];
}

/* A pool's blocks are an event of their own, which has the pool's title for its name. */
static inline bool cb_view_is_pool(const struct cb_views *views, const struct cb_view *view)
{
	return cb_watches_have_pool(&views->settings->watch, view->event->name);
}

/* A node's own amount, such that a sum over nodes counts each byte once. */
static inline uint64_t cb_view_self(const struct cb_view *view, cb_node node, enum cb_value value)
{
	bool inner = value == CB_BYTES && view->roles[node] & CB_INNER_BYTES;
	return inner ? 0 : cb_tree_self(&view->tree, node, value);
}

/* What a report shows of an event unless VALUE says otherwise. */
enum cb_value cb_default_value(const struct cb_event *event, enum cb_report report);

/* Sets *ret to VALUE, or else to the report's default for this view. A VALUE that the view lacks
 * is an error that says how to record it. */
struct cb_error *cb_view_value(const struct cb_views *views, const struct cb_view *view,
			       enum cb_report report, enum cb_value *ret);

/* The heap whose account a view shows. NULL if there is none, or if an earlier view shows it, as
 * with the threads of one process. */
const struct cb_heap *cb_view_accounted(const struct cb_views *views, const struct cb_view *view);

/* Notes whose peak a view shows, if there were several and its heading does not say. */
struct cb_error *cb_view_note_peak(const struct cb_views *views, const struct cb_view *view);

#endif
