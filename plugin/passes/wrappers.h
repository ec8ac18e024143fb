/* Wrappers: functions that only pass an allocation on to their caller. docs/settings.md states the
 * rule. */
#ifndef CALLBLAME_WRAPPERS_H
#define CALLBLAME_WRAPPERS_H

#include "callblame/view.h"

/* Sets marks[frame] for each frame of a wrapper, and clears none. It reads the
 * events' own trees, so no filter changes the answer. */
struct cb_error *cb_mark_wrappers(struct cb_profile *profile, const struct cb_watches *watches,
				  uint8_t *marks);

#endif
