/* A window of time in a run. It copies the counts at its start, and takes them off at its end. */
#ifndef CALLBLAME_PASSES_RECORDED_WINDOW_H
#define CALLBLAME_PASSES_RECORDED_WINDOW_H

#include "passes/recorded.h"

/* cb_recorded_read() for a process or a pool, each into its own event. */
struct cb_error *cb_recorded_read_heap(struct cb_recorded *recorded,
				       struct cb_recorded_process *heap);

struct cb_window;

/* Begins one now. With a `pid`, it is of that process and its descendants. The processes that it
 * has are not released before it is closed. Close *ret even after a failure. */
struct cb_error *cb_window_open(struct cb_recorded *recorded, uint32_t pid, struct cb_window **ret);

/* Adds a point to its timelines, if one is due. */
struct cb_error *cb_window_sample(struct cb_window *window);

/* Whether the process was there at its start. NULL has none. */
bool cb_window_has(const struct cb_window *window, const struct cb_recorded_process *process);

/* These two spoil the run, and are for a forked copy. The first takes out of the profile what it
 * held at the start. */
void cb_window_subtract(const struct cb_window *window);

/* Makes a process look as if it had started with the window, if it is one that the window has. */
struct cb_error *cb_window_narrow(struct cb_window *window, struct cb_recorded_process *process);

/* NULL is allowed. */
void cb_window_close(struct cb_window *window);

#endif
