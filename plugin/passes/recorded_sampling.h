/* What `run --sample` adds to the reading of a run. recorder/sampling.c takes the samples. */
#ifndef CALLBLAME_PASSES_RECORDED_SAMPLING_H
#define CALLBLAME_PASSES_RECORDED_SAMPLING_H

#include "callblame/profile.h"

/* Says that the profile holds estimates, and how good they are, if it has a sampling period. */
struct cb_error *cb_note_sampling(struct cb_profile *profile);

/* The recorder samples the innermost allocator, and a block belongs to the outermost. Returns the
 * node of that, or CB_ROOT if the stack has none. */
cb_node cb_outermost_allocator(const struct cb_profile *profile, const struct cb_tree *tree,
			       cb_node node);

/* Returns the first allocator from `node` outwards that an exact run would count beneath `outer`,
 * as it does malloc beneath operator new. It is `outer` if there is none. */
cb_node cb_forwarded_allocator(const struct cb_profile *profile, const struct cb_tree *tree,
			       cb_node node, cb_node outer);

#endif
