/* Gives the blocks that FOCUS and EXCLUDE keep a peak and a timeline of their own. The recorders
 * ask which tallies those are, since they know no inlined frames, tail calls or source files. */
#ifndef CALLBLAME_PASSES_RECORDED_FOCUS_H
#define CALLBLAME_PASSES_RECORDED_FOCUS_H

#include "passes/stack_filter.h"

struct cb_recorded;
struct cb_recorded_process;

/* Zero follows no filter. */
struct cb_recorded_focus {
	const struct cb_settings *settings;		   /* that have one, or NULL */
	struct cb_stack_filter filters[1 + CB_MOST_POOLS]; /* by heap */
	bool gave_up;					   /* some recorder got no answer */
};

/* Answers the threads that wait for a verdict on one of a process's heaps. The placer's event must
 * be that heap's, here and below. */
struct cb_error *cb_recorded_focus_answer(struct cb_recorded *recorded,
					  struct cb_recorded_process *heap);

/* Adds the kept part of that heap to event->focus. */
struct cb_error *cb_recorded_focus_add(struct cb_recorded *recorded,
				       struct cb_recorded_process *heap);

/* Completes each event's focus, once every process has been added. */
struct cb_error *cb_recorded_focus_finish(struct cb_recorded *recorded);

void cb_recorded_focus_deinit(struct cb_recorded_focus *focus);

#endif
