/* One allocator hands its work to another, and a tail call or a reused frame pointer hides that
 * from the inner one's stack. Unless a reader puts it back, the allocation counts twice. */
#ifndef CALLBLAME_PERF_DELEGATION_H
#define CALLBLAME_PERF_DELEGATION_H

#include "callblame/profile.h"

enum cb_delegation { CB_NEVER, CB_SOMETIMES, CB_ALWAYS };

/* Whether a call to the function `outer` leads to `inner`. */
enum cb_delegation cb_delegation(const struct cb_frame_info *outer,
				 const struct cb_frame_info *inner);

static inline bool cb_is_allocator(const struct cb_name *name, const char *which)
{
	return name->allocator && !strcmp(name->allocator->name, which);
}

static inline bool cb_is_new(const struct cb_name *name)
{
	return name->allocator && cb_starts_with(name->allocator->name, "operator new");
}

static inline bool cb_is_delete(const struct cb_name *name)
{
	return cb_starts_with(name->form[CB_FORM_SIMPLE], "operator delete");
}

/* Whether a probe's hit on this frame is worth pairing with the thread's next. A runtime
 * library's stub is not: the function itself follows. */
static inline bool cb_may_delegate(const struct cb_frame_info *info)
{
	return (info->function.name->allocator || cb_is_delete(info->function.name)) &&
	       !(info->function.name->stage == CB_STAGE_STUB && cb_frame_in_runtime_module(info));
}

struct cb_frames {
	cb_frame *items; /* leaf first */
	size_t count, capacity;
};

struct cb_procedure;

/* A probe's hit on an allocator. Whatever is not known is 0. */
struct cb_allocator_hit {
	uint64_t caller; /* the return address */
	uint64_t probe;	 /* tells the probes apart */
	struct cb_procedure *function;
	bool sized;
	uint64_t bytes;
	uint64_t next_address; /* in `perf script` text: that of the frame after the leaf */
};

/* A thread's latest hit, which may lead to its next. */
struct cb_prior_hit {
	struct cb_allocator_hit hit;
	struct cb_frames frames; /* empty before the first */
	struct cb_buf chain;	 /* what was recorded of its callers, in the source's own form */
};

/* Zero is empty. */
struct cb_prior_hits {
	CB_KEYED(struct cb_prior_hit) by_thread;
};

struct cb_error *cb_prior_hit_of(struct cb_prior_hits *hits, uint64_t tid,
				 struct cb_prior_hit **ret);

static inline bool cb_prior_hit_has_chain(const struct cb_prior_hit *last, const void *chain,
					  size_t size)
{
	return size == last->chain.length && (!size || !memcmp(chain, last->chain.data, size));
}

/* Makes a hit the latest. Its stack is `count` frames, followed by those of the hit before if it
 * is `nested` in that. count_once.c then sees one allocator inside the other. */
struct cb_error *cb_prior_hit_replace(struct cb_prior_hit *last, const struct cb_allocator_hit *hit,
				      const void *chain, size_t size, const cb_frame *frames,
				      size_t count, bool nested);

void cb_prior_hits_deinit(struct cb_prior_hits *hits);

#endif
