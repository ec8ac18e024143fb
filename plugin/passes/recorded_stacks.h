/* Takes the recorder's trees of addresses through passes/stack.h, and into a profile. Each stack is
 * followed outwards only as far as a node that is placed already. */
#ifndef CALLBLAME_PASSES_RECORDED_STACKS_H
#define CALLBLAME_PASSES_RECORDED_STACKS_H

#include "passes/stack.h"
#include "sources/recorder/files.h"
#include "sources/recorder/trees.h"

/* What all processes share. Zero, given the first three, is ready. */
struct cb_stack_placer {
	struct cb_recovery *recovery;
	const struct cb_recorded_files *files;
	struct cb_event *event;
	struct cb_keyed_site *recent; /* by a hash of the key */
	/* The stack at hand. */
	struct cb_frames frames;
	CB_ARRAY(struct cb_unplaced) path;
};

/* Sets *ret to the node for the calls of a tally, or to CB_ROOT if another tally has them too, or
 * its stack is damaged. It keeps its placements in the trees' notes. */
struct cb_error *cb_place_tally(struct cb_stack_placer *placer, struct cb_trees *trees,
				size_t tally, cb_node *ret);

void cb_stack_placer_deinit(struct cb_stack_placer *placer);

#endif
