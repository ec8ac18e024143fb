/* The command's part in a scan for lost blocks: see callblame/scan.h. */
#ifndef CALLBLAME_RECORDER_SCAN_H
#define CALLBLAME_RECORDER_SCAN_H

#include "sources/recorder/session.h"

/* Lets a process that is CB_EXITING go on, by way of a scan if allocations are watched. If it has
 * other threads, this holds them, and so returns only after the scan. */
struct cb_error *cb_scan_exiting(struct cb_recorder_session *session,
				 struct cb_recorded_process *process);

/* Stops a running process, has it scan itself, and lets it go on. */
struct cb_error *cb_scan_running(struct cb_recorder_session *session,
				 struct cb_recorded_process *process);

/* Takes back the results of that, once they have been read. */
struct cb_error *cb_scan_forget(struct cb_recorded_process *process);

#endif
