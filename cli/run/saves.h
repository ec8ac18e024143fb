/* `run --every`: saves the profile while the program runs. */
#ifndef CALLBLAME_RUN_SAVES_H
#define CALLBLAME_RUN_SAVES_H

#include "cli/run/snapshots.h"

/* Zero saves nothing. */
struct cb_saves {
	const char *keep;		  /* with %p and %t */
	uint64_t interval;		  /* nanoseconds, as all times here */
	uint64_t period_start, next_look; /* since the run began */
	/* At the last save: the program's anonymous memory, and the used share of its cgroup. */
	uint64_t resident;
	double fullness;
	bool busy;   /* a child is saving */
	int outcome; /* a pipe from that child */
	bool failing;
	bool awaited; /* a process waits for the save that was started last */
};

/* Starts a save if one is due. A failure is a warning. */
void cb_saves_step(struct cb_saves *saves, struct cb_snapshots *snapshots);

/* Waits for the save that is under way, so that it cannot replace a later one. */
void cb_saves_finish(struct cb_saves *saves);

#endif
