#include "sources/perf/delegation.h"

static bool takes(const struct cb_name *name, const char *type)
{
	return name->parameters && strstr(name->parameters, type);
}

static bool is_aligned(const struct cb_name *name)
{
	if (cb_is_new(name) || cb_is_delete(name))
		return takes(name, "align_val_t");
	return strstr(name->allocator->name, "align") || strstr(name->allocator->name, "valloc");
}

/* Each form of new or delete is built on those of a lower rank, and the lowest on the C library. */
static int rank(const struct cb_name *name)
{
	bool sized = cb_is_delete(name) && takes(name, "unsigned");
	if (!cb_is_new(name) && !cb_is_delete(name))
		return 0;
	return 1 + (sized || takes(name, "nothrow_t")) +
	       2 * cb_ends_with(name->form[CB_FORM_SIMPLE], "[]");
}

static enum cb_delegation to_simpler_form(const struct cb_frame_info *outer,
					  const struct cb_name *to)
{
	const struct cb_name *from = outer->function.name;
	if (rank(to) >= rank(from) || is_aligned(to) != is_aligned(from))
		return CB_NEVER;
	/* A program's own operator may have a pool. */
	bool standard = cb_frame_in_runtime_module(outer) || from->stage == CB_STAGE_STUB;
	return standard ? CB_ALWAYS : CB_SOMETIMES;
}

enum cb_delegation cb_delegation(const struct cb_frame_info *outer,
				 const struct cb_frame_info *inner)
{
	const struct cb_name *from = outer->function.name, *to = inner->function.name;
	if (cb_is_delete(from) && cb_is_delete(to))
		return to_simpler_form(outer, to);
	if (!from->allocator || !to->allocator)
		return CB_NEVER;
	bool to_malloc = cb_is_allocator(to, "malloc");
	if (cb_is_new(from))
		return cb_is_new(to) || is_aligned(to) || to_malloc ? to_simpler_form(outer, to)
								    : CB_NEVER;
	bool array = cb_is_allocator(from, "reallocarray");
	if (array && cb_is_allocator(to, "realloc"))
		return CB_ALWAYS;
	/* For a null pointer, or an alignment that malloc gives anyway. */
	bool may = array || cb_is_allocator(from, "realloc") || is_aligned(from);
	return may && to_malloc ? CB_SOMETIMES : CB_NEVER;
}

struct cb_error *cb_prior_hit_of(struct cb_prior_hits *hits, uint64_t tid,
				 struct cb_prior_hit **ret)
{
	return CB_KEYED_GET(&hits->by_thread, &tid, sizeof(tid), ret);
}

struct cb_error *cb_prior_hit_replace(struct cb_prior_hit *last, const struct cb_allocator_hit *hit,
				      const void *chain, size_t size, const cb_frame *frames,
				      size_t count, bool nested)
{
	size_t kept = nested ? last->frames.count : 0;
	CB_TRY(CB_RESERVE(&last->frames, count + kept));
	memmove(last->frames.items + count, last->frames.items, kept * sizeof(*frames));
	memcpy(last->frames.items, frames, count * sizeof(*frames));
	last->frames.count = count + kept;
	last->hit = *hit;
	cb_buf_truncate(&last->chain, 0);
	cb_buf_add(&last->chain, chain, size);
	return cb_buf_check(&last->chain);
}

void cb_prior_hits_deinit(struct cb_prior_hits *hits)
{
	CB_EACH (last, &hits->by_thread) {
		free((*last)->frames.items);
		cb_buf_deinit(&(*last)->chain);
	}
	CB_KEYED_DEINIT(&hits->by_thread);
}
