/* FOCUS and EXCLUDE. */
#ifndef CALLBLAME_PASSES_FILTER_H
#define CALLBLAME_PASSES_FILTER_H

#include "passes/marks.h"

/* Sets CB_FILTERED on the nodes that the two settings drop. */
struct cb_error *cb_filter(const struct cb_views *views, const struct cb_event *event,
			   uint8_t *marks);

#endif
