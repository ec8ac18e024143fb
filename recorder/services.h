/* What the recorder does at the functions of libc and the loader that it hooks for itself. */
#ifndef CALLBLAME_RECORDER_SERVICES_H
#define CALLBLAME_RECORDER_SERVICES_H

#include "recorder/call.h"

/* Returns what the handler does next. cb_service_end() follows CB_RUN_AND_END. */
int cb_service_begin(struct cb_call *call, const struct cb_hook *hook);
void cb_service_end(struct cb_call *call);

/* Whether the call may execute a program, which inherits the mask of signals. */
bool cb_service_executes(const struct cb_call *call, const struct cb_hook *hook);

#endif
