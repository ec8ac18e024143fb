/* Holds a process's threads with ptrace. Only the thread that took hold may use it, and that should
 * end soon after: the kernel then lets go of any that died or did not stop. Meanwhile a wait() in
 * any thread of the command may see their stops. */
#ifndef CALLBLAME_RECORDER_HOLD_H
#define CALLBLAME_RECORDER_HOLD_H

#include "callblame/map.h"
#include "sources/recorder/registers.h"

/* Zero is empty. */
struct cb_hold {
	CB_ARRAY(pid_t) tids;
	CB_ARRAY(struct cb_held_thread) threads; /* as `tids` */
	CB_ARRAY(uintptr_t) values;		 /* of the signals that wait for them */
	struct cb_map seen;
	CB_ARRAY(struct cb_blocked_call) calls; /* by the ids of `seen` */
};

/* Stops all threads but `except`, and sets *ret to CB_SCAN_DONE or to why it could not. */
struct cb_error *cb_hold_take(struct cb_hold *hold, pid_t pid, pid_t except,
			      enum cb_scan_result *ret);

/* Lets one held thread run. */
bool cb_hold_resume(pid_t tid);

/* Passes on any signal that a running one has stopped for. */
void cb_hold_tend(pid_t tid);

/* Stops it again. */
bool cb_hold_stop(pid_t tid);

/* Whether it has ended, or with `or_stopped` makes no progress either. */
bool cb_thread_is_gone(pid_t tid, bool or_stopped);

/* Lets them all go. */
void cb_hold_deinit(struct cb_hold *hold);

#endif
