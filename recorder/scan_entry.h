/* The ways into a scan for lost blocks. */
#ifndef CALLBLAME_RECORDER_SCAN_ENTRY_H
#define CALLBLAME_RECORDER_SCAN_ENTRY_H

#include "recorder/call.h"

/* For the hooks on exit() and makecontext(). */
void cb_scan_note_exit(const struct cb_call *call);
void cb_scan_note_context(const struct cb_call *call);

/* For the hook on exit_group. */
void cb_scan_at_exit(struct cb_call *call);

#endif
