/* Finds the blocks that the C and C++ runtimes keep for themselves, which are not leaks. It uses
 * only the stack, so it also works for a program that was killed or is still running. */
#ifndef CALLBLAME_PASSES_RUNTIME_BLOCKS_H
#define CALLBLAME_PASSES_RUNTIME_BLOCKS_H

#include "passes/recover/code.h"

/* Zero, given `code`, is ready. */
struct cb_runtime_blocks {
	struct cb_code_index *code;
	struct cb_map searched;	     /* the libraries whose tail calls have been listed */
	struct cb_map tail_callees;  /* the functions that those calls lead to */
	CB_ARRAY(uint8_t) constants; /* by frame: the known strings that a nameless function uses */
};

/* `node` is an outermost allocator's, and `bytes` of its blocks are live. */
struct cb_error *cb_runtime_keeps(struct cb_runtime_blocks *blocks, const struct cb_tree *tree,
				  cb_node node, uint64_t bytes, bool *ret);

void cb_runtime_blocks_deinit(struct cb_runtime_blocks *blocks);

#endif
