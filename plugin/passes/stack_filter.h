/* Applies FOCUS and EXCLUDE to an event's stacks while its tree still grows, for the sources that
 * give the kept blocks a peak of their own. */
#ifndef CALLBLAME_PASSES_STACK_FILTER_H
#define CALLBLAME_PASSES_STACK_FILTER_H

#include "callblame/profile.h"

/* Zero, given the first three, is ready. */
struct cb_stack_filter {
	struct cb_profile *profile;
	const struct cb_settings *settings;
	struct cb_event *event;
	CB_ARRAY(uint8_t) of_frame; /* cb_filter_match() */
	CB_ARRAY(uint8_t) of_node;  /* the same for whole stacks */
};

/* Judges the nodes that are new. */
struct cb_error *cb_stack_filter_update(struct cb_stack_filter *filter);

bool cb_stack_filter_keeps(const struct cb_stack_filter *filter, cb_node node);

/* Completes event->focus, once it has all its heaps. */
struct cb_error *cb_stack_filter_finish(struct cb_stack_filter *filter);

void cb_stack_filter_deinit(struct cb_stack_filter *filter);

#endif
