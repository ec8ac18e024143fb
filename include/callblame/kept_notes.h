/* Releases up to 0.2.0 kept uftrace and perf recordings, and added what those cannot show: the
 * run's losses, and the watches that it was made for. Without them, `check` would take one for
 * complete. */
#ifndef CALLBLAME_KEPT_NOTES_H
#define CALLBLAME_KEPT_NOTES_H

#include "callblame/profile.h"

/* Holds them in a uftrace directory. A perf recording has them after its own last byte. */
#define CB_KEPT_NOTES_FILE "callblame.txt"

/* Adds those at the end of an open file, if it has any. */
struct cb_error *cb_kept_notes_read(struct cb_profile *profile, int fd);

#endif
