/* Takes the results of the scans for lost blocks into a profile, or says why there are none. */
#ifndef CALLBLAME_PASSES_RECORDED_LOST_H
#define CALLBLAME_PASSES_RECORDED_LOST_H

#include "callblame/profile.h"
#include "sources/recorder/trees.h"

struct cb_lost_bytes {
	uint64_t lost, direct;
};

/* Zero is empty. */
struct cb_scans {
	CB_ARRAY(struct cb_lost_bytes) by_tally; /* for the process at hand */
	uint64_t scanned, unscanned;		 /* the live bytes of such processes */
	enum cb_scan_result failure;		 /* the first, or CB_SCAN_NONE */
	char failed[CB_COMMAND_SIZE + 1], first_unscanned[CB_COMMAND_SIZE + 1];
	size_t unscanned_count;
};

/* Sets `by_tally`, to zeros if the process was not scanned. `live` is by tally too. */
struct cb_error *cb_scans_read(struct cb_scans *scans, const struct cb_trees *trees,
			       const int64_t *live, struct cb_tree *tree);

/* Removes the values if they would be too low, and says why. */
struct cb_error *cb_scans_finish(const struct cb_scans *scans, struct cb_profile *profile,
				 struct cb_tree *tree);

/* Forgets the processes that were read, and their values. */
void cb_scans_restart(struct cb_scans *scans, struct cb_tree *tree);

void cb_scans_deinit(struct cb_scans *scans);

#endif
