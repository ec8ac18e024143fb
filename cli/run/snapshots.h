/* A run hands out its profile so far, to `callblame snapshot` of the same user.
 *
 * The asker sends a cb_snapshot_request, and gets one byte of cb_snapshot_answer. A pprof profile
 * follows CB_SNAPSHOT_FOLLOWS. A window is first answered with CB_SNAPSHOT_BEGUN, and lasts until
 * the asker sends a byte or the run ends. */
#ifndef CALLBLAME_RUN_SNAPSHOTS_H
#define CALLBLAME_RUN_SNAPSHOTS_H

#include <sys/un.h>

#include "passes/recorded_snapshot.h"

enum cb_snapshot_flag {
	CB_SNAPSHOT_TASKS = 1 << 0,
	CB_SNAPSHOT_WINDOW = 1 << 1,
	CB_SNAPSHOT_SCAN = 1 << 2,
};

struct cb_snapshot_request {
	uint32_t pid; /* or 0 for all */
	uint32_t flags;
};

enum cb_snapshot_answer {
	CB_SNAPSHOT_FOLLOWS,
	CB_SNAPSHOT_REFUSED,
	CB_SNAPSHOT_FAILED,
	CB_SNAPSHOT_BEGUN,
};

/* It is in the abstract space, and so goes with the process. */
struct sockaddr_un cb_snapshot_address(pid_t run);

/* Zero, given the first three, is ready for cb_snapshots_listen(). */
struct cb_snapshots {
	struct cb_recorded *recorded;
	size_t named_watches;
	pid_t program;
	int listener;			   /* or -1 */
	CB_ARRAY(struct cb_asker) waiting; /* for the ends of their windows */
};

void cb_snapshots_listen(struct cb_snapshots *snapshots);

/* Answers whoever is waiting. With `last`, that ends every window. The profile is left as it is. */
void cb_snapshots_answer(struct cb_snapshots *snapshots, bool last);

/* Is called in a child process with the profile, or with the error that left it incomplete. */
typedef void cb_snapshot_delivery(void *context, struct cb_profile *profile, struct cb_error *err);

/* Has a child finish its copy of the profile. It returns once that has read the processes, so the
 * child can take its time over a slow reader or disk. */
struct cb_error *cb_snapshots_fork(struct cb_snapshots *snapshots,
				   const struct cb_snapshot_scope *scope,
				   cb_snapshot_delivery *deliver, void *context);

void cb_snapshots_deinit(struct cb_snapshots *snapshots);

#endif
