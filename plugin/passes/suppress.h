/* Takes blocks out of the leaks: those that a runtime set up, and those that SUPPRESS names. */
#ifndef CALLBLAME_PASSES_SUPPRESS_H
#define CALLBLAME_PASSES_SUPPRESS_H

#include "passes/marks.h"
#include "passes/recover/code.h"

/* Zero, given `code`, is ready. */
struct cb_runtime_blocks {
	struct cb_code_index *code;
	/* The functions that libc's matching exports jump to, and the libraries that were searched.
	 */
	struct cb_map tail_callees, searched;
	struct cb_suppressions rules;
	CB_ARRAY(uint8_t) matches; /* by frame */
};

/* Sets *ret to whether the built-in list hides one process's `live` blocks from the allocator at
 * `node`. It uses only the stack, so it also works for a program that was killed or still runs. */
struct cb_error *cb_runtime_keeps(struct cb_runtime_blocks *blocks, const struct cb_tree *tree,
				  cb_node node, uint64_t live, bool *ret);

void cb_runtime_blocks_deinit(struct cb_runtime_blocks *blocks);

/* Marks the nodes whose leaks SUPPRESS hides. Notes their total, and the rules that hide none. */
struct cb_error *cb_suppress(const struct cb_views *views, const struct cb_event *event,
			     uint8_t *marks);

#endif
