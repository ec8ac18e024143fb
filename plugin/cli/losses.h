/* What `run` knows a recording to lack, and the recording itself cannot show. It is kept with the
 * recording, or a later `check` would take that for complete. */
#ifndef CALLBLAME_LOSSES_H
#define CALLBLAME_LOSSES_H

#include "callblame/profile.h"

/* Stores the profile's warnings with the recording at `path`, a uftrace or a perf one. */
struct cb_error *cb_losses_keep(const struct cb_profile *profile, const char *path);

/* Notes those that are stored there, if any. */
struct cb_error *cb_losses_recall(struct cb_profile *profile, const char *path);

#endif
