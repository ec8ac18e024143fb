/* Takes perf's chain of addresses through passes/stack.h, allowing for what the kernel leaves out.
 */
#ifndef CALLBLAME_RECOVER_CHAIN_H
#define CALLBLAME_RECOVER_CHAIN_H

#include "passes/stack.h"
#include "passes/symbolise_process.h"
#include "sources/stack_sample.h"

struct cb_sampled_stack {
	struct cb_frames frames;
	struct cb_pc leaf;
	bool at_entry;			      /* of a probed function; the rest is set only then */
	struct cb_pc caller;		      /* the return address, if it is known exactly */
	const struct cb_stack_address *chain; /* the addresses after those two; borrowed */
	size_t chain_length;
	struct cb_pc chain_start; /* the first of them */
};

/* Whether the chain after an entry is empty or starts in unknown code, as when a function has used
 * the frame pointer as a general register. */
static inline bool cb_stack_is_broken(const struct cb_sampled_stack *stack)
{
	return !stack->chain_length || stack->chain_start.site->procedure->name->unknown;
}

/* Zero, given the first two, builds exactly the recorded chain. */
struct cb_stack_builder {
	struct cb_process_symboliser *process;
	struct cb_recovery *recovery;
	bool recover;
	/* Whether the kernel adds the caller to the chain of a uprobe on this instruction. Linux
	 * 6.12 and later do for a push, as do some patched ones before; for a landing pad, it
	 * depends on how the kernel was built. */
	enum cb_answer adds_caller_at_push, adds_caller_at_pad;
};

/* Sets `adds_caller_at_push` if the recording's kernel release, which may be "", decides it. */
void cb_stack_builder_set_kernel(struct cb_stack_builder *builder, const char *release);

/* Replaces the stack, reusing its memory. It has at least one frame. `chain` is the sample's, or
 * was unwound from its copy; `whole` tells whether that unwinding reached the root. */
struct cb_error *cb_stack_build(struct cb_stack_builder *builder,
				const struct cb_stack_sample *sample,
				const struct cb_callchain *chain, bool whole,
				struct cb_sampled_stack *stack);

#endif
