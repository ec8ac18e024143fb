/* perf.data's header, probe formats and topology files. */
#include "tests/unit/test.h"

#include "perf_bytes.h"
#include "sources/perf/scan.h"

#define GIB (UINT64_C(1) << 30)
#define NOWHERE UINT32_MAX

static const char format_text[] =
	"name: calloc\nID: 77\nformat:\n"
	"\tfield:unsigned long __probe_ip;\toffset:8;\tsize:8;\tsigned:0;\n"
	"\tfield:u32 nmemb;\toffset:16;\tsize:4;\tsigned:0;\n"
	"\tfield:u64 size;\toffset:20;\tsize:8;\tsigned:0;\n"
	"\tfield:__data_loc char[] caller;\toffset:28;\tsize:4;\tsigned:1;\n";

static void put_u32(struct cb_buf *buf, uint32_t value)
{
	cb_buf_add(buf, (const char *)&value, sizeof(value));
}

static void put_text(struct cb_buf *buf, const char *text)
{
	put_u32(buf, (uint32_t)strlen(text) + 1);
	cb_buf_add(buf, text, strlen(text) + 1);
}

static void put_record(struct cb_buf *buf, uint32_t type, uint16_t misc, uint64_t a, uint64_t b)
{
	struct perf_event_header record = { type, misc, sizeof(record) + 16 };
	cb_buf_add(buf, (const char *)&record, sizeof(record));
	PUT(buf, a, b);
}

static void put_feature(struct cb_buf *buf, unsigned feature)
{
	if (feature == 1) {
		cb_buf_puts(buf, format_text);
	} else if (feature == 4 || feature == 6) {
		put_text(buf, feature == 4 ? "6.12.3" : "x86_64");
	} else if (feature == 14) {
		put_u32(buf, 2);
		for (uint32_t node = 0; node < 2; node++) {
			put_u32(buf, node * 8);
			PUT(buf, 0, 0);
			put_text(buf, node ? "2-3" : "0-1,4");
		}
	} else {
		PUT(buf, 1, GIB, 2, /* node 0: */ 0, 4, 4, 0xb, /* node 8: */ 8, 66, 66, 0x10, 2);
	}
}

/* A file from a machine with nodes 0 and 8, which lost 12 samples. */
static void given_recording(struct cb_buf *file)
{
	static const unsigned features[] = { 1, 4, 6, 14, 22 };
	CB_SCOPED(cb_buf, data);
	put_record(&data, PERF_RECORD_LOST, 0, 1, 5);
	put_record(&data, PERF_RECORD_LOST, 0, 1, 4);
	put_record(&data, PERF_RECORD_LOST_SAMPLES, 0, 12, 0);
	put_record(&data, PERF_RECORD_LOST_SAMPLES, 1u << 15, 1000, 0);

	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_STACK_USER };
	uint64_t start = 104 + sizeof(attr) + 16, bits = 0;
	for (size_t i = 0; i < CB_COUNT(features); i++)
		bits |= UINT64_C(1) << features[i];
	cb_buf_puts(file, CB_PERF_MAGIC);
	PUT(file, 104, sizeof(attr) + 16, 104, sizeof(attr) + 16, start, data.length, 0, 0, bits, 0,
	    0, 0);
	cb_buf_add(file, (const char *)&attr, sizeof(attr));
	PUT(file, 0, 0); /* its ids */
	cb_buf_add(file, data.data, data.length);

	CB_SCOPED(cb_buf, sections);
	start += data.length + 16 * CB_COUNT(features);
	for (size_t i = 0; i < CB_COUNT(features); i++) {
		size_t before = sections.length;
		put_feature(&sections, features[i]);
		PUT(file, start + before, sections.length - before);
	}
	cb_buf_add(file, sections.data, sections.length);
}

static uint32_t node_of(const struct cb_node_ranges *ranges, uint64_t value)
{
	uint32_t node;
	return cb_node_of(ranges, value, &node) ? node : NOWHERE;
}

static void read_header(struct cb_recording *header, const char *bytes, size_t length)
{
	CB_AUTO_FD int fd = file_of(bytes, length);
	assert_null(cb_recording_read(header, fd));
	CB_SCOPED(cb_machine, machine);
	machine.header = header;
	assert_null(cb_scan_for_header(header, &machine, NULL, fd));
	assert_null(cb_recording_settle(header));
}

TEST(header_gives_the_recording_machine)
{
	CB_SCOPED(cb_buf, file);
	CB_SCOPED(cb_recording, header);
	given_recording(&file);
	read_header(&header, file.data, file.length);
	assert_ptr_equal(header.arch, &cb_x86_64);
	assert_string_equal(header.release, "6.12.3");
	assert_true(header.dwarf);
	assert_false(header.cut);
	assert_int_equal(header.lost_by_kernel, 9);
	assert_int_equal(header.lost_by_perf, 12);
	assert_non_null(cb_probe_formats_find(&header.formats, 77));
	assert_int_equal(node_of(&header.topology.cpus, 3), 8);
	assert_int_equal(node_of(&header.topology.cpus, 4), 0);
	assert_int_equal(node_of(&header.topology.cpus, 5), NOWHERE);
	assert_int_equal(node_of(&header.topology.memory, 2 * GIB - 1), 0);
	assert_int_equal(node_of(&header.topology.memory, 2 * GIB), NOWHERE);
	assert_int_equal(node_of(&header.topology.memory, 4 * GIB), 8);
	assert_int_equal(node_of(&header.topology.memory, 65 * GIB), 8);
}

TEST(a_cut_at_any_byte_is_noticed)
{
	CB_SCOPED(cb_buf, file);
	given_recording(&file);
	for (size_t length = strlen(CB_PERF_MAGIC); length < file.length; length++) {
		CB_SCOPED(cb_recording, header);
		read_header(&header, file.data, length);
		assert_true(header.cut);
	}
}

TEST(fields_are_found_by_name)
{
	struct cb_probe_formats formats = { 0 };
	assert_null(cb_probe_formats_parse(&formats, format_text, strlen(format_text)));
	const struct cb_probe_format *format = cb_probe_formats_find(&formats, 77);
	CB_SCOPED(cb_buf, raw);
	PUT(&raw, 0, 0);
	put_u32(&raw, 3);
	PUT(&raw, 5 * GIB, 0);
	uint64_t value;
	assert_true(cb_probe_value(format, CB_FIELD_COUNT, raw.data, raw.length, &value));
	assert_int_equal(value, 3);
	assert_true(cb_probe_value(format, CB_FIELD_SIZE, raw.data, raw.length, &value));
	assert_int_equal(value, 5 * GIB);
	assert_false(cb_probe_value(format, CB_FIELD_SIZE, raw.data, 27, &value));
	assert_false(cb_probe_value(format, CB_FIELD_CALLER, raw.data, raw.length, &value));
	free(formats.items);
}

static struct cb_error *read_topology(struct cb_topology *topology, const char *text)
{
	char path[] = "/tmp/callblame-topology-XXXXXX";
	CB_AUTO_FD int fd = mkstemp(path);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	struct cb_error *err = cb_topology_read(topology, path);
	unlink(path);
	return err;
}

TEST(topologies_read_however_they_are_typed)
{
	static const char *const texts[] = {
		"node 0 cpus 0-1 memory 0-4G\nnode 1 cpus 2,3 memory 4G-8G",
		"\xef\xbb\xbfOur 2 servers\r\n\r\nNode0: CPUs=0,1 MEM=0-4096MiB # low\r\n"
		"NODE 1 CPUS 2 3\r\nnode 1 memory 4gb-8gb\r\n",
		"NUMA node(s):  2\nNUMA node0 CPU(s):  0,1\nNUMA node1 CPU(s):  2-3\n"
		"node   0: [mem 0x0000000000000000-0x00000000ffffffff]\n"
		"node   1: [mem 0x0000000100000000-0x00000001ffffffff]\n",
		"available: 2 nodes (0-1)\nnode 0 cpus: 0 1\nnode 0 size: 4096 MB\n"
		"node 0 free: 12 MB\nnode 1 cpus: 2 3\nnode distances:\nnode   0   1\n"
		"  0:  10  21\n  1:  21  10\nnode 0 memory 0-4G\nnode 1 memory 4G-8G\n",
	};
	for (size_t i = 0; i < CB_COUNT(texts); i++) {
		CB_SCOPED(cb_topology, topology);
		assert_null(read_topology(&topology, texts[i]));
		assert_int_equal(node_of(&topology.cpus, 1), 0);
		assert_int_equal(node_of(&topology.cpus, 2), 1);
		assert_int_equal(node_of(&topology.cpus, 4), NOWHERE);
		assert_int_equal(node_of(&topology.memory, 4 * GIB - 1), 0);
		assert_int_equal(node_of(&topology.memory, 4 * GIB), 1);
		assert_int_equal(node_of(&topology.memory, 8 * GIB), NOWHERE);
	}
}

TEST(a_topology_replaces_only_what_it_gives)
{
	CB_SCOPED(cb_topology, topology);
	assert_null(read_topology(&topology, "node 0 cpus 0-3 memory 0-4G\n"));
	assert_null(read_topology(&topology, "node 1 cpus 2\n"));
	assert_int_equal(node_of(&topology.cpus, 0), NOWHERE);
	assert_int_equal(node_of(&topology.cpus, 2), 1);
	assert_int_equal(node_of(&topology.memory, GIB), 0);
}

TEST(bad_topologies_are_explained)
{
	static const char *const cases[][2] = {
		{ "", "has no line such as" },
		{ "nod 0 cpus 1\n", ":1: expected a line such as" },
		{ "node 0 cpus 0\nnode 1 cores 1\n", ":2: expected \"cpus\" or \"memory\"" },
		{ "node 0 cpus 3-1\n", ":1: \"3-1\" is not a CPU" },
		{ "node 0 memory 4G\n", ":1: \"4g\" is not a range of addresses" },
		{ "node 0 memory 0-99999999999T\n", "is not a range of addresses" },
		{ "node 0 cpus 0-2\nnode 1 cpus 2-3\n", "CPU 2 is in both node 0 and node 1" },
		{ "node 0 mem 0-2G\nnode 1 mem 1G-3G\n", "address 0x40000000 is in both" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		CB_SCOPED(cb_topology, topology);
		struct cb_error *err = read_topology(&topology, cases[i][0]);
		if (!err || !strstr(err->message, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err ? err->message : "accepted");
		cb_error_free(err);
	}
}
