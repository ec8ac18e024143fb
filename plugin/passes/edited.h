/* SOURCE shows a file as it is now, and a row's line is where the code was at the build. */
#ifndef CALLBLAME_PASSES_EDITED_H
#define CALLBLAME_PASSES_EDITED_H

#include "callblame/profile.h"

/* Fills profile->edited with the source files that are newer than their module, or than every
 * input. The inputs stand in for a module that has been rebuilt since. */
struct cb_error *cb_find_edited(struct cb_profile *profile);

#endif
