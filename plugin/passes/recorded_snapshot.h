/* The profile of a run that goes on: of all of it so far, or of a window of time. */
#ifndef CALLBLAME_PASSES_RECORDED_SNAPSHOT_H
#define CALLBLAME_PASSES_RECORDED_SNAPSHOT_H

#include "passes/recorded_window.h"

/* Zero is the whole run so far. */
struct cb_snapshot_scope {
	uint32_t pid;		  /* if set: that process and its running descendants alone */
	bool by_task;		  /* every running process and thread is apart */
	bool scans;		  /* for lost blocks, which pauses each process */
	struct cb_window *window; /* or NULL */
};

/* Sets `ended` in every process that has, which the usual survey may do only much later. */
struct cb_error *cb_recorded_find_ended(struct cb_recorded *recorded);

/* Scans the processes in turn, if the scope asks for that. */
struct cb_error *cb_recorded_scan(struct cb_recorded *recorded,
				  const struct cb_snapshot_scope *scope);

/* Comes once the snapshot has read them. */
struct cb_error *cb_recorded_forget_scans(struct cb_recorded *recorded);

/* Finishes the profile, in which only running processes hold live blocks. It spoils `recorded` for
 * any further step, so it is for a forked copy. */
struct cb_error *cb_recorded_snapshot(struct cb_recorded *recorded,
				      const struct cb_snapshot_scope *scope);

#endif
