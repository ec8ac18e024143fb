/* Restores the lambda that was inlined into std::thread's or std::function's code. With no debug
 * information, the template arguments in that code's symbol still name the lambda. */
#ifndef CALLBLAME_INVOKERS_H
#define CALLBLAME_INVOKERS_H

#include "callblame/profile.h"

/* Changes the events' trees, unless the settings ask for stacks as they were recorded. */
struct cb_error *cb_restore_invoked(struct cb_profile *profile, const struct cb_settings *settings);

#endif
