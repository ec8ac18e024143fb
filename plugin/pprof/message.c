#include "pprof/message.h"

#include <inttypes.h>

#include "callblame/limits.h"
#include "callblame/read_pprof.h"

enum {
	FIELD_SAMPLE = 2,
	FIELD_LAST_MESSAGE = 6,
	FIELD_COMMENT = 13,
	FIELD_LAST = 15,
	FIELD_HEAP = 1000,
	MAX_VARINT = 10,
	MAX_HEADER = 2 * MAX_VARINT,
};

/* One top-level field. */
struct record {
	uint64_t field;
	ProtobufCWireType type;
	size_t header; /* bytes before its payload */
	uint64_t payload;
};

static bool read_varint(const uint8_t *bytes, size_t length, size_t *at, uint64_t *ret)
{
	*ret = 0;
	for (unsigned i = 0; i < MAX_VARINT && *at < length; i++) {
		uint8_t byte = bytes[(*at)++];
		*ret |= (uint64_t)(byte & 0x7f) << (7 * i);
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* False if the bytes do not start with a whole, valid header. */
static bool read_header(const char *start, size_t length, struct record *ret)
{
	const uint8_t *bytes = (const uint8_t *)start;
	uint64_t tag, number;
	*ret = (struct record){ 0 };
	if (!read_varint(bytes, length, &ret->header, &tag) || tag < 8)
		return false;
	ret->field = tag >> 3;
	ret->type = tag & 7;
	switch (ret->type) {
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		return read_varint(bytes, length, &ret->header, &number);
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		return read_varint(bytes, length, &ret->header, &ret->payload);
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		ret->payload = 4;
		return true;
	case PROTOBUF_C_WIRE_TYPE_64BIT:
		ret->payload = 8;
		return true;
	}
	return false;
}

static bool is_profile_field(const struct record *record)
{
	const uint64_t period_type = 11;
	bool nested = record->field <= FIELD_LAST_MESSAGE || record->field == period_type ||
		      record->field == FIELD_HEAP;
	if (record->field > FIELD_LAST && !nested)
		return false;
	if (record->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		return nested || record->field == FIELD_COMMENT;
	return record->type == PROTOBUF_C_WIRE_TYPE_VARINT && !nested;
}

/* pprof has no magic number, and a line end is a valid tag. So the first few records must all be
 * its own, and hold a byte that text does not. */
bool cb_is_pprof(const struct cb_lines *lines)
{
	const char *at = lines->start;
	bool binary = false;
	for (int count = 0; count < 8 && at < lines->end; count++) {
		size_t left = (size_t)(lines->end - at);
		struct record record;
		if (!read_header(at, left, &record))
			return binary && left < MAX_HEADER;
		if (!is_profile_field(&record))
			return false;
		if (record.payload > left - record.header)
			break;
		for (const char *end = at + record.header + record.payload; at < end; at++)
			binary |= (uint8_t)*at < '\t';
	}
	return binary;
}

/* protobuf-c fails in the same way for want of memory as for bad bytes. */
static void *allocate(void *failed, size_t size)
{
	void *memory = malloc(size);
	*(bool *)failed |= !memory;
	return memory;
}

static void release(void *failed, void *memory)
{
	(void)failed;
	free(memory);
}

static void record_guard(CbPb__Profile **record)
{
	cb_pb__profile__free_unpacked(*record, NULL);
}

#define AUTO_RECORD __attribute__((cleanup(record_guard)))

static struct cb_error *unpack(const char *bytes, size_t length, CbPb__Profile **ret)
{
	bool failed = false;
	ProtobufCAllocator allocator = { allocate, release, &failed };
	*ret = cb_pb__profile__unpack(&allocator, length, (const uint8_t *)bytes);
	if (failed)
		return &cb_no_memory;
	return *ret ? NULL : cb_error_new("a damaged pprof field");
}

static struct cb_error *keep_location(struct cb_pprof *pprof, const CbPb__Location *location)
{
	struct cb_pprof_location kept = {
		.id = location->id,
		.mapping_id = location->mapping_id,
		.address = location->address,
		.gap = location->marks & CB_PB__MARK__GAP,

		.first_line = (uint32_t)pprof->lines.count,
		.line_count = (uint32_t)location->n_line,
	};
	for (size_t i = 0; i < location->n_line; i++) {
		const CbPb__Line *from = location->line[i];
		struct cb_pprof_line line = { from->function_id, from->symbol_start, from->offset,
					      cb_pprof_line_number(from->line), from->marks };
		/* Format 1 has these on the location. */
		if (location->marks || location->symbol_start) {
			line.marks = location->marks;
			line.symbol_start = location->symbol_start;
			line.offset = location->address - location->symbol_start;
		}
		CB_TRY(CB_PUSH(&pprof->lines, line));
	}
	return CB_PUSH(&pprof->locations, kept);
}

static struct cb_error *read_account(const CbPb__Account *from, struct cb_account *ret)
{
	*ret = (struct cb_account){ .time = from->time, .recorder = from->recorder };
	for (size_t part = 0; part < from->n_part; part++) {
		if (from->part[part] > UINT64_MAX / 4 / from->n_part)
			return cb_error_new("a damaged account of resident memory");
		ret->parts[MIN(part, CB_IN_OTHER)] += from->part[part];
	}
	return NULL;
}

static struct cb_error *keep_accounts(struct cb_heap *heap, const CbPb__Heap *from)
{
	if (from->n_accounts > CB_MAX_POINTS)
		return cb_error_new("a timeline is over the limit of %u points", CB_MAX_POINTS);
	heap->high_water = from->high_water;
	CB_TRY(CB_RESERVE(&heap->accounts, from->n_accounts));
	for (size_t i = 0; i < from->n_accounts; i++)
		CB_TRY(read_account(from->accounts[i],
				    &heap->accounts.items[heap->accounts.count++]));
	return from->account ? read_account(from->account, &heap->account) : NULL;
}

static struct cb_error *keep_heap(struct cb_pprof *pprof, const CbPb__Heap *from)
{
	if (from->n_resident != from->n_time || from->n_live != from->n_time)
		return cb_error_new("a damaged timeline");
	struct cb_pprof_heap kept = { from->sample_type,
				      from->command,
				      { .task = { from->pid, from->tid, NULL } } };
	CB_TRY(CB_PUSH(&pprof->heaps, kept));
	struct cb_heap *heap = &pprof->heaps.items[pprof->heaps.count - 1].heap;
	for (size_t i = 0; i < from->n_time; i++)
		CB_TRY(cb_heap_point(heap, (struct cb_point){ from->time[i], from->resident[i],
							      from->live[i] }));
	return keep_accounts(heap, from);
}

static struct cb_error *keep_string(struct cb_pprof *pprof, ProtobufCBinaryData string)
{
	if (string.len && memchr(string.data, 0, string.len))
		return cb_error_new("a string holds a NUL byte");
	CB_TRY(CB_PUSH(&pprof->strings, (uint32_t)pprof->text.length));
	if (string.len)
		cb_buf_add(&pprof->text, (const char *)string.data, string.len);
	cb_buf_add(&pprof->text, "", 1);
	return cb_buf_check(&pprof->text);
}

/* A record holds one field, and only a list of comments holds several values. */
static struct cb_error *keep_table_entry(struct cb_pprof *pprof, const char *bytes, size_t length)
{
	AUTO_RECORD CbPb__Profile *record = NULL;
	CB_TRY(unpack(bytes, length, &record));
	if (record->n_location)
		return keep_location(pprof, record->location[0]);
	if (record->n_heap)
		return keep_heap(pprof, record->heap[0]);
	if (record->n_string_table)
		return keep_string(pprof, record->string_table[0]);
	if (record->n_sample_type) {
		const CbPb__ValueType *type = record->sample_type[0];
		return CB_PUSH(&pprof->types, (struct cb_pprof_type){ type->type, type->unit });
	}
	if (record->n_mapping) {
		const CbPb__Mapping *mapping = record->mapping[0];
		uint64_t bias = mapping->memory_start - mapping->file_offset;
		return CB_PUSH(&pprof->mappings,
			       (struct cb_pprof_mapping){ mapping->id, bias, mapping->filename,
							  mapping->build_id });
	}
	if (record->n_function) {
		const CbPb__Function *function = record->function[0];
		return CB_PUSH(&pprof->functions,
			       (struct cb_pprof_function){
				       function->id, function->name, function->system_name,
				       function->filename, function->start_line });
	}
	pprof->drops_frames |= record->drop_frames != 0;
	if (record->time_nanos > 0)
		pprof->time = (uint64_t)record->time_nanos;
	if (record->duration_nanos > 0)
		pprof->duration = (uint64_t)record->duration_nanos;
	if (record->period > 0)
		pprof->period = (uint64_t)record->period;
	for (size_t i = 0; i < record->n_comment; i++)
		CB_TRY(CB_PUSH(&pprof->comments, record->comment[i]));
	return NULL;
}

/* Consumes one record, `offset` bytes into the message, and sets *length to its size. */
static struct cb_error *load_record(struct cb_pprof *pprof, struct cb_lines *input, size_t offset,
				    size_t *length)
{
	struct record record;
	size_t left = (size_t)(input->end - input->start);
	if (!read_header(input->start, left, &record))
		return cb_error_new(left < MAX_HEADER ? "the profile is cut short or damaged"
						      : "not a pprof field");
	if (record.payload > CB_MAX_LINE - record.header)
		return cb_error_new("a pprof field is over the limit of %u bytes", CB_MAX_LINE);
	*length = record.header + record.payload;
	if (offset + *length > CB_MAX_UNPACKED)
		return cb_error_new("the profile is over the limit of %u bytes once unpacked",
				    CB_MAX_UNPACKED);
	CB_TRY(cb_lines_fill(input, *length));
	if ((size_t)(input->end - input->start) < *length)
		return cb_error_new("the profile is cut short");

	const char *bytes = input->start;
	input->start += *length;
	if (record.field != FIELD_SAMPLE || !is_profile_field(&record))
		return keep_table_entry(pprof, bytes, *length);
	pprof->sample_count++;
	cb_buf_add(&pprof->samples, bytes, *length);
	return cb_buf_check(&pprof->samples);
}

static uint64_t id_at(const void *items, size_t size, size_t index)
{
	return *(const uint64_t *)((const char *)items + index * size);
}

static int compare_ids(const void *a, const void *b)
{
	return CB_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct cb_error *sort_ids(void *items, size_t count, size_t size, const char *what)
{
	if (!count)
		return NULL;
	qsort(items, count, size, compare_ids);
	if (!id_at(items, size, 0))
		return cb_error_new("a %s has no id", what);
	for (size_t i = 1; i < count; i++)
		if (id_at(items, size, i) == id_at(items, size, i - 1))
			return cb_error_new("two %ss have the id %" PRIu64
					    "; to add profiles up, name each file",
					    what, id_at(items, size, i));
	return NULL;
}

#define SORT_IDS(table, what)                                                                      \
	sort_ids((table)->items, (table)->count, sizeof(*(table)->items), what)

static struct cb_error *index_tables(struct cb_pprof *pprof)
{
	if (!pprof->strings.count || pprof->text.data[0])
		return cb_error_new("the profile is cut short or damaged: it has no string table");
	CB_TRY(SORT_IDS(&pprof->mappings, "mapping"));
	CB_TRY(SORT_IDS(&pprof->functions, "function"));
	return SORT_IDS(&pprof->locations, "location");
}

struct cb_error *cb_pprof_load(struct cb_pprof *pprof, struct cb_lines *input)
{
	for (size_t offset = 0, length = 0, records = 1;; offset += length, records++) {
		CB_TRY(cb_lines_fill(input, MAX_HEADER));
		if (input->start == input->end)
			return cb_error_wrap(index_tables(pprof), "%s", input->path);
		struct cb_error *err = load_record(pprof, input, offset, &length);
		if (!err && records + pprof->lines.count + pprof->comments.count > CB_MAX_ENTRIES)
			err = cb_error_new("the profile is over the limit of %u entries",
					   CB_MAX_ENTRIES);
		if (err)
			return cb_error_wrap(err, "%s: byte %zu", input->path, offset);
	}
}

void cb_pprof_deinit(struct cb_pprof *pprof)
{
	free(pprof->types.items);
	free(pprof->mappings.items);
	free(pprof->functions.items);
	free(pprof->locations.items);
	free(pprof->lines.items);
	CB_EACH (kept, &pprof->heaps)
		cb_heap_deinit(&kept->heap);
	free(pprof->heaps.items);
	free(pprof->comments.items);
	free(pprof->strings.items);
	cb_buf_deinit(&pprof->text);
	cb_buf_deinit(&pprof->samples);
}

struct cb_error *cb_pprof_string(const struct cb_pprof *pprof, int64_t index, const char **ret)
{
	if ((uint64_t)index >= pprof->strings.count)
		return cb_error_new(
			"the profile is cut short or damaged: it has no string %" PRId64, index);
	*ret = pprof->text.data + pprof->strings.items[index];
	return NULL;
}

struct cb_error *cb_pprof_optional(const struct cb_pprof *pprof, int64_t index, const char **ret)
{
	CB_TRY(cb_pprof_string(pprof, index, ret));
	*ret = **ret ? *ret : NULL;
	return NULL;
}

struct cb_error *cb_pprof_find(const void *items, size_t count, size_t size, const char *what,
			       uint64_t id, size_t *ret)
{
	/* Nearly every writer counts its ids from 1. */
	if (id && id <= count && id_at(items, size, id - 1) == id) {
		*ret = id - 1;
		return NULL;
	}
	const char *found = count ? bsearch(&id, items, count, size, compare_ids) : NULL;
	if (!found)
		return cb_error_new("the profile is cut short or damaged: it has no %s %" PRIu64,
				    what, id);
	*ret = (size_t)(found - (const char *)items) / size;
	return NULL;
}

struct cb_error *cb_pprof_samples(const struct cb_pprof *pprof,
				  struct cb_error *(*handle)(void *context,
							     const CbPb__Sample *sample),
				  void *context)
{
	for (size_t number = 1, at = 0; number <= pprof->sample_count; number++) {
		const char *bytes = pprof->samples.data + at;
		struct record header;
		read_header(bytes, pprof->samples.length - at, &header); /* passed when loaded */
		at += header.header + header.payload;

		AUTO_RECORD CbPb__Profile *record = NULL;
		struct cb_error *err = unpack(bytes, header.header + header.payload, &record);
		if (!err)
			err = handle(context, record->sample[0]);
		if (err)
			return cb_error_wrap(err, "sample %zu", number);
	}
	return NULL;
}
