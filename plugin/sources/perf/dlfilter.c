#include "sources/perf/dlfilter.h"

#include "binary/preload.h"
#include "sources/perf/scan.h"

struct cb_error *cb_dlfilter_survey(struct cb_perf_source *source, int fd, struct cb_map *rebuilt,
				    struct cb_replay *replay)
{
	CB_SCOPED(cb_machine, machine);
	machine.header = &source->header;
	CB_TRY(cb_perf_source_read_header(source, fd));
	cb_preload_start(source->events.profile->files.preload);
	CB_TRY(cb_scan_for_header(&source->header, &machine, replay, fd));
	uint32_t id;
	CB_EACH (file, &machine.files)
		if ((*file)->rebuilt)
			CB_TRY(cb_map_add(rebuilt, (*file)->path, strlen((*file)->path), &id));
	return NULL;
}

static bool find(void *context, uint64_t address, struct cb_place *ret)
{
	const struct cb_dlfilter *dlfilter = context;
	if (dlfilter->replay && cb_replay_knows(dlfilter->replay, address))
		return dlfilter->replayed.find(dlfilter->replayed.context, address, ret);
	struct cb_dlfilter_place place = { .size = sizeof(place) };
	if (dlfilter->calls->resolve(dlfilter->context, address, &place) || !place.module)
		return false;
	uint32_t id;
	if (dlfilter->rebuilt->count &&
	    cb_map_find(dlfilter->rebuilt, place.module, strlen(place.module), &id)) {
		*ret = (struct cb_place){ place.module, cb_no_such_build.bytes,
					  cb_no_such_build.length, .offset = place.address };
		return true;
	}
	*ret = (struct cb_place){
		.path = place.module,
		.build_id = place.build_id,
		.build_id_length = place.build_id_length,
		.offset = place.address,
		.arch = place.is_64_bit && !place.in_kernel ? dlfilter->source->header.arch : NULL,
		.jitted = !place.build_id_length && cb_ends_with(place.module, ".map"),
		.symbolised = true,
		.symbol = place.symbol,
		.symbol_offset = place.address - place.symbol_start,
		.symbol_size = place.symbol_end - place.symbol_start,
	};
	return true;
}

static bool read_code(void *context, uint64_t address, void *buffer, size_t size)
{
	const struct cb_dlfilter *dlfilter = context;
	return dlfilter->calls->read_code(dlfilter->context, address, buffer, (uint32_t)size) ==
	       (int32_t)size;
}

/* A dlfilter is not told of the registers and the stack. But it gets the chain and the raw data
 * in place, and in the kernel's record they come next. */
static const uint8_t *find_user_state(const struct cb_dlfilter_sample *sample,
				      const struct perf_event_attr *attr)
{
	const uint64_t fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	if ((attr->sample_type & (fields | PERF_SAMPLE_BRANCH_STACK)) != fields || !sample->chain)
		return NULL;
	const uint8_t *next = (const uint8_t *)(sample->chain + sample->chain_length);
	if (!(attr->sample_type & PERF_SAMPLE_RAW))
		return next;
	next += sizeof(uint32_t);
	return sample->raw == next ? next + sample->raw_length : NULL;
}

struct cb_error *cb_dlfilter_read(struct cb_dlfilter *dlfilter,
				  const struct cb_dlfilter_sample *sample,
				  struct cb_stack_sample *ret)
{
	const struct perf_event_attr *attr = dlfilter->calls->attr(dlfilter->context);
	struct cb_perf_record record = {
		.event_name = sample->event,
		.attr = attr,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = sample->cpu,
		.in_user_code = sample->cpu_mode == PERF_RECORD_MISC_USER,
		.ip = sample->ip,
		.time = sample->time,
		.period = sample->period,
		.physical_address = sample->physical_address,
		.chain = sample->chain,
		.chain_length = sample->chain_length,
		.raw = sample->raw,
		.raw_length = sample->raw_length,
		.branches = sample->branches,
		.branch_count = sample->branch_count,
		.user_state = find_user_state(sample, attr),
	};
	if (dlfilter->replay) {
		CB_TRY(cb_replay_locate(dlfilter->replay, &record));
	} else if (dlfilter->source->events.profile->keep_tasks ||
		   cb_recording_follows_heap(&dlfilter->source->header)) {
		const struct cb_dlfilter_place *leaf =
			dlfilter->calls->resolve_ip(dlfilter->context);
		record.command = leaf ? leaf->command : NULL;
	}
	/* perf reports neither dlclose nor exec, so only a replayed space has a version. */
	dlfilter->replayed = record.space;
	record.space = (struct cb_address_space){ find, read_code, dlfilter, record.space.version };
	return cb_perf_source_read(dlfilter->source, &record, ret);
}
