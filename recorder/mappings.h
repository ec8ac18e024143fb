/* Logs the calls that change the address space: see mapping_log.h. The command keeps the ranges. */
#ifndef CALLBLAME_RECORDER_MAPPINGS_H
#define CALLBLAME_RECORDER_MAPPINGS_H

#include "recorder/thread.h"

/* For a system call with this number and these arguments. Returns whether cb_mapping_end() must
 * follow it, with `result` set as libc's wrapper sets it. */
bool cb_mapping_begin(struct cb_call *call, long number, const uintptr_t *arguments);
void cb_mapping_end(struct cb_call *call, long number);

/* Gives the thread a log with room for an event. False if there is none to be had. */
bool cb_mapping_reserve(struct cb_thread *thread);

#endif
