/* Probe events in `perf script` text: their sizes, and which of their stacks are whole.
 *
 * A stack that was unwound from DWARF has the direct caller, and a chain of frame pointers mostly
 * lacks it. The text does not say which it holds, so each stack needs evidence of its own. */
#include "sources/text/perf_probe.h"

#include "sources/text/entry.h"
#include "sources/text/stack.h"

/* A printed address may be relative to its file, which leaves only these bits as they were. */
#define PAGE_BITS 0xfff

/* In the tree of waiting hits, this and a question's id stand for a gap that may yet close. */
#define QUESTION (UINT32_C(1) << 31)

/* kmem:kmalloc, kmem:kmem_cache_alloc and their kin. */
static bool is_kernel_allocation(const struct cb_perf_header *header)
{
	return cb_span_starts(header->event, "kmem:") && cb_span_find(header->rest, " bytes_req=");
}

bool cb_perf_is_probe(const struct cb_perf_header *header)
{
	if (is_kernel_allocation(header))
		return true;
	/* "(ADDRESS)" comes first at an entry, and "(ADDRESS <- ADDRESS)" at a return. */
	struct cb_span rest = header->rest, word = cb_span_word(&rest);
	if (cb_span_take(&word, "(") && cb_span_find(header->event, ":"))
		return cb_span_take_back(&word, ")") && cb_span_all(word, cb_is_hex);
	return cb_span_starts(header->event, "probe") && cb_span_find(header->event, ":") &&
	       !cb_span_ends(header->event, "__return");
}

bool cb_perf_is_uncounted(const struct cb_perf_header *header)
{
	struct cb_span fields = header->rest;
	return cb_span_find(fields, " frame=") && !cb_span_find(fields, " size=") &&
	       (cb_span_find(fields, " block=") || cb_span_find(fields, " result="));
}

static struct cb_error *make_frame(struct cb_text *text, struct cb_span name, cb_frame *ret)
{
	struct cb_text_symbol symbol = { .name = name };
	cb_symbol_take_offset(&symbol, false);
	return cb_symbol_frame(text->profile, &symbol, ret);
}

struct cb_error *cb_perf_hit_init(struct cb_text *text, struct cb_perf_hit *hit,
				  const struct cb_perf_header *header, uint64_t calls)
{
	*hit = (struct cb_perf_hit){ .calls = calls, .tid = header->tid, .count = 1 };
	bool bad_count = false;
	struct cb_span call_site = { 0 };
	for (struct cb_span rest = header->rest; !cb_span_empty(rest);) {
		struct cb_span word = cb_span_word(&rest);
		if (cb_span_take(&word, "caller=")) {
			hit->has_caller = cb_span_integer(word, &hit->caller);
		} else if (cb_span_take(&word, "size=") || cb_span_take(&word, "bytes=") ||
			   cb_span_take(&word, "bytes_req=")) {
			hit->has_size = cb_span_integer(word, &hit->size);
		} else if (cb_span_take(&word, "count=") || cb_span_take(&word, "nmemb=")) {
			hit->has_count = true;
			bad_count = !cb_span_integer(word, &hit->count);
		} else if (cb_span_take(&word, "call_site=")) {
			call_site = word;
		}
	}
	hit->has_size &= !bad_count;
	hit->allocates = is_kernel_allocation(header);
	if (!hit->allocates)
		return NULL;
	CB_TRY(make_frame(text, cb_span(header->event.start + strlen("kmem:"), header->event.end),
			  &hit->allocator));
	return make_frame(text, call_site, &hit->call_site);
}

/* perf's unwinder prints each return address less one. glibc's outermost frames on x86-64 are
 * written in assembly, so their few true offsets are known, and these are one short of them. */
bool cb_perf_is_unwound_root(const struct cb_text_symbol *symbol)
{
	uint64_t offset = symbol->offset;
	if (cb_span_is(symbol->name, "_start"))
		return offset == 0x20 || offset == 0x24 || offset == 0x2d;
	return cb_span_ends(symbol->name, "clone3") && (offset == 0x2b || offset == 0x2f);
}

void cb_perf_hit_see(struct cb_perf_hit *hit, const struct cb_cached *line, size_t depth)
{
	if (!depth) {
		hit->address = line->address;
		hit->past_entry = line->offset;
	}
	/* Inlined functions share the address of the one that holds them. */
	if (depth == hit->probed_frames && line->address == hit->address) {
		hit->probed_frames += line->count;
	} else if (depth == hit->probed_frames) {
		hit->next_address = line->address;
		hit->next_offset = line->offset;
	}
	hit->unwound |= depth && line->unwound_root;
}

void cb_perf_evidence_deinit(struct cb_perf_evidence *evidence)
{
	cb_map_deinit(&evidence->questions);
	free(evidence->answers.items);
}

enum question {
	/* Did an unwound stack have this second frame too? An unwinder prints one less than the
	 * return address, and no call ends there, so a frame pointer never leads to it. */
	ONLY_UNWOUND,
	/* Did caller= agree in each of this thread's hits here? One match could be chance. */
	ALWAYS_AGREES,
};

static struct cb_error *ask(struct cb_perf_evidence *evidence, enum question question, uint64_t who,
			    uint64_t where, uint32_t *ret)
{
	const uint64_t key[] = { question, who, where };
	CB_TRY(cb_map_add(&evidence->questions, key, sizeof(key), ret));
	return *ret < evidence->answers.count
		       ? NULL
		       : CB_PUSH(&evidence->answers, question == ALWAYS_AGREES);
}

/* Closes the gap at an index if the stack is whole, or else makes it wait for an answer. */
static struct cb_error *weigh(struct cb_text *text, struct cb_perf_evidence *evidence,
			      const struct cb_perf_hit *hit, size_t gap)
{
	uint32_t id;
	bool whole = hit->unwound ||
		     (cb_entry_in_kernel(hit->address) && cb_entry_in_kernel(hit->next_address));
	if (!whole && hit->has_caller && !hit->past_entry) {
		CB_TRY(ask(evidence, ALWAYS_AGREES, hit->tid, hit->address, &id));
		/* 0 where the kernel put the caller in, 1 after unwinding. */
		evidence->answers.items[id] &= ((hit->caller - hit->next_address) & PAGE_BITS) <= 1;
	} else {
		/* An offset is the same in every process. */
		CB_TRY(ask(evidence, ONLY_UNWOUND, text->stack.items[gap + 1],
			   hit->next_offset ? hit->next_offset : hit->next_address, &id));
		evidence->answers.items[id] |= hit->unwound;
	}
	text->stack.items[gap] = QUESTION | id;
	if (whole)
		cb_text_remove(text, gap, 1);
	return NULL;
}

/* `new[]` jumps to `new`, and realloc(NULL) to malloc, so no stack shows the outer one. With probes
 * on both, the thread's previous hit does: it has the same stack but for the leaf. */
static struct cb_error *nest_in_prior_hit(struct cb_text *text, struct cb_prior_hits *prior_hits,
					  const struct cb_perf_hit *hit)
{
	const cb_frame *frames = text->stack.items;
	const struct cb_frame_info *leaf = cb_profile_info(text->profile, frames[0]);
	if (hit->past_entry || hit->calls != 1 || !cb_may_delegate(leaf))
		return NULL;
	struct cb_prior_hit *last;
	CB_TRY(cb_prior_hit_of(prior_hits, hit->tid, &last));
	const struct cb_allocator_hit now = { hit->has_caller ? hit->caller : 0,
					      .next_address = hit->next_address };
	size_t size = (text->stack.count - 1) * sizeof(*frames);
	enum cb_delegation delegation = CB_NEVER;
	if (last->frames.count && last->hit.next_address == now.next_address &&
	    cb_prior_hit_has_chain(last, frames + 1, size))
		delegation =
			cb_delegation(cb_profile_info(text->profile, last->frames.items[0]), leaf);
	bool same_call =
		now.caller && last->hit.caller ? now.caller == last->hit.caller : hit->unwound;
	bool nested = delegation == CB_ALWAYS || (delegation == CB_SOMETIMES && same_call);
	CB_TRY(cb_prior_hit_replace(last, &now, frames + 1, size, frames,
				    nested ? 1 : text->stack.count, nested));
	text->stack.count = 0;
	CB_EACH (frame, &last->frames)
		CB_TRY(cb_text_push(text, *frame));
	return NULL;
}

/* Leaves the probed function as the leaf, and decides what stands for its caller. */
static struct cb_error *shape_stack(struct cb_text *text, struct cb_perf_probe *probe,
				    struct cb_prior_hits *prior_hits,
				    struct cb_perf_evidence *evidence,
				    const struct cb_perf_hit *hit)
{
	size_t outer = text->stack.count - hit->probed_frames;
	/* Past the entry, the inlined code is what was probed. */
	size_t kept = hit->past_entry ? hit->probed_frames - 1 : 0;
	CB_TRY(cb_entry_add_gap(text, kept, hit->probed_frames - kept));
	CB_TRY(nest_in_prior_hit(text, prior_hits, hit));
	probe->lacking |= !outer && !hit->unwound;
	return outer ? weigh(text, evidence, hit, text->stack.count - outer - 1) : NULL;
}

struct cb_error *cb_perf_probe_add(struct cb_text *text, struct cb_perf_probe *probe,
				   struct cb_prior_hits *prior_hits,
				   struct cb_perf_evidence *evidence, const struct cb_perf_hit *hit)
{
	struct cb_event *event = &probe->hits;
	bool sized = hit->has_size;
	uint64_t count = 1;
	if (hit->allocates) {
		event->allocates = true;
		if (!text->stack.count)
			CB_TRY(cb_text_push(text, hit->allocator));
		if (text->stack.count == 1)
			CB_TRY(cb_text_push(text, hit->call_site));
	} else if (text->stack.count) {
		CB_TRY(shape_stack(text, probe, prior_hits, evidence, hit));
		const struct cb_name *name =
			cb_profile_info(text->profile, text->stack.items[0])->function.name;
		/* One factor of calloc's size is no size. */
		bool product = name->allocator && name->allocator->rule.count;
		sized &= !product || hit->has_count;
		count = product ? hit->count : 1;
	} else {
		probe->nameless = true;
	}
	cb_node node;
	CB_TRY(cb_text_place(text, event, &node));
	CB_TRY(cb_tree_add(&event->tree, node, CB_CALLS, hit->calls));
	return sized ? cb_profile_size(text->profile, event, node, hit->size, count, hit->calls)
		     : NULL;
}

struct verdicts {
	const struct cb_perf_evidence *evidence;
	cb_frame gap;
	bool lacking;
};

static bool answer(void *context, cb_frame *frame)
{
	struct verdicts *verdicts = context;
	if (!(*frame & QUESTION))
		return true;
	bool whole = verdicts->evidence->answers.items[*frame & ~QUESTION];
	*frame = verdicts->gap;
	verdicts->lacking |= !whole;
	return !whole;
}

struct cb_error *cb_perf_probe_finish(struct cb_text *text, const struct cb_perf_probe *probe,
				      const struct cb_perf_evidence *evidence,
				      struct cb_event *event)
{
	struct verdicts verdicts = { evidence, .lacking = probe->lacking };
	event->allocates |= probe->hits.allocates;
	CB_TRY(cb_profile_gap(text->profile, &verdicts.gap));
	CB_TRY(cb_text_add_tree(&event->tree, &probe->hits.tree, answer, &verdicts));
	if (probe->nameless)
		return cb_profile_note(
			text->profile, CB_LOSS,
			"%s: hits of %s have no stack, so their function is [unknown]; "
			"record with `perf record -g`, and run `callblame perf.data`",
			text->lines->path, event->name);
	return verdicts.lacking
		       ? cb_entry_warn(text, "`callblame perf.data` recovers it from the recording")
		       : NULL;
}

void cb_perf_probe_deinit(struct cb_perf_probe *probe)
{
	cb_tree_deinit(&probe->hits.tree);
}
