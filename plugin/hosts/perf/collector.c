#include "hosts/perf/collector.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "callblame/remarks.h"

struct cb_error *cb_collector_init(struct cb_collector *collector, struct cb_profile *profile,
				   const struct cb_settings *settings, int recording)
{
	struct cb_recording *header = &collector->header;
	collector->profile = profile;
	collector->settings = settings;
	collector->sources = (struct cb_perf_sources){ profile, settings, .header = header };
	collector->symbols.profile = profile;
	collector->code.symbols = collector->dumps.symbols = &collector->symbols;
	collector->unwinder.code = collector->nesting.code = &collector->code;

	if (recording >= 0) {
		CB_TRY(cb_recording_read(header, recording));
		CB_TRY(cb_remarks_read(profile, recording));
	}
	if (settings->topology)
		CB_TRY(cb_topology_read(&header->topology, settings->topology));
	/* Where the recording does not say, the programs that perf finds are this machine's. */
	struct utsname machine = { 0 };
	uname(&machine);
	collector->code.arch = cb_arch_find(*header->arch ? header->arch : machine.machine);
	return settings->recover ? cb_unwinder_recover(&collector->unwinder, header->release)
				 : NULL;
}

static bool probe_value(const struct cb_perf_source *source, const struct cb_perf_sample *sample,
			enum cb_probe_field field, uint64_t *ret)
{
	return cb_probe_value(&source->format, field, sample->raw, sample->raw_length, ret);
}

/* Sets *ret to the leaf's node. */
static struct cb_error *add_stack(struct cb_collector *collector, struct cb_event *event,
				  const struct cb_perf_sample *sample, cb_node *ret)
{
	*ret = CB_ROOT;
	if (collector->profile->keep_tasks) {
		const struct cb_perf *perf = &collector->symbols.perf;
		const struct cb_perf_place *place = perf->calls->resolve_ip(perf->context);
		struct cb_task task = { sample->pid > 0 ? (uint64_t)sample->pid : 0,
					sample->tid > 0 ? (uint64_t)sample->tid : 0,
					place ? place->command : NULL };
		CB_TRY(cb_profile_task(collector->profile, event, &task, ret));
	}
	const struct cb_frames *frames = &collector->stack.frames;
	for (size_t i = frames->count; i--;)
		CB_TRY(cb_tree_child(&event->tree, *ret, frames->items[i], ret));
	return NULL;
}

/* `perf probe malloc` also probes libc's own stubs, unasked, and perf mixes up their names. */
static bool is_stub_in_libc(const struct cb_function *function)
{
	return cb_function_is_stub(function) && function->module &&
	       cb_starts_with(cb_basename(function->module), "libc.so");
}

/* Whether the caller's row will be a bare [unknown]. */
static bool blames_nobody(const struct cb_collector *collector)
{
	const struct cb_frames *frames = &collector->stack.frames;
	bool unknown = false;
	for (size_t i = 1; i < frames->count; i++) {
		const struct cb_frame_info *info =
			cb_profile_info(collector->profile, frames->items[i]);
		if (cb_frame_is_runtime(info))
			continue;
		if (!info->name->unknown)
			return false;
		unknown |= !info->module;
	}
	return unknown;
}

static const char *advice_for(const struct cb_collector *collector,
			      const struct cb_perf_source *source)
{
	if (source->dumps && collector->dumps.end == CB_RAN_OUT)
		return "the copy of the stack ends too soon; run again with a longer one, up to "
		       "--call-graph dwarf,65528";
	if (source->dumps && collector->dumps.end == CB_STUCK)
		return "unwinding stopped at a missing file, code with no unwind tables or a large "
		       "unused buffer; with frame pointers, --call-graph fp may get further";
	if (source->dumps)
		return NULL;
	return "frame-pointer stacks break off in code built without -fno-omit-frame-pointer "
	       "(for Rust, -C force-frame-pointers=yes), as system libraries are; record again "
	       "with --call-graph dwarf";
}

static struct cb_error *add_call(struct cb_collector *collector,
				 const struct cb_perf_source *source,
				 const struct cb_perf_sample *sample)
{
	struct cb_stack *stack = &collector->stack;
	const struct cb_function *function = stack->leaf.site->function;
	if (collector->settings->recover && is_stub_in_libc(function))
		return NULL;

	uint64_t size = 0, count = 1;
	const struct cb_allocator *allocator = function->name->allocator;
	bool sized = probe_value(source, sample, CB_FIELD_SIZE, &size);
	if (sized && allocator && allocator->rule.count)
		sized = probe_value(source, sample, CB_FIELD_COUNT, &count);

	/* A probe that skips hits says nothing about the call before. */
	if (stack->at_entry && sample->period == 1 && cb_may_delegate(function->info)) {
		struct cb_allocation call = { (uint32_t)sample->tid, source->attr.config, sized,
					      size * count };
		bool repeat;
		CB_TRY(cb_nesting_apply(&collector->nesting, &call, stack, &repeat));
		if (repeat && !*source->event->name)
			return NULL;
	}
	if (!collector->advice && stack->at_entry && source->has_stacks && blames_nobody(collector))
		collector->advice = advice_for(collector, source);
	cb_node node;
	CB_TRY(add_stack(collector, source->event, sample, &node));
	CB_TRY(cb_tree_add(&source->event->tree, node, CB_CALLS, sample->period));
	return sized ? cb_profile_size(collector->profile, source->event, node, size, count,
				       sample->period)
		     : NULL;
}

static struct cb_error *locate(struct cb_collector *collector, struct cb_tree *tree, cb_node node,
			       const struct cb_perf_sample *sample)
{
	const struct cb_topology *topology = &collector->header.topology;
	uint32_t cpu_node, memory_node;
	if (!sample->physical_address ||
	    !cb_node_of(&topology->cpus, (uint64_t)sample->cpu, &cpu_node) ||
	    !cb_node_of(&topology->memory, sample->physical_address, &memory_node)) {
		collector->unplaced += sample->physical_address != 0;
		return cb_tree_add(tree, node, CB_LOCATED, 0);
	}
	struct cb_frame_info info = { .kind = CB_FRAME_ACCESS,
				      .start = cpu_node,
				      .offset = memory_node };
	cb_frame frame;
	CB_TRY(cb_profile_frame(collector->profile, &info, &frame));
	CB_TRY(cb_tree_child(tree, node, frame, &node));
	return cb_tree_add(tree, node, CB_LOCATED, 1);
}

static struct cb_error *add_sample(struct cb_collector *collector,
				   const struct cb_perf_source *source,
				   const struct cb_perf_sample *sample)
{
	struct cb_tree *tree = &source->event->tree;
	cb_node node;
	CB_TRY(add_stack(collector, source->event, sample, &node));
	CB_TRY(cb_tree_add(tree, node, CB_SAMPLES, 1));
	CB_TRY(cb_tree_add(tree, node, CB_PERIOD, sample->period));
	return source->placed ? locate(collector, tree, node, sample) : NULL;
}

/* A chain that strays into data can reach the limit too, but not with a name at its end. */
static bool is_too_deep(const struct cb_collector *collector, const struct cb_perf_sample *sample,
			const struct perf_event_attr *attr)
{
	uint64_t limit = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
	if (sample->chain_length < limit)
		return false;
	uint64_t addresses = 0;
	for (uint64_t i = 0; i < sample->chain_length; i++)
		addresses += sample->chain[i] < (uint64_t)PERF_CONTEXT_MAX;
	const struct cb_frames *frames = &collector->stack.frames;
	return addresses == limit &&
	       !cb_profile_info(collector->profile, frames->items[frames->count - 1])
			->name->unknown;
}

struct cb_error *cb_collector_add(struct cb_collector *collector, struct cb_perf perf,
				  const struct cb_perf_sample *sample)
{
	const struct cb_perf_source *source;
	cb_symbols_begin(&collector->symbols, perf);
	CB_TRY(cb_perf_sources_get(&collector->sources, sample, perf.calls->attr(perf.context),
				   &source));
	if (!source->event)
		return NULL;
	struct cb_hit hit = { sample, .probe = source->probe,
			      .trapped = source->attr.type == PERF_TYPE_TRACEPOINT,
			      .branch_stack = source->branch_stack };
	probe_value(source, sample, CB_FIELD_FUNCTION, &hit.returned);
	probe_value(source, sample, CB_FIELD_CALLER, &hit.caller);
	if (source->dumps) {
		CB_TRY(cb_dumps_unwind(&collector->dumps, sample, &source->attr));
		hit.dump = &collector->dumps;
	}
	CB_TRY(cb_unwind(&collector->unwinder, &hit, &collector->stack));
	collector->too_deep += is_too_deep(collector, sample, &source->attr);
	return source->probe ? add_call(collector, source, sample)
			     : add_sample(collector, source, sample);
}

static struct cb_error *note_unplaced(const struct cb_collector *collector)
{
	const struct cb_topology *topology = &collector->header.topology;
	if (!collector->unplaced || !cb_settings_report(collector->settings, CB_REPORT_NUMA))
		return NULL;
	if (!topology->cpus.count || !topology->memory.count)
		return cb_error_new("perf gave no NUMA nodes for the recording's %s; run "
				    "`callblame numa` on a perf.data file, or set TOPOLOGY to a "
				    "file with lines such as \"node 0 cpus 0-3 memory 0-4G\"",
				    topology->cpus.count ? "memory" : "CPUs");
	return cb_profile_note(collector->profile, CB_NOTE,
			       "%" PRIu64 " samples have a CPU or an address that is in no node of "
			       "the topology, and count as neither local nor remote",
			       collector->unplaced);
}

struct cb_error *cb_collector_finish(struct cb_collector *collector)
{
	struct cb_profile *profile = collector->profile;
	CB_TRY(cb_recording_note(&collector->header, profile));
	CB_TRY(cb_perf_sources_finish(&collector->sources));
	if (collector->advice)
		CB_TRY(cb_profile_note(profile, CB_NOTE, "some callers are [unknown] because %s",
				       collector->advice));
	if (collector->too_deep)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "%" PRIu64 " stacks lack their outermost frames; raise "
				       "`sysctl kernel.perf_event_max_stack` to record them",
				       collector->too_deep));
	if (collector->nesting.doubtful)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "calls that count as allocations of their own, but may have "
				       "come from another "
				       "allocator: %" PRIu64
				       "; add caller=$stack0:u64 to the probes to be sure",
				       collector->nesting.doubtful));
	return note_unplaced(collector);
}

void cb_collector_deinit(struct cb_collector *collector)
{
	free(collector->stack.frames.items);
	free(collector->sources.items);
	cb_nesting_deinit(&collector->nesting);
	cb_dumps_deinit(&collector->dumps);
	cb_code_deinit(&collector->code);
	cb_symbols_deinit(&collector->symbols);
	cb_recording_deinit(&collector->header);
}
