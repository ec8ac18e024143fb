/* One sample or probe hit, as a source that records addresses states it. */
#ifndef CALLBLAME_SOURCES_STACK_SAMPLE_H
#define CALLBLAME_SOURCES_STACK_SAMPLE_H

#include "binary/unwind_rules.h"
#include "callblame/profile.h"
#include "sources/address_space.h"
#include "sources/heap_step.h"

/* Has no padding, so chains compare as bytes. */
struct cb_stack_address {
	uint64_t address;
	uint64_t kind; /* enum cb_address_kind */
};

/* Leaf first. */
struct cb_callchain {
	struct cb_stack_address *items;
	size_t count, capacity;
};

/* The top of a stack, and the registers that unwinding starts from. */
struct cb_stack_copy {
	struct cb_registers registers;
	const uint8_t *bytes; /* from the stack pointer upwards; NULL if the copy is missing */
	uint64_t size;
	bool full; /* it has the size that was asked for: the kernel stops at an untouched page */
};

/* A function may have several names. This is the one that it was hooked or probed for. */
struct cb_hooked_name {
	const char *raw;
	bool indirect; /* an IFUNC, whose implementation other IFUNCs may share */
	bool fixed;    /* no call renames it: an allocator's own strdup counts as malloc */
};

enum cb_stack_method {
	CB_STACK_NONE,		 /* the chain has only the leaf */
	CB_STACK_FRAME_POINTERS, /* it lacks the callers of functions with no frame */
	CB_STACK_HARDWARE,	 /* the CPU's own call stack, which leaves nothing out */
	CB_STACK_COPY,		 /* `copy` has to be unwound from the chain's last address */
};

/* A source that counts repeats may number each new stack, and give that number again with them. */
struct cb_ticket {
	uint16_t number; /* 0 is none. Numbers are used anew. */
	bool again;
};

/* Whatever is unknown is 0. Its pointers need last only until the next sample. */
struct cb_stack_sample {
	struct cb_event *event;
	struct cb_task task;
	uint64_t period;
	struct cb_address_space space;

	enum cb_stack_method method;
	const struct cb_callchain *chain; /* never empty */
	const struct cb_stack_copy *copy;
	const struct cb_arch *arch; /* known if there is a `copy` or a `link` */
	/* arm64's link register, for a sampled frame-pointer chain that starts in user code. */
	uint64_t link;
	bool in_user_code;
	bool at_depth_limit;
	/* Further equal samples, under UINT16_MAX and never of a probe. `period` includes theirs.
	 */
	uint16_t repeats;
	struct cb_ticket ticket;

	/* For an event of kind CB_EVENT_PROBE. */
	struct {
		uint64_t id;	     /* tells the probes apart */
		bool uprobe;	     /* the kernel may have added the caller to its chain */
		uint64_t function;   /* that is returning, in a return probe */
		uint64_t caller;     /* the return address */
		uint64_t symbol_crc; /* cb_symbol_crc() of the name that was probed */
		bool has_size, has_count;
		uint64_t size, count;
	} probe;

	/* What the hit does to the heap. Any step but an allocation has no stack, and is no call. A
	 * pointer, since gcc copies a struct of over 256 bytes with a slow `rep movs`. */
	const struct cb_heap_step *step;
	struct cb_heap_steps earlier_steps; /* of tasks, since the last such hit */

	struct {
		bool recorded, known;
		uint32_t cpu_node, memory_node;
	} numa;
};

#endif
