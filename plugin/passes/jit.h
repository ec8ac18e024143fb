/* Names the code that a runtime made under `run`, from its process's /tmp/perf-PID.map. That has to
 * wait for the report, since Java writes its map as it exits. */
#ifndef CALLBLAME_PASSES_JIT_H
#define CALLBLAME_PASSES_JIT_H

#include <time.h>

#include "callblame/profile.h"

/* The module for a process's code that is in no file. A map that is older than `since` is left
 * from another process with that id. */
struct cb_error *cb_jit_module(struct cb_profile *profile, uint32_t pid, time_t since,
			       const struct cb_module **ret);

/* Names the frames of those modules, by their addresses. */
struct cb_error *cb_name_jitted(struct cb_profile *profile);

#endif
