#include "passes/collect.h"

#include <inttypes.h>
#include <xxhash.h>

#include "passes/unseen.h"
#include "sources/perf/heap_steps.h"

#define CACHED_STACKS (1u << 15)

void cb_collector_init(struct cb_collector *collector, struct cb_profile *profile, bool recover,
		       const char *kernel)
{
	collector->profile = collector->symboliser.profile = profile;
	collector->symboliser.prefetch = &collector->prefetch;
	collector->process.symboliser = &collector->symboliser;
	/* A fresh page that is read before it is written faults twice. */
	explicit_bzero(collector->process.recent, sizeof(collector->process.recent));
	collector->recovery.code.symboliser = &collector->symboliser;
	collector->unwinder.process = &collector->process;
	collector->nesting.code = &collector->recovery.code;
	collector->builder = (struct cb_stack_builder){ &collector->process, &collector->recovery,
							.recover = recover };
	cb_stack_builder_set_kernel(&collector->builder, kernel);
}

static struct cb_error *build_stack(struct cb_collector *collector,
				    const struct cb_stack_sample *sample,
				    const struct cb_callchain *chain)
{
	return cb_stack_build(&collector->builder, sample, chain,
			      collector->unwinder.end == CB_REACHED_ROOT, &collector->stack);
}

/* Whether perf_event_max_stack cut the stack. A broken chain can reach that limit too, but its last
 * frame has no name. */
static bool is_too_deep(const struct cb_collector *collector, const struct cb_stack_sample *sample)
{
	const struct cb_frames *frames = &collector->stack.frames;
	return sample->at_depth_limit &&
	       !cb_profile_info(collector->profile, frames->items[frames->count - 1])
			->function.name->unknown;
}

/* `perf probe malloc` also probes libc's own stubs, unasked, and perf mixes up their names. */
static bool is_stub_in_libc(const struct cb_procedure *procedure)
{
	return cb_procedure_is_stub(procedure) && procedure->dso->module->libc;
}

/* Whether the caller's row will be a bare [unknown]. */
static bool lacks_named_caller(const struct cb_collector *collector)
{
	const struct cb_frames *frames = &collector->stack.frames;
	bool unknown = false;
	for (size_t i = 1; i < frames->count; i++) {
		const struct cb_frame_info *info =
			cb_profile_info(collector->profile, frames->items[i]);
		if (cb_frame_is_runtime(info))
			continue;
		if (!info->function.name->unknown)
			return false;
		unknown |= !cb_frame_path(info);
	}
	return unknown;
}

static const char *advice_for(const struct cb_collector *collector, enum cb_stack_method method)
{
	if (method != CB_STACK_COPY)
		return "frame-pointer stacks break off in code built without "
		       "-fno-omit-frame-pointer (for Rust, -C force-frame-pointers=yes), as system "
		       "libraries are; record again with --call-graph dwarf";
	if (collector->unwinder.end == CB_COPY_TOO_SHORT)
		return "the copy of the stack ends too soon; run again with a longer one, up to "
		       "--call-graph dwarf,65528";
	if (collector->unwinder.end == CB_UNWINDING_STUCK)
		return "unwinding stopped at a missing file, code with no unwind tables or a large "
		       "unused buffer; with frame pointers, --call-graph fp may get further";
	return NULL;
}

static struct cb_error *add_allocation(struct cb_collector *collector,
				       const struct cb_stack_sample *sample,
				       const struct cb_name *name, cb_node node)
{
	struct cb_heap_step step = *sample->step;
	step.node = node;
	if (step.heap)
		return NULL; /* of a pool that WATCH does not name now */
	if (step.kind)
		return cb_lifetimes_step(&collector->lifetimes, &step);
	if (!name->allocator || collector->lifetimes.unpaired)
		return NULL;
	collector->lifetimes.unpaired = name;
	return *sample->event->name
		       ? cb_blank_blocks(collector->profile, sample->event, CB_PERF_RECIPE)
		       : NULL;
}

static bool is_pool_call(const struct cb_collector *collector, const struct cb_stack_sample *sample)
{
	if (!sample->step->heap || !collector->settings)
		return false;
	const struct cb_frame_info *leaf =
		cb_profile_info(collector->profile, collector->stack.frames.items[0]);
	return cb_watches_pool_rule(&collector->settings->watch, &leaf->function).pool ==
	       sample->step->heap;
}

static struct cb_error *add_pool_call(struct cb_collector *collector,
				      const struct cb_stack_sample *sample)
{
	struct cb_heap_step step = *sample->step;
	const struct cb_frames *frames = &collector->stack.frames;
	struct cb_event *pool;
	CB_TRY(cb_lifetimes_pool(&collector->lifetimes, step.heap, &pool));
	CB_TRY(cb_profile_task(collector->profile, pool, &sample->task, &step.node));
	CB_TRY(cb_stack_descend(frames, frames->count, 0, &pool->tree, &step.node));
	return cb_lifetimes_step(&collector->lifetimes, &step);
}

static struct cb_error *add_call(struct cb_collector *collector,
				 const struct cb_stack_sample *sample,
				 const struct cb_callchain *chain)
{
	CB_TRY(build_stack(collector, sample, chain));
	collector->too_deep += is_too_deep(collector, sample);
	struct cb_sampled_stack *stack = &collector->stack;
	const struct cb_procedure *probed = stack->leaf.site->procedure;
	if (collector->builder.recover && is_stub_in_libc(probed))
		return NULL;

	if (is_pool_call(collector, sample))
		return add_pool_call(collector, sample);

	const struct cb_allocator *allocator = probed->name->allocator;
	bool counted = allocator && allocator->rule.count;
	bool sized = sample->probe.has_size && (!counted || sample->probe.has_count);
	uint64_t size = sample->probe.size, count = counted ? sample->probe.count : 1;

	/* With a period above 1, the prior hit need not be the prior call. */
	if (stack->at_entry && sample->period == 1 && cb_may_delegate(probed->info)) {
		const struct cb_allocator_hit hit = { stack->caller.address, sample->probe.id,
						      stack->leaf.site->procedure, sized,
						      .bytes = size * count };
		bool repeat;
		CB_TRY(cb_nesting_apply(&collector->nesting, sample->task.tid, &hit, stack,
					&repeat));
		if (repeat && !*sample->event->name)
			return NULL;
	}
	if (!collector->advice && stack->at_entry && sample->method != CB_STACK_NONE &&
	    lacks_named_caller(collector))
		collector->advice = advice_for(collector, sample->method);
	cb_node node;
	CB_TRY(cb_profile_task(collector->profile, sample->event, &sample->task, &node));
	CB_TRY(cb_stack_descend(&collector->stack.frames, stack->frames.count, 0,
				&sample->event->tree, &node));
	CB_TRY(cb_tree_add(&sample->event->tree, node, CB_CALLS, sample->period));
	CB_TRY(add_allocation(collector, sample, probed->name, node));
	return sized ? cb_profile_size(collector->profile, sample->event, node, size, count,
				       sample->period)
		     : NULL;
}

static struct cb_error *add_access(struct cb_collector *collector,
				   const struct cb_stack_sample *sample, cb_node node)
{
	if (!sample->numa.known)
		return cb_tree_add(&sample->event->tree, node, CB_LOCATED, 0);
	struct cb_access access = { sample->numa.cpu_node, sample->numa.memory_node };
	return cb_profile_access(collector->profile, sample->event, node, access, 1);
}

static uint64_t mix_in(uint64_t hash, uint64_t word)
{
	return cb_mix(hash ^ word);
}

/* The cache is 2-way set-associative. Returns the entry for a hash, or else the one to evict. */
static struct cb_cached_stack *cache_entry(struct cb_collector *collector, uint64_t hash)
{
	struct cb_cached_stack *pair = &collector->cache[hash % CACHED_STACKS & ~1u];
	if (pair[0].hash == hash || !pair[0].hash)
		return pair;
	return pair[1].hash == hash || !pair[1].hash ? pair + 1 : pair + hash % 2;
}

/* stack->node starts as the task's. The frames from the second address outwards do not depend on
 * the leaf, so their node is cached. */
static struct cb_error *place_stack(struct cb_collector *collector,
				    const struct cb_stack_sample *sample,
				    const struct cb_callchain *chain, struct cb_cached_stack *stack)
{
	const struct cb_frames *frames = &collector->stack.frames;
	struct cb_tree *tree = &sample->event->tree;
	if (!sample->space.version || chain->count < 3) {
		CB_TRY(build_stack(collector, sample, chain));
		stack->too_deep = is_too_deep(collector, sample);
		return cb_stack_descend(frames, frames->count, 0, tree, &stack->node);
	}
	if (!collector->cache && !(collector->cache = cb_new_table(CACHED_STACKS * sizeof(*stack))))
		return &cb_no_memory;
	const struct cb_stack_address *leaf = chain->items;
	uint64_t hash = mix_in(cb_mix((uintptr_t)tree), sample->space.version);
	hash = mix_in(hash, (uint64_t)sample->method << 32 | stack->node);
	stack->hash = mix_in(hash, XXH3_64bits(leaf + 1, (chain->count - 1) * sizeof(*leaf)));
	__builtin_prefetch(&collector->cache[stack->hash % CACHED_STACKS]);

	CB_TRY(build_stack(collector, sample, &(struct cb_callchain){ chain->items, 2, 2 }));
	size_t inner = frames->count - 1;
	struct cb_cached_stack *outer = cache_entry(collector, stack->hash);
	if (outer->hash != stack->hash) {
		CB_TRY(build_stack(collector, sample, chain));
		CB_TRY(cb_stack_descend(frames, frames->count, inner, tree, &stack->node));
		stack->too_deep = is_too_deep(collector, sample);
		*outer = *stack;
	}
	*stack = *outer;
	return cb_stack_descend(frames, inner, 0, tree, &stack->node);
}

static struct cb_error *add_sample(struct cb_collector *collector,
				   const struct cb_stack_sample *sample,
				   const struct cb_callchain *chain)
{
	struct cb_cached_stack stack = { 0 };
	const uint64_t samples = 1 + (uint64_t)sample->repeats;
	CB_TRY(CB_RESERVE(&collector->tickets, sample->ticket.number + (size_t)1));
	struct cb_cached_stack *placed = &collector->tickets.items[sample->ticket.number];
	if (sample->ticket.again) {
		stack = *placed;
	} else {
		CB_TRY(cb_profile_task(collector->profile, sample->event, &sample->task,
				       &stack.node));
		CB_TRY(place_stack(collector, sample, chain, &stack));
		*placed = stack;
	}
	CB_TRY(cb_tree_add(&sample->event->tree, stack.node, CB_SAMPLES, samples));
	CB_TRY(cb_tree_add(&sample->event->tree, stack.node, CB_PERIOD, sample->period));
	collector->too_deep += stack.too_deep ? samples : 0;
	return sample->numa.recorded ? add_access(collector, sample, stack.node) : NULL;
}

struct cb_error *cb_collector_add(struct cb_collector *collector,
				  const struct cb_stack_sample *sample)
{
	struct cb_lifetimes *lifetimes = &collector->lifetimes;
	if (sample->event->kind == CB_EVENT_PROBE && !lifetimes->event && !*sample->event->name)
		cb_lifetimes_init(lifetimes, collector->settings, &collector->recovery.code,
				  sample->event);
	CB_EACH (step, &sample->earlier_steps)
		CB_TRY(cb_lifetimes_step(lifetimes, step));
	collector->follows_heap |= sample->step->kind != CB_NO_STEP;
	if (sample->step->kind && sample->step->kind != CB_STEP_ALLOCATE)
		return cb_lifetimes_step(lifetimes, sample->step);

	const struct cb_callchain *chain = sample->chain;
	cb_symbolise_enter(&collector->process, &sample->space);
	struct cb_stack_sample linked;
	if (sample->link && collector->builder.recover) {
		linked = *sample;
		CB_TRY(cb_unwind_link(&collector->unwinder, &linked));
		sample = &linked;
		chain = linked.chain;
	} else if (sample->method == CB_STACK_COPY) {
		CB_TRY(cb_unwind(&collector->unwinder, sample));
		chain = &collector->unwinder.chain;
	}
	return sample->event->kind == CB_EVENT_PROBE ? add_call(collector, sample, chain)
						     : add_sample(collector, sample, chain);
}

static struct cb_error *note_missing_files(const struct cb_collector *collector)
{
	const char *first = NULL;
	size_t others = 0;
	CB_EACH (item, &collector->symboliser.dsos) {
		const struct cb_dso *dso = *item;
		if (dso->binary || dso->symbolised || !dso->path || *dso->path != '/')
			continue;
		others += first != NULL;
		first = first ? first : dso->path;
	}
	if (!first)
		return NULL;
	char more[48] = "";
	if (others)
		snprintf(more, sizeof(more), ", like %zu more files,", others);
	return cb_profile_note(collector->profile, CB_NOTE,
			       "%s%s is missing or is another build, so its functions are "
			       "[unknown]; `perf archive` brings along what a recording needs",
			       first, more);
}

static struct cb_error *finish_lifetimes(struct cb_collector *collector)
{
	struct cb_lifetimes *lifetimes = &collector->lifetimes;
	const char *lack = collector->follows_heap ? collector->lack : CB_PERF_RECIPE;
	if (!lifetimes->event || (!collector->follows_heap && !lifetimes->unpaired))
		return NULL;
	if (!lack && lifetimes->unpaired)
		CB_TRY(cb_profile_printf(
			collector->profile, &lack,
			"it was left blank, since no probe saw which block %s gave; "
			"record with `callblame run`",
			lifetimes->unpaired->form[CB_FORM_SIMPLE]));
	if (lack && collector->follows_heap)
		CB_TRY(cb_profile_note(collector->profile, CB_NOTE,
				       "there is no peak or leaked: %s", lack));
	return cb_lifetimes_finish(lifetimes, lack);
}

struct cb_error *cb_collector_finish(struct cb_collector *collector)
{
	struct cb_profile *profile = collector->profile;
	CB_TRY(finish_lifetimes(collector));
	CB_TRY(cb_dwarf_prefetch_finish(&collector->prefetch));
	CB_TRY(note_missing_files(collector));
	if (collector->advice)
		CB_TRY(cb_profile_note(profile, CB_NOTE, "some callers are [unknown] because %s",
				       collector->advice));
	if (collector->too_deep)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "%" PRIu64 " stacks lack their outermost frames; raise "
				       "`sysctl kernel.perf_event_max_stack` to record them",
				       collector->too_deep));
	if (!collector->nesting.doubtful)
		return NULL;
	return cb_profile_note(profile, CB_NOTE,
			       "calls that count as allocations of their own, but may have come "
			       "from another allocator: %" PRIu64
			       "; add caller=$stack0:u64 to the probes to be sure",
			       collector->nesting.doubtful);
}

void cb_collector_deinit(struct cb_collector *collector)
{
	cb_dwarf_prefetch_deinit(&collector->prefetch);
	free(collector->stack.frames.items);
	free(collector->cache);
	free(collector->tickets.items);
	cb_prior_hits_deinit(&collector->nesting.prior_hits);
	cb_lifetimes_deinit(&collector->lifetimes);
	cb_unwinder_deinit(&collector->unwinder);
	cb_recovery_deinit(&collector->recovery);
	cb_symboliser_deinit(&collector->symboliser);
}
