/* Restores the lambda that was inlined into std::thread's or std::function's code. With no debug
 * information, the template arguments in that code's symbol still name the lambda. */
#ifndef CALLBLAME_INVOKERS_H
#define CALLBLAME_INVOKERS_H

#include "callblame/profile.h"

/* The lambda that a frame stands for, or NULL. */
const struct cb_name *cb_invoked_by(const struct cb_frame_info *info);

/* Changes the events' trees, unless the settings ask for stacks as they were recorded. */
struct cb_error *cb_restore_invoked(struct cb_profile *profile, const struct cb_settings *settings);

#endif
