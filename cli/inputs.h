/* Tells the kinds of input apart, and hands each to its reader. */
#ifndef CALLBLAME_CLI_INPUTS_H
#define CALLBLAME_CLI_INPUTS_H

#include "cli/command.h"

/* Adds inputs of any kind to a profile, with progress on a terminal. No paths means
 * uftrace.data, else perf.data. It calls cb_profile_prepare() itself. */
struct cb_error *cb_read_inputs(struct cb_profile *profile, const struct cb_settings *settings,
				char *const *paths, size_t count);

/* Unless WATCH is set, adds to the default list the watches that the profile was recorded with. It
 * must come before any view is made with these settings. */
struct cb_error *cb_adopt_watches(struct cb_settings *settings, const struct cb_profile *profile);

#endif
