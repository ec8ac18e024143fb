/* The scan for lost blocks: a conservative mark and sweep that frees nothing. One thread runs it
 * while the command holds the others: see callblame/scan.h and docs/recorder.md. */
#ifndef CALLBLAME_RECORDER_LOST_SCAN_H
#define CALLBLAME_RECORDER_LOST_SCAN_H

#include "recorder/thread.h"

/* Scans if the process is CB_SCANNING, and then makes it CB_DISMISSED. `own` is the calling thread
 * unless the brief has it. It needs signals blocked, and a stack with room for a signal. */
void cb_scan(struct cb_process *process, const struct cb_call *call,
	     const struct cb_held_thread *own);

#endif
