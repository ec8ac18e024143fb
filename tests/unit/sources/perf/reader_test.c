/* The direct reader, on what this machine's perf cannot be made to record. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <inttypes.h>

#include "perf_bytes.h"
#include "sources/perf/reader.h"

#define FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define BOTH(id) ((uint64_t)(id) << 32 | (id))

static struct cb_buf file, seen;
static size_t record_start;
static uint64_t samples, last_ip;

static void begin(uint32_t type, uint16_t misc)
{
	record_start = file.length;
	PUT(&file, (uint64_t)misc << 32 | type);
}

static void end(void)
{
	uint16_t size = (uint16_t)(file.length - record_start);
	memcpy(file.data + record_start + offsetof(struct perf_event_header, size), &size,
	       sizeof(size));
}

static void put_padded(const char *text)
{
	cb_buf_puts(&file, text);
	cb_buf_add(&file, (const char[8]){ 0 }, 8 - strlen(text) % 8);
}

static void put_event(struct perf_event_attr attr, uint64_t id)
{
	attr.size = sizeof(attr);
	attr.sample_id_all = 1;
	attr.sample_type |= FIELDS;
	begin(CB_RECORD_ATTR, 0);
	cb_buf_add(&file, (const char *)&attr, sizeof(attr));
	PUT(&file, id);
	end();
}

static void put_mapping(int32_t pid, uint64_t time, uint64_t start, uint64_t size, uint64_t offset,
			const char *path)
{
	begin(PERF_RECORD_MMAP, pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
	PUT(&file, BOTH((uint32_t)pid), start, size, offset);
	put_padded(path);
	PUT(&file, 0, time);
	end();
}

static void put_sample(uint32_t pid, uint64_t time, uint64_t ip)
{
	begin(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	PUT(&file, ip, BOTH(pid), time);
	end();
}

static void end_round(void)
{
	begin(CB_RECORD_FINISHED_ROUND, 0);
	end();
}

/* Moves the one event into a file's header, which lets the second thread read the records. */
static void give_header(void)
{
	const size_t attr = sizeof(struct perf_event_attr), header = 104, entry = attr + 16;
	const size_t attr_start = CB_PERF_PIPE_HEADER + 8, start = attr_start + attr + 8;
	struct cb_buf pipe = file;
	file = (struct cb_buf){ 0 };
	cb_buf_puts(&file, CB_PERF_MAGIC);
	PUT(&file, header, entry, header, entry, header + entry, pipe.length - start, 0, 0, 0, 0, 0,
	    0);
	cb_buf_add(&file, pipe.data + attr_start, attr);
	PUT(&file, 0, 0);
	cb_buf_add(&file, pipe.data + start, pipe.length - start);
	cb_buf_deinit(&pipe);
}

static int set_up(void **state)
{
	(void)state;
	cb_buf_puts(&file, CB_PERF_MAGIC);
	PUT(&file, CB_PERF_PIPE_HEADER);
	put_event((struct perf_event_attr){ .sample_period = 1 }, 1);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	cb_buf_deinit(&file);
	cb_buf_deinit(&seen);
	file = seen = (struct cb_buf){ 0 };
	return 0;
}

static struct cb_error *show_place(void *context, const struct cb_stack_sample *sample)
{
	(void)context;
	struct cb_place place = { .path = "?" };
	sample->space.find(sample->space.context, sample->chain->items->address, &place);
	cb_buf_printf(&seen, "%s+%" PRIx64 " ", place.symbol ? place.symbol : place.path,
		      place.symbol ? place.symbol_offset : place.offset);
	return NULL;
}

static struct cb_error *show_period(void *context, const struct cb_stack_sample *sample)
{
	(void)context;
	cb_buf_printf(&seen, "%s=%" PRIu64 " ", sample->event->name, sample->period);
	return NULL;
}

static struct cb_error *show_ip(void *context, const struct cb_stack_sample *sample)
{
	(void)context;
	cb_buf_printf(&seen, "%" PRIu64 " ", sample->chain->items->address);
	return NULL;
}

static struct cb_error *show_weight(void *context, const struct cb_stack_sample *sample)
{
	cb_buf_printf(&seen, "%dx", 1 + sample->repeats);
	assert_int_equal(sample->period, 1 + sample->repeats);
	return show_place(context, sample);
}

static struct cb_error *add_up(void *context, const struct cb_stack_sample *sample)
{
	(void)context;
	samples += (1u + sample->repeats) * sample->chain->items->address;
	return NULL;
}

static struct cb_error *refuse(void *context, const struct cb_stack_sample *sample)
{
	(void)context, (void)sample;
	return cb_error_new("refused");
}

static struct cb_error *count_in_order(void *context, const struct cb_stack_sample *sample)
{
	(void)context;
	assert_true(sample->chain->items->address > last_ip);
	last_ip = sample->chain->items->address;
	samples++;
	return NULL;
}

/* Returns what the handler showed, and then any notes or error. */
static const char *read_with(cb_sample_handler *handle, bool as_pipe, const char *kallsyms)
{
	CB_SCOPED(cb_settings, settings);
	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_lines, lines);
	CB_SCOPED(cb_perf_reader, reader);
	int fd = file_of(file.data, file.length);
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	cb_buf_truncate(&seen, 0);
	samples = last_ip = 0;
	assert_null(cb_settings_init(&settings));
	assert_null(cb_settings_set(&settings, "report", "top"));
	assert_null(cb_lines_init(&lines, fd, "pipe"));
	assert_null(cb_perf_reader_init(&reader, &profile, &settings, handle, NULL));
	reader.machine.kallsyms = kallsyms;
	reader.least_shared = 0;
	struct cb_error *err = as_pipe ? cb_perf_reader_read_lines(&reader, &lines)
				       : cb_perf_reader_read_path(&reader, path);
	if (!err)
		err = cb_perf_reader_finish(&reader);
	CB_EACH (note, &profile.notes)
		cb_buf_puts(&seen, note->text);
	cb_buf_puts(&seen, err ? err->message : "");
	cb_error_free(err);
	return cb_buf_text(&seen);
}

static void a_sample_waits_for_a_mapping_from_the_next_round(void **state)
{
	(void)state;
	put_mapping(7, 1, 0x1000, 0x1000, 0, "/first");
	put_sample(7, 2, 0x1010);
	put_sample(7, 4, 0x1020);
	end_round();
	put_mapping(7, 3, 0x1000, 0x1000, 0, "/second");
	end_round();
	assert_string_equal(read_with(show_place, true, NULL), "/first+10 /second+20 ");
}

static void a_mapping_in_the_middle_of_another_leaves_both_ends(void **state)
{
	(void)state;
	put_mapping(7, 1, 0x1000, 0x3000, 0x500, "/wide");
	put_mapping(7, 2, 0x2000, 0x1000, 0, "/narrow");
	for (uint64_t page = 1; page <= 4; page++)
		put_sample(7, 3, page << 12);
	assert_string_equal(read_with(show_place, false, NULL),
			    "/wide+500 /narrow+0 /wide+2500 ?+0 ");
}

static void a_child_inherits_mappings_until_it_runs_another_program(void **state)
{
	(void)state;
	put_mapping(7, 1, 0x1000, 0x1000, 0, "/parent");
	begin(PERF_RECORD_FORK, 0);
	PUT(&file, UINT64_C(7) << 32 | 8, UINT64_C(7) << 32 | 8, 2, BOTH(8), 2);
	end();
	put_sample(8, 3, 0x1001);
	begin(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
	PUT(&file, BOTH(8), 'x', BOTH(8), 4);
	end();
	put_sample(8, 5, 0x1002);
	put_sample(7, 6, 0x1003);
	assert_string_equal(read_with(show_place, false, NULL), "/parent+1 ?+0 /parent+3 ");
}

static void kernel_symbols_move_to_where_the_recorded_boot_had_them(void **state)
{
	(void)state;
	static const char symbols[] = "9000 T _text\n9100 t second\n9200 D data\n9300 T third\n";
	CB_AUTO_FD int fd = file_of(symbols, strlen(symbols));
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	put_mapping(-1, 0, 0x5000, 0x1000, 0x5000, "[kernel.kallsyms]_text");
	put_sample(7, 1, 0x5104);
	put_sample(7, 2, 0x5300);
	assert_string_equal(read_with(show_place, false, path), "second+4 third+0 ");
}

static void a_group_that_is_read_by_its_leader_gives_each_event_its_change(void **state)
{
	(void)state;
	struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_READ,
					.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID };
	cb_buf_truncate(&file, CB_PERF_PIPE_HEADER);
	put_event(attr, 1);
	attr.config = 5;
	put_event(attr, 2);
	static const uint64_t values[][2] = { { 100, 3 }, { 250, 3 }, { 300, 7 } };
	for (size_t i = 0; i < CB_COUNT(values); i++) {
		begin(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		PUT(&file, 0x1000, BOTH(7), i + 1, 2, values[i][0], 1, values[i][1], 2);
		end();
	}
	assert_string_equal(read_with(show_period, false, NULL),
			    "cycles=100 event-0-5=3 cycles=150 cycles=50 event-0-5=4 ");
}

/* Another CPU's sample comes between the two of 2, and has the same time as those of 4. */
static void a_duplicate_is_dropped_though_other_threads_come_between(void **state)
{
	(void)state;
	put_sample(7, 1000, 1);
	put_sample(8, 3000, 3);
	end_round();
	put_sample(7, 2000, 2);
	put_sample(7, 4000, 4);
	put_sample(8, 4000, 4);
	end_round();
	put_sample(7, 2000, 2);
	put_sample(7, 4000, 4);
	assert_string_equal(read_with(show_ip, false, NULL), "1 2 3 4 4 ");
}

static void equal_samples_are_real_if_the_clock_counts_jiffies(void **state)
{
	(void)state;
	for (uint64_t jiffy = 1; jiffy <= 3; jiffy++) {
		put_sample(7, jiffy * 1000000, jiffy);
		put_sample(7, jiffy * 1000000, jiffy);
	}
	assert_string_equal(read_with(show_ip, false, NULL), "1 1 2 2 3 3 ");
}

static void equal_samples_are_real_if_different_ones_have_shared_a_time(void **state)
{
	(void)state;
	put_sample(7, 1000, 1);
	put_sample(7, 1000, 2);
	put_sample(7, 2000, 3);
	put_sample(7, 2000, 3);
	assert_string_equal(read_with(show_ip, false, NULL), "1 2 3 3 ");
}

static void equal_samples_are_real_if_they_have_no_time(void **state)
{
	(void)state;
	for (int i = 0; i < 2; i++)
		put_sample(7, 0, 1);
	assert_string_equal(read_with(show_ip, false, NULL), "1 1 ");
}

static void repeats_are_counted_until_a_mapping_changes(void **state)
{
	(void)state;
	put_mapping(7, 1, 0x1000, 0x1000, 0, "/first");
	for (uint64_t time = 2; time < 6; time++)
		put_sample(7, time, 0x1010);
	put_sample(7, 5, 0x1010); /* a duplicate */
	put_sample(8, 6, 0x1010);
	put_mapping(7, 7, 0x1000, 0x1000, 0, "/second");
	for (uint64_t time = 8; time < 11; time++)
		put_sample(7, time, 0x1010);
	begin(PERF_RECORD_LOST, 0);
	PUT(&file, 1, 3);
	end();
	give_header();
	assert_string_equal(read_with(show_weight, false, NULL),
			    "1x/first+10 1x?+0 3x/first+10 1x/second+10 2x/second+10 "
			    "perf lost 3 samples while recording, so counts are low; give it a "
			    "larger buffer, as in `perf record -m 64M`");
}

static void repeats_that_outgrow_the_table_or_a_count_all_arrive(void **state)
{
	(void)state;
	uint64_t sum = 0;
	for (uint64_t time = 1; time <= 300000; time++) {
		uint64_t ip = time < 150000 ? 1 : 1 + time / 3;
		put_sample(7, time, ip);
		sum += ip;
	}
	give_header();
	assert_string_equal(read_with(add_up, false, NULL), "");
	assert_int_equal(samples, sum);
	/* The thread has more to send than the pipe holds. */
	assert_string_equal(read_with(refuse, false, NULL), "refused");
	file.length--;
	assert_non_null(strstr(read_with(add_up, false, NULL), "cut short"));
	assert_int_equal(samples, sum - 100001);
}

/* Each CPU's records are padded to more than all that may wait in memory. */
static void a_round_that_outgrows_memory_is_still_put_in_order(void **state)
{
	(void)state;
	enum { CPUS = 3, EACH = 500 };
	static const char padding[48000];
	for (uint64_t cpu = 1; cpu <= CPUS; cpu++) {
		for (uint64_t time = cpu; time <= (uint64_t)CPUS * EACH; time += CPUS) {
			put_sample(7, time, time);
			cb_buf_add(&file, padding, sizeof(padding));
			end();
		}
	}
	for (int as_pipe = 0; as_pipe < 2; as_pipe++) {
		assert_string_equal(read_with(count_in_order, as_pipe, NULL), "");
		assert_int_equal(samples, CPUS * EACH);
	}
}

static void a_cut_within_a_record_keeps_those_before_and_is_noticed(void **state)
{
	(void)state;
	put_sample(7, 1, 1);
	put_sample(7, 2, 2);
	while (--file.length > record_start) {
		assert_non_null(
			strstr(read_with(count_in_order, file.length % 2, NULL), "cut short"));
		assert_int_equal(samples, 1);
	}
}

static void damage_is_named(void **state)
{
	(void)state;
	put_sample(7, 1, 1);
	begin(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	end();
	char expected[200];
	snprintf(expected, sizeof(expected),
		 "pipe is damaged at byte %zu, and the rest of its samples are missing"
		 "1 samples of the perf recording are damaged, and are left out",
		 file.length);
	PUT(&file, 0);
	put_sample(7, 2, 2);
	assert_string_equal(read_with(count_in_order, true, NULL), expected);
	assert_int_equal(samples, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_sample_waits_for_a_mapping_from_the_next_round),
		TEST(a_mapping_in_the_middle_of_another_leaves_both_ends),
		TEST(a_child_inherits_mappings_until_it_runs_another_program),
		TEST(kernel_symbols_move_to_where_the_recorded_boot_had_them),
		TEST(a_group_that_is_read_by_its_leader_gives_each_event_its_change),
		TEST(a_duplicate_is_dropped_though_other_threads_come_between),
		TEST(equal_samples_are_real_if_the_clock_counts_jiffies),
		TEST(equal_samples_are_real_if_different_ones_have_shared_a_time),
		TEST(equal_samples_are_real_if_they_have_no_time),
		TEST(repeats_are_counted_until_a_mapping_changes),
		TEST(repeats_that_outgrow_the_table_or_a_count_all_arrive),
		TEST(a_round_that_outgrows_memory_is_still_put_in_order),
		TEST(a_cut_within_a_record_keeps_those_before_and_is_noticed),
		TEST(damage_is_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
