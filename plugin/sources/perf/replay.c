#include "sources/perf/replay.h"

#define MOST_BYTES (16u << 20)

struct cb_kept_record {
	uint64_t time;
	size_t start; /* in `bytes` */
};

struct cb_error *cb_replay_keep(struct cb_replay *replay, const struct cb_raw_record *record,
				uint64_t time)
{
	replay->partial |= replay->bytes.length > MOST_BYTES;
	if (replay->partial)
		return NULL;
	CB_TRY(CB_PUSH(&replay->records, (struct cb_kept_record){ time, replay->bytes.length }));
	cb_put_record(&replay->bytes, record);
	return cb_buf_check(&replay->bytes);
}

static int compare_records(const void *left, const void *right)
{
	const struct cb_kept_record *a = left, *b = right;
	return a->time != b->time ? CB_ORDER(a->time, b->time) : CB_ORDER(a->start, b->start);
}

bool cb_replay_begin(struct cb_replay *replay)
{
	const struct cb_recording *header = replay->machine.header;
	const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	CB_EACH (event, &header->attrs) {
		replay->partial |=
			!event->attr.sample_id_all || (event->attr.sample_type & fields) != fields;
		replay->maps_data |= event->attr.mmap_data;
	}
	/* Under a coarse clock a sample may come before a mapping of the same time. */
	replay->partial |= header->duplicates.last_mapping && !header->duplicates.fine_clock;
	CB_SORT(&replay->records, compare_records);
	return replay->records.count && !replay->partial && !header->cut && !header->foreign &&
	       !header->hardware_trace && !header->directory;
}

struct cb_error *cb_replay_locate(struct cb_replay *replay, struct cb_perf_record *sample)
{
	for (; replay->applied < replay->records.count; replay->applied++) {
		const struct cb_kept_record *next = &replay->records.items[replay->applied];
		if (next->time > sample->time)
			break;
		struct cb_bytes rest = cb_bytes_of(replay->bytes.data + next->start,
						   replay->bytes.length - next->start);
		struct cb_raw_record record;
		cb_take_record(&rest, &record);
		CB_TRY(cb_machine_apply(&replay->machine, &record));
	}
	return cb_machine_locate(&replay->machine, sample);
}

static struct cb_error *look_for(struct cb_profile *profile, struct cb_mapped_file *file)
{
	char hex[2 * sizeof(file->build_id.bytes) + 1];
	cb_spell_hex(file->build_id.bytes, file->build_id.length, hex);
	const struct cb_module *module;
	CB_TRY(cb_profile_find_module(profile, file->path, hex, &module));
	file->presence = module->binary ? CB_AT_HAND : CB_MISSING;
	return NULL;
}

bool cb_replay_knows(struct cb_replay *replay, uint64_t address)
{
	const struct cb_mapping *mapping = cb_machine_mapping(&replay->machine, address);
	/* The recording need not list the kernel's mappings, and the machine keeps none of data. */
	if (!mapping)
		return (int64_t)address >= 0 && !replay->maps_data;
	struct cb_mapped_file *file = mapping->file;
	if (file->kind == CB_MAPPED_ELF && !file->presence && !replay->machine.err)
		replay->machine.err = look_for(replay->profile, file);
	return file->presence == CB_AT_HAND;
}

void cb_replay_deinit(struct cb_replay *replay)
{
	cb_machine_deinit(&replay->machine);
	cb_buf_deinit(&replay->bytes);
	free(replay->records.items);
}
