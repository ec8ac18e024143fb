/* One process's live bytes over time, split by the callers that are blamed for them. */
#ifndef CALLBLAME_TIMELINE_H
#define CALLBLAME_TIMELINE_H

#include "callblame/view.h"

struct cb_timeline_caller {
	const char *name;
	uint64_t *live; /* one for each of the heap's points */
	uint64_t most;
	bool grows; /* it rose again and again until the end, and gave nothing back for long */
};

/* Zero is empty. It lasts no longer than the view. */
struct cb_timeline {
	const struct cb_heap *heap; /* the highest, or NULL if the view has no timeline */
	CB_ARRAY(struct cb_timeline_caller) callers; /* by falling `most` */
};

struct cb_error *cb_timeline_init(struct cb_timeline *timeline, const struct cb_views *views,
				  const struct cb_view *view);
void cb_timeline_deinit(struct cb_timeline *timeline);

/* Which of `parts` equal stretches of the run a point lies in. Points are not evenly spaced. */
size_t cb_timeline_part(const struct cb_heap *heap, size_t point, size_t parts);

/* The live bytes at a point that are not those of the first `callers`. */
uint64_t cb_timeline_rest(const struct cb_timeline *timeline, size_t callers, size_t point);

#endif
