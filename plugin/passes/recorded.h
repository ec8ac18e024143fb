/* Makes a profile of what the recorder counts. It names stacks while the program runs, and takes in
 * each process when that ends, so memory does not grow with their number. */
#ifndef CALLBLAME_PASSES_RECORDED_H
#define CALLBLAME_PASSES_RECORDED_H

#include "passes/recorded_accounts.h"
#include "passes/recorded_focus.h"
#include "passes/recorded_lost.h"
#include "passes/recorded_stacks.h"
#include "passes/suppress.h"
#include "sources/recorder/session.h"

#define CB_MILLISECOND UINT64_C(1000000)

/* CLOCK_MONOTONIC, in nanoseconds. */
uint64_t cb_clock_now(void);

/* The calling thread's processor time, in nanoseconds. */
uint64_t cb_clock_worked(void);

/* Zero is ready for cb_recorded_init(). It points into itself, and so cannot be moved. */
struct cb_recorded {
	/* With keep_tasks: every process and thread stays apart, and not just the first thousand.
	 */
	bool every_task;
	bool few_tasks; /* or only the first few, since the profile is saved again and again */
	size_t tasks;	/* that are apart */
	struct cb_profile *profile;
	struct cb_symboliser symboliser;
	struct cb_recovery recovery;
	struct cb_recorder_session session;
	struct cb_event *events[1 + CB_MOST_POOLS]; /* by heap */
	struct cb_stack_placer placer;		    /* its event is that of the heap at hand */
	struct cb_runtime_blocks runtime_blocks;
	struct cb_accountant accountant;
	struct cb_recorded_focus focus; /* its settings come before cb_recorded_init() */
	struct cb_scans scans;
	CB_ARRAY(int64_t) live, at_peak; /* by tally, for the process at hand */
	uint64_t began;			 /* nanoseconds, as all times here */
	uint64_t elapsed;		 /* at the last step */
	uint64_t next_look;
	uint32_t doorbell; /* when the processes were last served */
	bool behind;	   /* stacks were left for the next step to place */
	bool finishing;	   /* so it may be a forked copy, which must change no shared memory */
};

/* See cb_recorder_session_init(). */
struct cb_error *cb_recorded_init(struct cb_recorded *recorded, struct cb_profile *profile,
				  const struct cb_watches *watches, const char *library);

/* Does what is due, and sets *ret to the milliseconds until more is. */
struct cb_error *cb_recorded_step(struct cb_recorded *recorded, unsigned *ret);

/* Adds the processes that are left, as they are now. */
struct cb_error *cb_recorded_finish(struct cb_recorded *recorded);

void cb_recorded_deinit(struct cb_recorded *recorded);

#endif
