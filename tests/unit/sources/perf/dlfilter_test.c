/* The dlfilter against a mock of perf, for what one machine cannot record: other kernels, other
 * architectures and hardware call stacks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "passes/collect.h"
#include "sources/perf/dlfilter.h"

#define USER ((uint64_t)PERF_CONTEXT_USER)
#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)
#define BASE UINT64_C(0x400000)
#define LENGTH UINT64_C(32)

/* Each function sets up a frame, and then has room for two calls. `fatal` ends in a call. */
enum function { MAIN, OUTER, WALK, FATAL, NEXT, FUNCTIONS };
#define START(function) (BASE + (function)*LENGTH)
#define AFTER_CALL(function, which) (START(function) + 9 + (which)*UINT64_C(5))

static const char *const names[FUNCTIONS] = { "main", "outer", "walk", "fatal", "next" };
static uint8_t code[(FUNCTIONS + 1) * LENGTH];
static const char *module;
static struct perf_event_attr attr;

static void put_call(uint64_t return_address, enum function target)
{
	int32_t distance = (int32_t)(START(target) - return_address);
	code[return_address - BASE - 5] = 0xe8;
	memcpy(&code[return_address - BASE - 4], &distance, sizeof(distance));
}

static int32_t resolve(void *context, uint64_t address, struct cb_dlfilter_place *place)
{
	(void)context;
	uint64_t offset = address - BASE, start = offset - offset % LENGTH;
	if (offset < FUNCTIONS * LENGTH)
		*place = (struct cb_dlfilter_place){ .symbol = names[offset / LENGTH],
						     .symbol_offset = (uint32_t)(offset - start),
						     .address = offset,
						     .symbol_start = start,
						     .symbol_end = start + LENGTH,
						     .module = module,
						     .is_64_bit = 1 };
	return 0;
}

static int32_t read_code(void *context, uint64_t address, void *buffer, uint32_t length)
{
	(void)context;
	if (address < BASE || address - BASE + length > sizeof(code))
		return -1;
	memcpy(buffer, &code[address - BASE], length);
	return (int32_t)length;
}

static const struct perf_event_attr *get_attr(void *context)
{
	(void)context;
	return &attr;
}

static struct cb_settings settings;
static struct cb_profile profile;
static struct cb_perf_source source;
static struct cb_collector collector;
static struct cb_buf text;

static int set_up(void **state)
{
	(void)state;
	memset(code, 0x90, sizeof(code));
	for (enum function function = 0; function < FUNCTIONS; function++)
		memcpy(&code[function * LENGTH], (uint8_t[]){ 0x55, 0x48, 0x89, 0xe5 }, 4);
	put_call(AFTER_CALL(MAIN, 0), OUTER);
	put_call(AFTER_CALL(OUTER, 0), WALK);
	put_call(AFTER_CALL(WALK, 0), WALK);
	put_call(START(NEXT), WALK);
	module = "/gone/program";
	attr = (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
					 .sample_type = PERF_SAMPLE_CALLCHAIN };
	assert_null(cb_settings_init(&settings));
	cb_perf_source_init(&source, &profile, &settings);
	source.header.arch = &cb_x86_64;
	cb_collector_init(&collector, &profile, true, "");
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	cb_collector_deinit(&collector);
	cb_perf_source_deinit(&source);
	cb_profile_deinit(&profile);
	cb_settings_deinit(&settings);
	cb_buf_deinit(&text);
	memset(&collector, 0, sizeof(collector));
	memset(&source, 0, sizeof(source));
	memset(&profile, 0, sizeof(profile));
	memset(&settings, 0, sizeof(settings));
	memset(&text, 0, sizeof(text));
	return 0;
}

/* Returns the sample's stack, leaf first. `chain` ends in 0. */
static const char *stack_of(struct cb_dlfilter_sample sample, const uint64_t *chain)
{
	static const struct cb_dlfilter_calls calls = { .resolve = resolve,
							.attr = get_attr,
							.read_code = read_code };
	const uint64_t raw[] = { 0, chain[1] };
	sample.ip = chain[1];
	sample.period = 1;
	sample.cpu_mode = chain[0] == USER ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL;
	sample.raw = raw;
	sample.raw_length = sizeof(raw);
	sample.chain = chain;
	while (chain[sample.chain_length])
		sample.chain_length++;
	struct cb_dlfilter dlfilter = { &source, &calls, NULL, .rebuilt = &(struct cb_map){ 0 } };
	struct cb_stack_sample facts;
	assert_null(cb_dlfilter_read(&dlfilter, &sample, &facts));
	assert_null(cb_collector_add(&collector, &facts));

	cb_buf_truncate(&text, 0);
	CB_EACH (frame, &collector.stack.frames)
		cb_buf_printf(&text, "%s%s", text.length ? " " : "",
			      cb_profile_info(&profile, *frame)->function.name->raw);
	return cb_buf_text(&text);
}

#define STACK(...) stack_of((struct cb_dlfilter_sample){ 0 }, (const uint64_t[]){ __VA_ARGS__, 0 })

/* perf leaves the marker in, and puts the user's addresses in place of the cookie. */
static void a_deferred_chain_is_read_once_perf_has_joined_it(void **state)
{
	(void)state;
	const uint64_t deferred = (uint64_t)-640;
	attr.type = PERF_TYPE_SOFTWARE;
	assert_string_equal(
		STACK(deferred, AFTER_CALL(WALK, 1), AFTER_CALL(OUTER, 0), AFTER_CALL(MAIN, 0)),
		"walk outer main");
	assert_string_equal(STACK((uint64_t)PERF_CONTEXT_KERNEL, AFTER_CALL(NEXT, 1), deferred,
				  AFTER_CALL(MAIN, 0)),
			    "next");
}

static void recursion_on_a_kernel_that_adds_no_caller(void **state)
{
	(void)state;
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(MAIN, 0)), "walk outer main");
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(OUTER, 0), AFTER_CALL(MAIN, 0)),
			    "walk walk outer main");
}

static void recursion_on_a_kernel_that_adds_the_caller(void **state)
{
	(void)state;
	cb_stack_builder_set_kernel(&collector.builder, "6.12.0-rc1");
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(OUTER, 0), AFTER_CALL(MAIN, 0)),
			    "walk outer main");
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(WALK, 0), AFTER_CALL(OUTER, 0)),
			    "walk walk outer");
}

static void an_older_kernel_that_adds_it_is_found_out(void **state)
{
	(void)state;
	assert_string_equal(STACK(USER, START(OUTER), AFTER_CALL(MAIN, 0)), "outer main");
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(OUTER, 0)), "walk outer");
}

static void another_architecture_gets_a_gap_and_no_grandparent(void **state)
{
	(void)state;
	source.header.arch = NULL;
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(MAIN, 0)), "walk [unknown] main");
}

static void a_call_that_ends_a_function_belongs_to_it(void **state)
{
	(void)state;
	attr.type = PERF_TYPE_SOFTWARE;
	assert_string_equal(STACK(USER, START(WALK) + 20, START(NEXT)), "walk fatal");
}

static void a_sample_lacks_a_caller_only_before_its_frame_and_after(void **state)
{
	(void)state;
	attr.type = PERF_TYPE_SOFTWARE;
	code[NEXT * LENGTH + 21] = 0xc3;
	uint64_t indirect = AFTER_CALL(MAIN, 1);
	assert_string_equal(STACK(USER, START(NEXT) + 1, indirect), "next [unknown] main");
	assert_string_equal(STACK(USER, START(NEXT) + 4, indirect), "next main");
	assert_string_equal(STACK(USER, START(NEXT) + 21, indirect), "next [unknown] main");
}

static void the_user_part_beneath_the_kernel_is_recovered(void **state)
{
	(void)state;
	attr.type = PERF_TYPE_SOFTWARE;
	assert_string_equal(STACK(KERNEL, 1, USER, START(WALK), AFTER_CALL(MAIN, 0)),
			    "[unknown] walk outer main");
}

static void a_hardware_call_stack_replaces_the_chain(void **state)
{
	(void)state;
	attr.type = PERF_TYPE_HARDWARE;
	attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
	const struct perf_branch_entry branches[] = { { .from = START(OUTER) + 4, START(WALK) },
						      { .from = START(MAIN) + 4, START(OUTER) } };
	struct cb_dlfilter_sample sample = { .branch_count = 2, .branches = branches };
	assert_string_equal(stack_of(sample, (uint64_t[]){ USER, START(WALK) + 1, 7, 0 }),
			    "walk outer main");
	assert_string_equal(stack_of(sample, (uint64_t[]){ KERNEL, 1, USER, START(WALK), 7, 0 }),
			    "[unknown] walk outer main");
}

static void another_module_at_one_address_is_another_frame(void **state)
{
	(void)state;
	STACK(USER, START(WALK), AFTER_CALL(MAIN, 0));
	module = "/gone/other";
	assert_string_equal(STACK(USER, START(WALK), AFTER_CALL(MAIN, 0)), "walk outer main");
	CB_EACH (frame, &collector.stack.frames)
		assert_string_equal(cb_frame_path(cb_profile_info(&profile, *frame)), module);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_deferred_chain_is_read_once_perf_has_joined_it),
		TEST(recursion_on_a_kernel_that_adds_no_caller),
		TEST(recursion_on_a_kernel_that_adds_the_caller),
		TEST(an_older_kernel_that_adds_it_is_found_out),
		TEST(another_architecture_gets_a_gap_and_no_grandparent),
		TEST(a_call_that_ends_a_function_belongs_to_it),
		TEST(a_sample_lacks_a_caller_only_before_its_frame_and_after),
		TEST(the_user_part_beneath_the_kernel_is_recovered),
		TEST(a_hardware_call_stack_replaces_the_chain),
		TEST(another_module_at_one_address_is_another_frame),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
