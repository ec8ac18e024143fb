/* FOCUS and EXCLUDE. */
#ifndef CALLBLAME_PASSES_FILTER_H
#define CALLBLAME_PASSES_FILTER_H

#include "passes/marks.h"

/* Which of the two lists match a function, as bits that are never all 0. A stack's are the union of
 * its frames'. */
uint8_t cb_filter_match(const struct cb_settings *settings, const struct cb_function *function);
bool cb_filter_keeps(const struct cb_settings *settings, uint8_t match);

/* Sets CB_FILTERED on the nodes that the two settings drop. */
struct cb_error *cb_filter(const struct cb_views *views, const struct cb_event *event,
			   uint8_t *marks);

/* The kept blocks were seldom at their highest when the whole heap was, so their share of its peak
 * is not their peak. Zero is empty. */
struct cb_filtered_heaps {
	const struct cb_heaps *heaps; /* for the views: the event's, or `parts` */
	struct cb_heaps parts;	      /* these borrow all but their shares from the event */
	bool blank;		      /* the input cannot give that peak */
};

/* `marks` are those of cb_filter(). It points into itself, and so cannot be moved. */
struct cb_error *cb_filtered_heaps_init(struct cb_filtered_heaps *filtered,
					const struct cb_views *views, const struct cb_event *event,
					const uint8_t *marks);
void cb_filtered_heaps_deinit(struct cb_filtered_heaps *filtered);

#endif
