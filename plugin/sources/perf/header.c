#include "sources/perf/header.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_IDS = 2,
	FEATURE_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_NODE_CPUS = 14,
	FEATURE_AUXTRACE = 18,
	FEATURE_NODE_MEMORY = 22,
	FEATURE_DIRECTORY = 24,
	FEATURES = 256,
};

/* In a record of lost samples: the user's own BPF filter dropped them. */
#define MISC_FILTERED (1u << 15)
/* In a record of a build id: a byte after the id gives its length. */
#define MISC_HAS_LENGTH (1u << 15)
#define UPDATE_NAME 2

#define HARDWARE_TRACE "a hardware trace, such as Intel PT's"

/* Follows an offset and a size into the file. */
static struct cb_bytes take_section(struct cb_bytes *span, struct cb_bytes file)
{
	cb_take(&file, cb_take_u64(span));
	struct cb_bytes section = cb_take(&file, cb_take_u64(span));
	section.overrun = file.overrun || span->overrun;
	return section;
}

static void take_text(struct cb_bytes *span, char *text, size_t size)
{
	struct cb_bytes part = cb_take(span, cb_take_u32(span));
	size_t length = part.left < size ? part.left : size - 1;
	memcpy(text, part.at, length);
	text[length] = '\0';
}

static struct cb_error *read_attr(struct cb_recording *header, struct cb_bytes attr,
				  struct cb_bytes ids)
{
	CB_TRY(cb_attrs_add(&header->attrs, attr, ids));
	header->dwarf |= cb_perf_is_dwarf(&header->attrs.items[header->attrs.count - 1].attr);
	return NULL;
}

static struct cb_error *read_event_names(struct cb_attrs *attrs, struct cb_bytes span)
{
	uint32_t events = cb_take_u32(&span), attr_size = cb_take_u32(&span);
	for (; events && !span.overrun; events--) {
		cb_take(&span, attr_size);
		uint32_t count = cb_take_u32(&span);
		struct cb_bytes name = cb_take(&span, cb_take_u32(&span));
		struct cb_bytes ids = cb_take_words(&span, count);
		CB_TRY(cb_attrs_name(attrs, cb_take_u64(&ids), name));
	}
	return NULL;
}

static struct cb_error *read_build_id(struct cb_recording *header, struct cb_raw_record record)
{
	unsigned mode = record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cb_build_id id;
	cb_take_u32(&record.body); /* the machine */
	cb_take_into(&record.body, &id, sizeof(id));
	cb_take(&record.body, 3);
	if (!(record.header.misc & MISC_HAS_LENGTH) || id.length > sizeof(id.bytes))
		id.length = sizeof(id.bytes);
	if (record.body.overrun || mode >= PERF_RECORD_MISC_GUEST_KERNEL)
		return NULL;
	uint32_t file;
	CB_TRY(CB_RESERVE(&header->build_ids, header->files.count + 1));
	CB_TRY(cb_map_add(&header->files, record.body.at, cb_text_length(record.body), &file));
	header->build_ids.items[file] = id;
	return NULL;
}

struct cb_build_id cb_recording_build_id(const struct cb_recording *header, const char *path)
{
	uint32_t file;
	return cb_map_find(&header->files, path, strlen(path), &file)
		       ? header->build_ids.items[file]
		       : (struct cb_build_id){ 0 };
}

/* A topology that makes no sense is as good as none. */
static struct cb_error *forget_if_damaged(struct cb_topology *topology, struct cb_error *err)
{
	if (!err || err == &cb_no_memory)
		return err;
	cb_error_free(err);
	cb_topology_deinit(topology);
	return NULL;
}

static struct cb_error *read_node_cpus(struct cb_topology *topology, struct cb_bytes span)
{
	for (uint32_t nodes = cb_take_u32(&span); nodes; nodes--) {
		uint32_t node = cb_take_u32(&span);
		cb_take(&span, 2 * sizeof(uint64_t)); /* total and free memory */
		struct cb_bytes text = cb_take(&span, cb_take_u32(&span));
		if (span.overrun)
			break;
		CB_AUTO_FREE char *list = strndup((const char *)text.at, text.left);
		if (!list)
			return &cb_no_memory;
		CB_TRY(cb_topology_add_cpus(topology, node, list));
	}
	return NULL;
}

static struct cb_error *add_block(struct cb_node_ranges *memory, uint32_t node, uint64_t block,
				  uint64_t block_size)
{
	uint64_t end;
	if (__builtin_mul_overflow(block + 1, block_size, &end))
		return cb_error_new("no such address");
	struct cb_node_range range = { end - block_size, end - 1, node };
	if (!memory->count)
		return CB_PUSH(memory, range);
	struct cb_node_range *last = &memory->items[memory->count - 1];
	if (last->node != node || last->last + 1 != range.first)
		return CB_PUSH(memory, range);
	last->last = range.last;
	return NULL;
}

static struct cb_error *read_node_memory(struct cb_topology *topology, struct cb_bytes span)
{
	uint64_t version = cb_take_u64(&span), block_size = cb_take_u64(&span);
	if (version != 1 || !block_size)
		return NULL;
	for (uint64_t nodes = cb_take_u64(&span); nodes && !span.overrun; nodes--) {
		uint32_t node = (uint32_t)cb_take_u64(&span);
		cb_take_u64(&span); /* the number of blocks, which the bitmap repeats */
		uint64_t blocks = cb_take_u64(&span), bits = 0;
		for (uint64_t block = 0; block < blocks && !span.overrun; block++, bits >>= 1) {
			if (block % 64 == 0)
				bits = cb_take_u64(&span);
			if (bits & 1)
				CB_TRY(add_block(&topology->memory, node, block, block_size));
		}
	}
	return NULL;
}

static struct cb_error *read_feature(struct cb_recording *header, uint64_t feature,
				     struct cb_bytes span)
{
	struct cb_topology *topology = &header->topology;
	switch (feature) {
	case FEATURE_TRACING_DATA:
		header->by_run |= !!memmem(span.at, span.left, CB_OWN_GROUP, strlen(CB_OWN_GROUP));
		return cb_probe_formats_parse(&header->formats, (const char *)span.at, span.left);
	case FEATURE_BUILD_IDS:
		for (struct cb_raw_record record; cb_take_record(&span, &record);)
			CB_TRY(read_build_id(header, record));
		return NULL;
	case FEATURE_RELEASE:
		take_text(&span, header->release, sizeof(header->release));
		return NULL;
	case FEATURE_ARCH: {
		char arch[32];
		take_text(&span, arch, sizeof(arch));
		header->arch = cb_arch_named(arch);
		if (header->dwarf && !header->arch)
			header->foreign = "the DWARF stacks of this processor";
		return NULL;
	}
	case FEATURE_EVENT_NAMES:
		return read_event_names(&header->attrs, span);
	case FEATURE_NODE_CPUS:
		return forget_if_damaged(topology, read_node_cpus(topology, span));
	case FEATURE_AUXTRACE:
		header->foreign = HARDWARE_TRACE;
		header->hardware_trace = true;
		return NULL;
	case FEATURE_NODE_MEMORY:
		return forget_if_damaged(topology, read_node_memory(topology, span));
	case FEATURE_DIRECTORY:
		header->directory = true;
		return NULL;
	default:
		return NULL;
	}
}

static void add_saturating(uint64_t *sum, uint64_t amount)
{
	if (__builtin_add_overflow(*sum, amount, sum))
		*sum = UINT64_MAX;
}

struct cb_error *cb_recording_add(struct cb_recording *header, const struct cb_raw_record *record)
{
	struct cb_bytes body = record->body, ahead = body;
	uint64_t first = cb_take_u64(&ahead);
	switch (record->header.type) {
	case PERF_RECORD_LOST:
		add_saturating(&header->lost_by_kernel, cb_take_u64(&ahead));
		return NULL;
	case PERF_RECORD_LOST_SAMPLES:
		add_saturating(&header->lost_by_perf,
			       record->header.misc & MISC_FILTERED ? 0 : first);
		return NULL;
	case CB_RECORD_ATTR: {
		struct cb_bytes attr = cb_take(&body, first >> 32); /* its type, then its size */
		return read_attr(header, attr, body);
	}
	case CB_RECORD_TRACING_DATA:
		return read_feature(header, FEATURE_TRACING_DATA, body);
	case CB_RECORD_BUILD_ID:
		return read_build_id(header, *record);
	case CB_RECORD_AUXTRACE_INFO:
	case CB_RECORD_AUXTRACE:
		header->foreign = HARDWARE_TRACE;
		header->hardware_trace = true;
		return NULL;
	case CB_RECORD_EVENT_UPDATE: {
		uint64_t id = cb_take_u64(&ahead);
		return first == UPDATE_NAME ? cb_attrs_name(&header->attrs, id, ahead) : NULL;
	}
	case CB_RECORD_FEATURE:
		/* A pipe has these two whether or not they apply. */
		return first == FEATURE_AUXTRACE || first == FEATURE_DIRECTORY
			       ? NULL
			       : read_feature(header, first, ahead);
	default:
		return NULL;
	}
}

/* `fields` are those after the magic and the header's size. */
static struct cb_error *read_sections(struct cb_recording *header, struct cb_bytes fields,
				      struct cb_bytes file)
{
	const size_t section_size = 2 * sizeof(uint64_t);
	uint64_t attr_size = cb_take_u64(&fields);
	struct cb_bytes attrs = take_section(&fields, file);
	/* No two events share ids, so their lists fit in the file. */
	size_t room = file.left;
	while (attr_size >= PERF_ATTR_SIZE_VER0 + section_size && attrs.left >= attr_size) {
		struct cb_bytes attr = cb_take(&attrs, attr_size - section_size);
		struct cb_bytes ids = take_section(&attrs, file);
		ids.left = MIN(ids.left, room);
		room -= ids.left;
		CB_TRY(read_attr(header, attr, ids));
	}

	struct cb_bytes data = take_section(&fields, file);
	/* perf writes the data's size and the features last of all. */
	header->cut = data.overrun || !data.left;
	header->data_start = fields.overrun ? file.left : (size_t)(data.at - file.at);
	header->data_end = header->cut ? file.left : header->data_start + data.left;
	if (header->cut)
		return NULL;

	cb_take(&fields, section_size); /* one that perf no longer writes */
	struct cb_bytes table = file;
	cb_take(&table, header->data_end);
	uint64_t bits = 0;
	for (unsigned feature = 0; feature < FEATURES; feature++, bits >>= 1) {
		if (feature % 64 == 0)
			bits = cb_take_u64(&fields);
		if (!(bits & 1))
			continue;
		struct cb_bytes section = take_section(&table, file);
		header->cut |= section.overrun;
		if (!section.overrun)
			CB_TRY(read_feature(header, feature, section));
	}
	return NULL;
}

static struct cb_error *parse(struct cb_recording *header, struct cb_bytes file)
{
	struct cb_bytes fields = file;
	struct cb_bytes magic = cb_take(&fields, strlen(CB_PERF_MAGIC));
	if (!magic.overrun && !memcmp(magic.at, "2ELIFREP", magic.left))
		header->foreign = "a recording in the other byte order";
	if (magic.overrun || memcmp(magic.at, CB_PERF_MAGIC, magic.left))
		return NULL;
	if (cb_take_u64(&fields) != CB_PERF_PIPE_HEADER)
		return read_sections(header, fields, file);
	header->data_start = CB_PERF_PIPE_HEADER;
	header->data_end = file.left;
	return NULL;
}

struct cb_error *cb_recording_read(struct cb_recording *header, int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return cb_error_os(errno, "cannot read the recording");
	header->written = status.st_mtim;
	size_t length = (size_t)status.st_size;
	if (!length)
		return NULL;
	void *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return cb_error_os(errno, "cannot read the recording");
	struct cb_error *err = parse(header, cb_bytes_of(bytes, length));
	munmap(bytes, length);
	return err;
}

struct cb_error *cb_recording_settle(struct cb_recording *header)
{
	return forget_if_damaged(&header->topology, cb_topology_finish(&header->topology));
}

bool cb_recording_follows_heap(const struct cb_recording *header)
{
	CB_EACH (format, &header->formats)
		if (cb_probe_step(format))
			return true;
	return false;
}

struct cb_error *cb_recording_add_task(struct cb_recording *header,
				       const struct cb_raw_record *record)
{
	struct cb_bytes body = record->body;
	struct cb_heap_step step = { CB_STEP_EXEC, .task.pid = cb_take_u32(&body) };
	if (record->header.type != PERF_RECORD_COMM) {
		step.kind = record->header.type == PERF_RECORD_FORK ? CB_STEP_START : CB_STEP_EXIT;
		cb_take_u32(&body); /* the parent */
	} else if (!(record->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
		return NULL;
	}
	step.task.tid = cb_take_u32(&body);
	/* perf makes up a fork for each process that it finds running. */
	if (record->header.misc & PERF_RECORD_MISC_FORK_EXEC && step.task.tid == step.task.pid)
		step.kind = CB_STEP_EXEC;
	if (!cb_recording_follows_heap(header))
		return NULL;
	step.time = cb_attrs_time(&header->attrs, record);
	return CB_PUSH(&header->task_steps, step);
}

struct cb_error *cb_recording_note(const struct cb_recording *header, struct cb_profile *profile)
{
	if (header->cut)
		CB_TRY(cb_profile_note(profile, CB_LOSS,
				       "the perf recording is cut short, so counts may be low"));
	uint64_t lost = MAX(header->lost_by_kernel, header->lost_by_perf);
	if (!lost)
		return NULL;
	const char *remedy = "give it a larger buffer, as in `perf record -m 64M`";
	if (header->by_run)
		remedy = header->dwarf ? "`--call-graph fp` has far less to copy"
				       : "watch fewer functions";
	return cb_profile_note(profile, CB_LOSS,
			       "perf lost %" PRIu64
			       " samples while recording, so counts are low; %s",
			       lost, remedy);
}

void cb_recording_deinit(struct cb_recording *header)
{
	cb_attrs_deinit(&header->attrs);
	cb_map_deinit(&header->files);
	free(header->build_ids.items);
	free(header->formats.items);
	free(header->task_steps.items);
	cb_topology_deinit(&header->topology);
	*header = (struct cb_recording){ 0 };
}
