/* A run hands out its profile so far, to `callblame snapshot` of the same user.
 * The asker sends the pid that it is after, as 32 bits, or 0 for all. It gets one byte of
 * cb_snapshot_answer, and after CB_SNAPSHOT_FOLLOWS, a pprof profile. */
#ifndef CALLBLAME_RUN_SNAPSHOTS_H
#define CALLBLAME_RUN_SNAPSHOTS_H

#include <sys/un.h>

#include "passes/recorded.h"

enum cb_snapshot_answer { CB_SNAPSHOT_FOLLOWS, CB_SNAPSHOT_REFUSED, CB_SNAPSHOT_FAILED };

/* It is in the abstract space, and so goes with the process. */
struct sockaddr_un cb_snapshot_address(pid_t run);

/* Returns a socket that does not block, or -1. */
int cb_snapshots_listen(void);

/* Answers whoever is waiting. The profile is left as it is. */
void cb_snapshots_answer(int listener, struct cb_recorded *recorded, size_t named_watches);

#endif
