/* Symbolising and recovering callers from a file alone, as for a stack that was unwound exactly. */
#include "tests/unit/samples.h"

#include <inttypes.h>

#include "binary/symbols.h"
#include "passes/recover/edge.h"
#include "passes/symbolise_process.h"

#define LEAF (CB_EDGE_OWN_RETURN | CB_EDGE_AT_LEAF)

struct sample {
	struct cb_binary named; /* the build with its symbols, to find things by */
	struct cb_profile profile;
	struct cb_symboliser symboliser;
	struct cb_recovery recovery;
	struct cb_dso *dso;
	struct cb_buf text;
};

static void sample_init(struct sample *sample, const char *build, const char *suffix)
{
	open_whole(&sample->named, sample_path(build, ""));
	sample->symboliser.profile = &sample->profile;
	sample->recovery.code.symboliser = &sample->symboliser;
	assert_null(cb_symbolise_module(&sample->symboliser, sample_path(build, suffix),
					SAMPLE_BUILD_ID, &sample->dso));
}

static void sample_deinit(struct sample *sample)
{
	cb_buf_deinit(&sample->text);
	cb_recovery_deinit(&sample->recovery);
	cb_symboliser_deinit(&sample->symboliser);
	cb_profile_deinit(&sample->profile);
	cb_binary_deinit(&sample->named);
}

/* The return address of a function's first call. */
static struct cb_module_site *call_in(struct sample *sample, const char *function)
{
	const struct cb_symbol *symbol = symbol_named(&sample->named, function);
	struct cb_code code =
		cb_binary_code(&sample->named, (struct cb_range){ symbol->address, symbol->size });
	struct cb_instruction instruction;
	do
		assert_true(cb_code_next(&code, &instruction));
	while (instruction.kind != CB_INSN_CALL);
	struct cb_module_site *site;
	assert_null(cb_symbolise(&sample->symboliser, sample->dso, code.address, CB_RETURN_ADDRESS,
				 &site));
	return site;
}

/* A function of the program, or one that is known by name in libc. */
static const struct cb_procedure *procedure(struct sample *sample, const char *name)
{
	struct cb_dso *libc;
	struct cb_module_site *site;
	bool in_libc = cb_starts_with(name, "libc:");
	name += in_libc ? strlen("libc:") : 0;
	if (in_libc && sample->named.interpreter) {
		assert_null(cb_symbolise_module(&sample->symboliser, "libc.so.6", "", &libc));
		struct cb_entry *entry;
		/* With no file, any address will do that no other name has. */
		assert_null(cb_symbolise(&sample->symboliser, libc, cb_symbol_crc(name),
					 CB_EXACT_ADDRESS, &site));
		assert_null(cb_symbolise_entry(&sample->symboliser, site,
					       (struct cb_hooked_name){ .raw = name }, NULL,
					       &entry));
		site = entry->site;
	} else {
		assert_null(cb_symbolise(&sample->symboliser, sample->dso,
					 symbol_named(&sample->named, name)->address,
					 CB_EXACT_ADDRESS, &site));
	}
	return site->procedure;
}

/* What is missing, from the outside in, under the names of the build that has them. */
static const char *between(struct sample *sample, const char *outer, const char *inner,
			   unsigned flags)
{
	struct cb_missing missing = { 0 };
	assert_null(cb_recover_edge(&sample->recovery, call_in(sample, outer),
				    procedure(sample, inner), flags, &missing));
	cb_buf_truncate(&sample->text, 0);
	if (missing.callee)
		cb_buf_puts(&sample->text,
			    cb_binary_symbol_at(&sample->named, missing.callee->start)->name);
	if (missing.indirect)
		cb_buf_puts(&sample->text, "~");
	if (missing.gap)
		cb_buf_puts(&sample->text, "?");
	return cb_buf_text(&sample->text);
}

static void for_each_build(void (*check)(struct sample *))
{
	for (size_t i = 0; i < 2 * CB_COUNT(sample_builds); i++) {
		/* Nothing tells a static, stripped program's runtime from its own code. */
		if (i % 2 && !strcmp(sample_builds[i / 2], "static"))
			continue;
		CB_SCOPED(sample, sample);
		sample_init(&sample, sample_builds[i / 2], i % 2 ? ".stripped" : "");
		check(&sample);
	}
}

static void check_names(struct sample *sample)
{
	char expected[64] = "by_malloc";
	if (sample->dso->binary->stripped)
		snprintf(expected, sizeof(expected), "%s+0x%" PRIx64,
			 cb_basename(sample->dso->path),
			 symbol_named(&sample->named, "by_malloc")->address);
	const struct cb_module_site *site = call_in(sample, "by_malloc");
	assert_string_equal(site->procedure->name->form[CB_FORM_SIMPLE], expected);
	assert_ptr_equal(site, call_in(sample, "by_malloc"));
	struct cb_decoded_call call;
	assert_null(cb_code_call(&sample->recovery.code, site, &call));
	assert_string_equal(call.callee->name->form[CB_FORM_SIMPLE], "malloc");
}

TEST(a_site_is_named_by_its_symbol_or_by_where_its_function_starts)
{
	for_each_build(check_names);
}

static void check_wrappers(struct sample *sample)
{
	assert_string_equal(between(sample, "by_malloc", "libc:malloc", LEAF), "");
	assert_string_equal(between(sample, "by_wrapper", "libc:malloc", LEAF), "wrapper");
	assert_string_equal(between(sample, "by_two_wrappers", "libc:malloc", LEAF),
			    "outer_wrapper~");
}

TEST(a_wrapper_that_left_by_a_tail_call_is_restored)
{
	for_each_build(check_wrappers);
}

static void check_pointers(struct sample *sample)
{
	assert_string_equal(between(sample, "by_pointer", "libc:malloc", LEAF), "~");
	assert_string_equal(between(sample, "by_pointer", "libc:strndup", CB_EDGE_OWN_RETURN), "~");
	assert_string_equal(between(sample, "by_pointer", "libc:malloc", CB_EDGE_AT_LEAF), "?");
}

TEST(a_pointer_is_marked_and_gets_a_gap_only_where_a_frame_was_skipped)
{
	for_each_build(check_pointers);
}

TEST(another_build_of_the_file_is_never_used)
{
	CB_SCOPED(sample, sample);
	sample_init(&sample, "pie", "");
	const char *path = sample.dso->path;
	assert_null(
		cb_symbolise_module(&sample.symboliser, path, SAMPLE_BUILD_ID "0000", &sample.dso));
	assert_non_null(sample.dso->binary);
	assert_null(
		cb_symbolise_module(&sample.symboliser, path, SAMPLE_BUILD_ID "0001", &sample.dso));
	assert_null(sample.dso->binary);
	assert_string_equal(call_in(&sample, "by_wrapper")->procedure->name->raw, CB_UNKNOWN);
}

#define BASE UINT64_C(0x7f0000000000)

/* One file, mapped whole at BASE. */
struct mapping {
	const char *path;
	unsigned lookups;
};

static bool find(void *context, uint64_t address, struct cb_place *ret)
{
	struct mapping *mapping = context;
	mapping->lookups++;
	*ret = (struct cb_place){ mapping->path, .offset = address - BASE, .arch = &cb_x86_64 };
	return true;
}

TEST(a_source_is_asked_again_only_when_its_mappings_change)
{
	CB_SCOPED(sample, sample);
	sample_init(&sample, "fixed", "");
	CB_AUTO_FREE struct cb_process_symboliser *process = calloc(1, sizeof(*process));
	assert_non_null(process);
	process->symboliser = &sample.symboliser;
	uint64_t offset = 0;
	assert_true(cb_binary_offset_of(&sample.named, symbol_named(&sample.named, "main")->address,
					&offset));
	const struct {
		const char *path, *name;
		uint64_t version;
		unsigned lookups;
	} steps[] = { { sample.dso->path, "main", 1, 1 },
		      { sample.dso->path, "main", 1, 1 },
		      { "/gone", CB_UNKNOWN, 2, 2 },
		      { sample.dso->path, "main", 0, 3 },
		      { sample.dso->path, "main", 0, 4 } };
	struct mapping mapping = { 0 };
	for (size_t i = 0; i < CB_COUNT(steps); i++) {
		struct cb_address_space space = { find, NULL, &mapping, steps[i].version };
		struct cb_pc pc = { 0 };
		mapping.path = steps[i].path;
		cb_symbolise_enter(process, &space);
		assert_null(cb_symbolise_address(process, BASE + offset, CB_EXACT_ADDRESS, &pc));
		assert_string_equal(pc.site ? pc.site->procedure->name->raw : "", steps[i].name);
		assert_int_equal(mapping.lookups, steps[i].lookups);
	}
}
