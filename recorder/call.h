/* A call to a hooked function, from its entry to its return. */
#ifndef CALLBLAME_RECORDER_CALL_H
#define CALLBLAME_RECORDER_CALL_H

#include "recorder/blocks.h"
#include "recorder/machine.h"

/* What a call to mmap, mremap or munmap keeps until it returns: see cb_mapping_event. */
struct cb_mapping_call {
	uint64_t after, old_size, size;
};

/* What a call to an allocator keeps under `run --sample`. */
struct cb_sampled_call {
	uint8_t old, new;  /* the samples that each block is in */
	uint32_t progress; /* of the sampling, when the function was entered */
};

/* The handler's frame. handler.S knows its layout. */
struct cb_call {
	CB_CALL_REGISTERS; /* with `arguments`, `result` and `bp` among them */
	/* The hooked function's frame overwrites the fields above. The rest last until it returns.
	 */
	const struct cb_hook *hook;
	struct cb_thread *thread; /* NULL unless cb_call_begin() has asked for the end */
	struct cb_tally *tally;
	uint64_t size;	   /* CB_NO_SIZE or more if the block is not this call's to track */
	uintptr_t operand; /* see cb_rule_operand() */
	union {
		struct {
			struct cb_block old; /* the block that a realloc replaces */
			union {
				bool temporary; /* freeing `old` counts as a temporary allocation */
				struct cb_sampled_call sample;
			};
		};
		struct cb_mapping_call mapping;
		int wait_status; /* for a wait4 whose caller wants none */
	};
	/* The stub's own return address and the function's, and what the caller has on its stack.
	 */
	const uint8_t *stub;
	uintptr_t return_address;
	uintptr_t stack_arguments[];
};

/* A call from one C allocator to another, as from realloc to malloc, is not counted. */
static inline bool cb_call_is_internal(const struct cb_call *call, const struct cb_call *outer)
{
	return !outer->hook->rule.forwards && cb_rule_uses_heap(&call->hook->rule);
}

/* Counts a call. Returns whether cb_call_end() must follow the function, with `result` set. */
bool cb_call_begin(struct cb_call *call, const struct cb_hook *hook);
void cb_call_end(struct cb_call *call);

/* Only counts a call, whose `hook` is set and gives no block. */
void cb_call_count(struct cb_call *call);

#endif
