#include "sources/perf/scan.h"

#include <errno.h>
#include <zstd.h>

/* No kernel and no perf has a type near this. */
#define TYPES 256

/* A sequence of records, which arrives in pieces of any size. */
struct framer {
	struct cb_perf_block *block;
	size_t at; /* of the first record that is not whole yet */
};

struct scanner {
	struct cb_scan *scan;
	struct cb_recording *header;
	struct cb_order *order;
	struct framer plain, unpacked;
	ZSTD_DStream *zstd;
	struct cb_buf tracing;
	uint64_t tracing_left; /* bytes of tracing data, which follow their record */
	bool damaged;
};

static void scanner_deinit(struct scanner *scanner)
{
	cb_order_release(scanner->order, scanner->plain.block);
	cb_order_release(scanner->order, scanner->unpacked.block);
	ZSTD_freeDStream(scanner->zstd);
	cb_buf_deinit(&scanner->tracing);
}

static size_t unframed(const struct framer *framer)
{
	return framer->block ? framer->block->length - framer->at : 0;
}

/* Replaces a full block with one that starts with its unfinished record. */
static struct cb_error *make_room(struct cb_order *order, struct framer *framer)
{
	struct framer old = *framer;
	if (old.block && old.block->length < CB_BLOCK_SIZE)
		return NULL;
	framer->at = 0;
	struct cb_error *err = cb_order_new_block(order, &framer->block);
	if (err || !old.block) {
		cb_order_release(order, old.block);
		return err;
	}
	framer->block->length = unframed(&old);
	memcpy(framer->block->bytes, old.block->bytes + old.at, framer->block->length);
	return cb_order_retire(order, old.block);
}

/* False if the next record is not whole yet, or cannot be one. */
static inline bool next_record(struct scanner *scanner, struct framer *framer,
			       struct cb_raw_record *ret)
{
	struct cb_bytes rest = cb_bytes_of(framer->block->bytes + framer->at, unframed(framer));
	if (rest.left < sizeof(ret->header) || scanner->damaged || scanner->header->foreign)
		return false;
	scanner->damaged =
		!cb_take_record(&rest, ret) || !ret->header.type || ret->header.type >= TYPES;
	if (scanner->damaged || rest.overrun)
		return false;
	framer->at += ret->header.size;
	return true;
}

static inline struct cb_error *route(struct scanner *scanner, struct cb_perf_block *block,
				     const struct cb_raw_record *record)
{
	const struct cb_order *order = scanner->order;
	uint32_t type = record->header.type;
	if (type == CB_RECORD_FINISHED_ROUND)
		return scanner->scan->in_rounds ? cb_order_end_round(scanner->order) : NULL;
	if (cb_is_about_recording(type)) {
		CB_TRY(cb_recording_add(scanner->header, record));
		return order->deliver && scanner->scan->delivers_all
			       ? order->deliver(order->context, record)
			       : NULL;
	}
	if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_COMM)
		CB_TRY(cb_recording_add_task(scanner->header, record));
	if (type == PERF_RECORD_MMAP2)
		cb_duplicates_see_mapping(&scanner->header->duplicates,
					  cb_attrs_time(&scanner->header->attrs, record));
	if (scanner->order->deliver)
		return cb_order_add(scanner->order, block, record);
	if (type != PERF_RECORD_SAMPLE && scanner->scan->replay)
		CB_TRY(cb_replay_keep(scanner->scan->replay, record,
				      cb_attrs_time(&scanner->header->attrs, record)));
	return type == PERF_RECORD_MMAP2 ? cb_machine_apply(scanner->scan->machine, record) : NULL;
}

/* The compressed records of a file are one zstd stream, cut anywhere. */
static struct cb_error *unpack(struct scanner *scanner, struct cb_raw_record *record)
{
	struct framer *framer = &scanner->unpacked;
	struct cb_bytes packed = record->body;
	if (record->header.type == CB_RECORD_COMPRESSED2)
		packed = cb_take(&record->body, cb_take_u64(&record->body));
	if (!scanner->zstd && !(scanner->zstd = ZSTD_createDStream()))
		return &cb_no_memory;
	ZSTD_inBuffer in = { packed.at, packed.left, 0 };
	do {
		CB_TRY(make_room(scanner->order, framer));
		ZSTD_outBuffer out = { framer->block->bytes, CB_BLOCK_SIZE, framer->block->length };
		scanner->damaged = ZSTD_isError(ZSTD_decompressStream(scanner->zstd, &out, &in));
		framer->block->length = out.pos;
		while (next_record(scanner, framer, record))
			CB_TRY(route(scanner, framer->block, record));
	} while ((in.pos < in.size || framer->block->length == CB_BLOCK_SIZE) &&
		 !scanner->damaged && !scanner->header->foreign);
	return NULL;
}

static struct cb_error *take_tracing_data(struct scanner *scanner)
{
	struct framer *framer = &scanner->plain;
	struct cb_buf *data = &scanner->tracing;
	size_t length = MIN(scanner->tracing_left, unframed(framer));
	if (!length)
		return NULL;
	cb_buf_add(data, (const char *)framer->block->bytes + framer->at, length);
	CB_TRY(cb_buf_check(data));
	framer->at += length;
	if (scanner->tracing_left -= length)
		return NULL;
	struct cb_raw_record whole = { { .type = CB_RECORD_TRACING_DATA },
				       cb_bytes_of(data->data, data->length) };
	CB_TRY(cb_recording_add(scanner->header, &whole));
	cb_buf_truncate(data, 0);
	return NULL;
}

static struct cb_error *frame(struct scanner *scanner)
{
	CB_TRY(take_tracing_data(scanner));
	for (struct cb_raw_record record; next_record(scanner, &scanner->plain, &record);) {
		uint32_t type = record.header.type;
		if (type == CB_RECORD_TRACING_DATA) {
			scanner->tracing_left = cb_take_u32(&record.body);
			CB_TRY(take_tracing_data(scanner));
		} else if (type != CB_RECORD_COMPRESSED && type != CB_RECORD_COMPRESSED2) {
			CB_TRY(route(scanner, scanner->plain.block, &record));
		} else if (scanner->order->deliver || cb_recording_follows_heap(scanner->header)) {
			CB_TRY(unpack(scanner, &record));
		} else if (scanner->scan->replay) {
			scanner->scan->replay->partial = true;
		}
	}
	return NULL;
}

/* Sets *got to 0 at the end. */
static struct cb_error *fill(struct cb_scan *scan, struct cb_perf_block *block, size_t *got)
{
	uint8_t *room = block->bytes + block->length;
	*got = CB_BLOCK_SIZE - block->length;
	if (scan->read) {
		CB_TRY(scan->read(scan->context, room, got));
	} else {
		ssize_t length = pread(scan->fd, room, MIN(*got, scan->end - scan->offset),
				       (off_t)scan->offset);
		if (length < 0)
			return cb_error_os(errno, "cannot read it");
		*got = (size_t)length;
		block->fd = scan->fd;
		block->offset = scan->offset - block->length;
		if (scan->progress)
			*scan->progress += *got;
	}
	block->length += *got;
	scan->offset += *got;
	return NULL;
}

struct cb_error *cb_scan(struct cb_scan *scan, struct cb_recording *header, struct cb_order *order)
{
	CB_SCOPED(scanner, scanner);
	scanner = (struct scanner){ scan, header, .order = order };
	for (size_t got = 1; got && !scanner.damaged && !header->foreign;) {
		CB_TRY(make_room(order, &scanner.plain));
		CB_TRY(fill(scan, scanner.plain.block, &got));
		CB_TRY(frame(&scanner));
	}
	header->damaged |= scanner.damaged;
	if (scanner.damaged)
		scan->damage = MAX(scan->offset - unframed(&scanner.plain), 1);
	else if (!header->foreign)
		header->cut |= unframed(&scanner.plain) || unframed(&scanner.unpacked) ||
			       scanner.tracing_left;
	return NULL;
}

struct cb_error *cb_scan_for_header(struct cb_recording *header, struct cb_machine *machine,
				    struct cb_replay *replay, int fd)
{
	CB_SCOPED(cb_order, nowhere);
	struct cb_scan scan = { fd, header->data_start, .end = header->data_end, .machine = machine,
				.replay = replay };
	CB_TRY(cb_scan(&scan, header, &nowhere));
	header->cut |= scan.damage != 0;
	return NULL;
}
