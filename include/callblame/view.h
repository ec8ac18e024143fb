/* Projections: the profile as the settings ask to see it. */
#ifndef CALLBLAME_VIEW_H
#define CALLBLAME_VIEW_H

#include "callblame/profile.h"
#include "callblame/settings.h"

/* One event of one task, after FOCUS and EXCLUDE. The tree's frames are the profile's, less the
 * task labels, and the stages of one call (a stub, then its function) are one node. */
struct cb_view {
	const struct cb_event *event;
	const char *task; /* such as "thread 71 (prog)", or NULL without BY */
	uint64_t id;	  /* that task's tid or pid, or 0 */
	struct cb_tree tree;
};

struct cb_views {
	struct cb_profile *profile;
	const struct cb_settings *settings;
	struct cb_view *items; /* by event, then by task */
	size_t count, capacity;
	struct cb_buf dropped; /* what the filters took, for the foot of a text report */
};

/* Builds a view for each event that EVENT selects and each task that BY keeps apart. When the
 * report is pprof the task labels stay instead, so that a later reader can use BY. */
struct cb_error *cb_views_init(struct cb_views *views, struct cb_profile *profile,
			       const struct cb_settings *settings);
void cb_views_deinit(struct cb_views *views);

static inline const struct cb_frame_info *cb_view_info(const struct cb_views *views,
						       const struct cb_view *view, cb_node node)
{
	return cb_profile_info(views->profile, view->tree.links[node].frame);
}

/* Sets *ret to VALUE, or else to the report's default for this view. A VALUE that the view lacks
 * is an error that says how to record it. */
struct cb_error *cb_view_value(const struct cb_views *views, const struct cb_view *view,
			       enum cb_report report, enum cb_value *ret);

/* Sets *ret to a new array that is true for the nodes beneath a call that has a size. Their bytes
 * are a part of that call's, as when operator new calls malloc. */
struct cb_error *cb_view_inner(const struct cb_views *views, const struct cb_view *view,
			       bool **ret);

/* What makes two frames the same node of an outline. */
enum cb_outline_key {
	CB_KEY_NAME,	 /* the name, in the form that NAMES asks for */
	CB_KEY_FUNCTION, /* the name and the library */
	CB_KEY_ADDRESS,	 /* those, the symbol's start and the offset */
	CB_KEY_LIBRARY,	 /* the library, which serves as the name too */
	CB_KEY_FOLDED,	 /* the name as a folded stack spells it */
};

enum cb_outline_key cb_outline_key_for(enum cb_granularity granularity);

/* Has no padding: its bytes are its key. Whatever the key leaves out is 0 or NULL. */
struct cb_label {
	const char *name;
	const char *library; /* a file name with no folder, or NULL */
	uint64_t start, offset;
	uint64_t flags; /* CB_HAS_START, CB_HAS_OFFSET */
};

/* The label's name, with its offset if it has one. *ret lasts as long as the profile. */
struct cb_error *cb_label_name(struct cb_profile *profile, const struct cb_label *label,
			       const char **ret);

/* A view with the frames that look alike merged, and the values of label leaves added to their
 * functions. Its tree's frames are ids in `labels`. */
struct cb_outline {
	struct cb_tree tree;
	struct cb_map labels;
	cb_node *node_of; /* for each node of the view */
};

struct cb_error *cb_outline_init(struct cb_outline *outline, const struct cb_views *views,
				 const struct cb_view *view, enum cb_outline_key key);
void cb_outline_deinit(struct cb_outline *outline);

static inline const struct cb_label *cb_outline_label(const struct cb_outline *outline,
						      cb_node node)
{
	return cb_map_key(&outline->labels, outline->tree.links[node].frame);
}

#endif
