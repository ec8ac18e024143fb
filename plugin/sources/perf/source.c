#include "sources/perf/source.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "binary/preload.h"
#include "callblame/kept_notes.h"
#include "sources/perf/deferred.h"
#include "sources/perf/heap_steps.h"

void cb_perf_source_init(struct cb_perf_source *source, struct cb_profile *profile,
			 const struct cb_settings *settings)
{
	source->events = (struct cb_perf_events){ profile, settings, .header = &source->header };
	static const struct cb_heap_step no_step;
	source->blank.step = &no_step;
	/* Where the recording does not say, the programs that it names are this machine's. */
	struct utsname machine = { 0 };
	uname(&machine);
	source->header.arch = cb_arch_named(machine.machine);
}

/* perf notes the build id of each file that a sample's leaf lay in. */
static struct cb_error *preload_files(const struct cb_recording *header,
				      struct cb_binary_cache *files)
{
	for (uint32_t file = 0; file < header->files.count; file++) {
		const struct cb_build_id *id = &header->build_ids.items[file];
		char hex[2 * sizeof(id->bytes) + 1];
		cb_spell_hex(id->bytes, id->length, hex);
		CB_TRY(cb_preload_add(files, cb_map_key(&header->files, file), hex));
	}
	return NULL;
}

struct cb_error *cb_perf_source_read_header(struct cb_perf_source *source, int fd)
{
	CB_TRY(cb_recording_read(&source->header, fd));
	CB_TRY(preload_files(&source->header, &source->events.profile->files));
	return cb_kept_notes_read(source->events.profile, fd);
}

/* The header is complete by the first sample. */
static struct cb_error *begin(struct cb_perf_source *source)
{
	const char *topology = source->events.settings->topology;
	source->begun = true;
	CB_TRY(cb_recording_settle(&source->header));
	return topology ? cb_topology_read(&source->header.topology, topology) : NULL;
}

static void append(struct cb_callchain *chain, uint64_t address, enum cb_address_kind kind)
{
	chain->items[chain->count++] = (struct cb_stack_address){ address, kind };
}

/* The first address after a marker is where the CPU was; the others are return addresses. Where
 * perf has joined a deferred chain to its sample, it leaves that marker in. */
static void add_frame_pointers(struct cb_callchain *chain, const struct cb_perf_record *record,
			       uint64_t until)
{
	enum cb_address_kind kind = CB_EXACT_ADDRESS;
	struct cb_stack_address *next = chain->items;
	const uint64_t *words = record->chain;
	size_t length = record->chain_length - cb_awaits_chain(record);
	for (size_t i = 0; i < length; i++) {
		uint64_t address = words[i];
		if (address < (uint64_t)PERF_CONTEXT_MAX) {
			*next++ = (struct cb_stack_address){ address, kind };
			kind = CB_RETURN_ADDRESS;
		} else if (until && (address == until || address == CB_CONTEXT_DEFERRED)) {
			break;
		} else {
			kind = CB_EXACT_ADDRESS;
		}
	}
	chain->count = (size_t)(next - chain->items);
	if (!chain->count)
		append(chain, record->ip, CB_EXACT_ADDRESS);
}

/* With --user-callchains the chain lacks the leaf, and the kernel's frames above it. */
static void add_kernel_leaf(struct cb_callchain *chain, uint64_t ip)
{
	memmove(chain->items + 2, chain->items, chain->count * sizeof(*chain->items));
	chain->items[0] = (struct cb_stack_address){ ip, CB_EXACT_ADDRESS };
	chain->items[1] = (struct cb_stack_address){ 0, CB_EXACT_ADDRESS };
	chain->count += 2;
}

/* The branches stand in for the user's part of the chain. */
static void add_branches(struct cb_callchain *chain, const struct cb_perf_record *record)
{
	add_frame_pointers(chain, record, (uint64_t)PERF_CONTEXT_USER);
	if (!record->in_user_code)
		append(chain, record->branches[0].to, CB_EXACT_ADDRESS);
	for (size_t i = 0; i < record->branch_count; i++)
		append(chain, record->branches[i].from, CB_EXACT_ADDRESS);
}

static uint64_t word_at(const uint8_t *words, size_t index)
{
	uint64_t word;
	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

/* The layout: the registers' ABI, the registers, the copy's room, its bytes, and its size. */
void cb_perf_find_copy(const struct cb_arch *arch, const struct cb_perf_record *record,
		       struct cb_stack_copy *copy)
{
	const uint8_t *numbers = arch->perf_registers;
	const uint64_t mask = record->attr->sample_regs_user;
	const uint8_t *state = record->user_state;
	*copy = (struct cb_stack_copy){ 0 };
	if (!state || !(mask >> numbers[CB_REG_SP] & 1) ||
	    word_at(state, 0) != PERF_SAMPLE_REGS_ABI_64)
		return;
	size_t index[64], next = 1;
	for (uint64_t left = mask; left; left &= left - 1)
		index[__builtin_ctzll(left)] = next++;
	for (unsigned reg = 0; reg < CB_REGISTERS; reg++) {
		if (mask >> numbers[reg] & 1) {
			copy->registers.values[reg] = word_at(state, index[numbers[reg]]);
			copy->registers.known |= 1u << reg;
		}
	}
	uint64_t room = word_at(state, next);
	const uint8_t *bytes = state + (next + 1) * sizeof(uint64_t);
	copy->size = room ? word_at(bytes + room, 0) : 0;
	copy->bytes = copy->size <= room ? bytes : NULL;
	copy->full = copy->size == room;
}

/* With frame pointers on arm64, perf records the link register too, since the chain lacks it. */
static void read_link(const struct cb_perf_event *event, const struct cb_perf_record *record,
		      struct cb_stack_sample *ret)
{
	const uint64_t mask = record->attr->sample_regs_user;
	const uint64_t bit = UINT64_C(1) << ret->arch->perf_registers[CB_REG_LINK];
	if (!ret->arch->unwind->links || !(mask & bit) || !record->in_user_code ||
	    word_at(record->user_state, 0) != PERF_SAMPLE_REGS_ABI_64)
		return;
	uint64_t link =
		word_at(record->user_state, 1 + (size_t)__builtin_popcountll(mask & (bit - 1)));
	if (!event->probe)
		ret->link = ret->method == CB_STACK_FRAME_POINTERS ? link & CB_ADDRESS_MASK : 0;
	else if (!ret->probe.caller)
		ret->probe.caller = link & CB_ADDRESS_MASK;
}

static struct cb_error *read_stack(struct cb_perf_source *source, const struct cb_perf_event *event,
				   const struct cb_perf_record *record, struct cb_stack_sample *ret)
{
	struct cb_callchain *chain = &source->chain;
	size_t most = record->chain_length + record->branch_count + 2;
	ret->chain = chain;
	ret->arch = source->header.arch;
	CB_TRY(CB_RESERVE(chain, most));
	if (event->branch_stack && record->branch_count) {
		ret->method = CB_STACK_HARDWARE;
		add_branches(chain, record);
	} else if (event->copies) {
		ret->method = CB_STACK_COPY;
		ret->copy = &source->copy;
		cb_perf_find_copy(source->header.arch, record, &source->copy);
		source->narrow_copies += record->user_state &&
					 word_at(record->user_state, 0) == PERF_SAMPLE_REGS_ABI_32;
		add_frame_pointers(chain, record, (uint64_t)PERF_CONTEXT_USER);
		/* From the kernel, unwinding starts where the program entered it. */
		if (!record->in_user_code && ret->copy->registers.known)
			append(chain, ret->copy->registers.values[CB_REG_IP], CB_EXACT_ADDRESS);
	} else {
		ret->method = record->chain_length ? CB_STACK_FRAME_POINTERS : CB_STACK_NONE;
		add_frame_pointers(chain, record, 0);
		source->unjoined += record->in_user_code && cb_awaits_chain(record) &&
				    record->chain[record->chain_length - 1] != record->ip;
		size_t limit = event->attr.sample_max_stack;
		ret->at_depth_limit = chain->count == (limit ? limit : PERF_MAX_STACK_DEPTH);
		if (event->attr.exclude_callchain_kernel && !record->in_user_code &&
		    chain->items->address != record->ip)
			add_kernel_leaf(chain, record->ip);
		if (record->user_state && ret->arch)
			read_link(event, record, ret);
	}
	return NULL;
}

static void read_probe(const struct cb_perf_event *event, const struct cb_perf_record *record,
		       struct cb_stack_sample *ret)
{
	const struct cb_probe_format *format = &event->format;
	const void *raw = record->raw;
	size_t length = record->raw_length;
	ret->probe.id = event->attr.config;
	ret->probe.uprobe = event->attr.type == PERF_TYPE_TRACEPOINT;
	cb_probe_value(format, CB_FIELD_FUNCTION, raw, length, &ret->probe.function);
	cb_probe_value(format, CB_FIELD_CALLER, raw, length, &ret->probe.caller);
	cb_probe_value(format, CB_FIELD_SYMBOL_CRC, raw, length, &ret->probe.symbol_crc);
	ret->probe.has_size = cb_probe_value(format, CB_FIELD_SIZE, raw, length, &ret->probe.size);
	ret->probe.has_count =
		cb_probe_value(format, CB_FIELD_COUNT, raw, length, &ret->probe.count);
}

static void read_numa(struct cb_perf_source *source, const struct cb_perf_record *record,
		      struct cb_stack_sample *ret)
{
	const struct cb_topology *topology = &source->header.topology;
	uint64_t address = record->physical_address;
	ret->numa.recorded = true;
	ret->numa.known = address &&
			  cb_node_of(&topology->cpus, (uint64_t)record->cpu, &ret->numa.cpu_node) &&
			  cb_node_of(&topology->memory, address, &ret->numa.memory_node);
	source->outside_topology += address && !ret->numa.known;
}

/* Two kinds of real samples can be equal. Those that perf makes from a hardware trace share the
 * times of its packets. With --no-period, a tracepoint that counts several units at once, as
 * sched_stat_runtime does, gives a sample for each period that it passes. */
static bool is_duplicate(struct cb_perf_source *source, const struct cb_perf_event *event,
			 const struct cb_perf_record *record)
{
	bool in_bursts = event->attr.type == PERF_TYPE_TRACEPOINT && !event->probe &&
			 !(event->attr.sample_type & PERF_SAMPLE_PERIOD);
	return !source->header.hardware_trace && !in_bursts &&
	       cb_is_duplicate(&source->header.duplicates, (size_t)(event - source->events.items),
			       record);
}

struct cb_error *cb_perf_source_read(struct cb_perf_source *source,
				     const struct cb_perf_record *record,
				     struct cb_stack_sample *ret)
{
	const struct cb_perf_event *event;
	if (!source->begun)
		CB_TRY(begin(source));
	CB_TRY(cb_perf_events_get(&source->events, record, &event));
	/* A copy takes a fraction of the time that compilers' code for a large initialiser does. */
	*ret = source->blank;
	if (!event->event || is_duplicate(source, event, record))
		return NULL;
	ret->event = event->event;
	ret->task = (struct cb_task){ (uint64_t)MAX(record->pid, 0), (uint64_t)MAX(record->tid, 0),
				      record->command };
	ret->period = record->period;
	ret->repeats = record->repeats;
	ret->ticket = record->ticket;
	ret->space = record->space;
	ret->in_user_code = record->in_user_code;
	if (event->probe)
		read_probe(event, record, ret);
	if (event->step)
		cb_perf_read_step(&source->header, &event->format, record, &source->step, ret);
	if (event->step && event->step != CB_STEP_ALLOCATE)
		return NULL;
	if (event->numa)
		read_numa(source, record, ret);
	return read_stack(source, event, record, ret);
}

static struct cb_error *note_topology(const struct cb_perf_source *source)
{
	const struct cb_topology *topology = &source->header.topology;
	if (!source->outside_topology ||
	    !cb_settings_report(source->events.settings, CB_REPORT_NUMA))
		return NULL;
	if (!topology->cpus.count || !topology->memory.count)
		return cb_error_new("perf gave no NUMA nodes for the recording's %s; run "
				    "`callblame numa` on a perf.data file, or set TOPOLOGY to a "
				    "file with lines such as \"node 0 cpus 0-3 memory 0-4G\"",
				    topology->cpus.count ? "memory" : "CPUs");
	return cb_profile_note(source->events.profile, CB_NOTE,
			       "%" PRIu64 " samples have a CPU or an address that is in no node of "
			       "the topology, and count as neither local nor remote",
			       source->outside_topology);
}

struct cb_error *cb_perf_source_finish(struct cb_perf_source *source)
{
	if (!source->begun)
		CB_TRY(begin(source));
	if (source->header.cut && !source->events.count)
		return cb_error_new("the recording is cut short before its first sample; let "
				    "`perf record` finish, or stop it with Ctrl-C");
	if (source->narrow_copies)
		CB_TRY(cb_profile_note(source->events.profile, CB_LOSS,
				       "%" PRIu64
				       " DWARF stacks are of 32-bit programs, which only "
				       "perf can unwind; use `perf script | callblame -`",
				       source->narrow_copies));
	if (source->unjoined)
		CB_TRY(cb_profile_note(source->events.profile, CB_LOSS,
				       "the deferred stacks of %" PRIu64 " samples never came, so "
				       "their callers are [unknown]; record with --call-graph fp",
				       source->unjoined));
	if (source->header.hardware_trace)
		CB_TRY(cb_profile_note(
			source->events.profile, CB_LOSS,
			"perf does not tell a dlfilter of errors in a hardware trace, so "
			"counts may be low; `callblame perf.data` checks for them"));
	CB_TRY(cb_recording_note(&source->header, source->events.profile));
	CB_TRY(cb_perf_events_finish(&source->events));
	return note_topology(source);
}

void cb_perf_source_deinit(struct cb_perf_source *source)
{
	free(source->chain.items);
	free(source->events.items);
	cb_recording_deinit(&source->header);
}
