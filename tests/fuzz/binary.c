/* An ELF file, through all that reads its symbols, relocations, unwind rules and instructions. */
#include "binary/dataflow.h"
#include "binary/functions.h"
#include "binary/heap_functions.h"
#include "binary/symbols.h"
#include "fuzz.h"
#include "passes/recover/edge.h"

#define MOST_ADDRESSES 256

static bool read_stack(void *context, uint64_t address, uint64_t *ret)
{
	(void)context;
	*ret = address * 3;
	return address % 64;
}

static void unwind(const struct cb_binary *binary, uint64_t address)
{
	struct cb_unwind_rules rules;
	struct cb_registers registers = { .values[CB_REG_SP] = address, .known = UINT32_MAX };
	if (cb_unwind_rules_at(&binary->unwind, address, &rules))
		cb_unwind_step(&rules, &registers, read_stack, NULL);
}

static void recover(struct cb_recovery *recovery, struct cb_dso *dso, uint64_t address,
		    struct cb_module_site **inner)
{
	struct cb_module_site *outer;
	struct cb_missing missing;
	bool has_frame;
	fuzz_must(cb_symbolise(recovery->code.symboliser, dso, address, CB_RETURN_ADDRESS, &outer));
	fuzz_must(cb_code_has_frame(&recovery->code, outer, &has_frame));
	for (unsigned flags = 0; flags < 2 * CB_EDGE_AT_LEAF; flags++)
		fuzz_must(cb_recover_edge(recovery, outer, (*inner)->procedure, flags, &missing));
	if (address % 8 == 0)
		*inner = outer;
}

static struct cb_error *any_callee(void *context, const struct cb_instruction *branch,
				   struct cb_callee *ret)
{
	(void)context;
	*ret = (struct cb_callee){ branch->target % (CB_CALLEE_HOOK + 1), (uint8_t)branch->target,
				   (uint8_t)(branch->target >> 3),
				   branch->target % (CB_IN_MEMORY + 1) };
	return NULL;
}

static void follow_blocks(struct cb_code code)
{
	struct cb_block_flow flow;
	fuzz_must(cb_follow_blocks(code, &(struct cb_callees){ any_callee, NULL }, &flow));
	cb_code_reads_result(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CB_SCOPED(cb_binary, binary);
	if (!fuzz_accepted(cb_binary_parse(&binary, NULL, data, size)))
		return 0;
	fuzz_must(cb_binary_load_symbols(&binary));
	fuzz_must(cb_binary_load_got(&binary));
	fuzz_must(cb_binary_load_unwind(&binary));
	const struct cb_range start = { binary.entry, MOST_ADDRESSES };
	if (binary.arch)
		follow_blocks(cb_binary_code(&binary, start));
	cb_binary_export(&binary, "malloc");

	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_heap_functions, heap);
	fuzz_accepted(
		cb_heap_functions_find(&heap, &profile.names, &(struct cb_module){ 0 }, &binary));
	CB_SCOPED(cb_symboliser, symboliser);
	CB_SCOPED(cb_recovery, recovery);
	symboliser.profile = &profile;
	recovery.code.symboliser = &symboliser;
	struct cb_dso *dso;
	struct cb_module_site *inner;
	fuzz_must(cb_symbolise_module(&symboliser, "input", "", &dso));
	struct cb_entry *entry;
	fuzz_must(cb_symbolise(&symboliser, dso, UINT64_MAX, CB_EXACT_ADDRESS, &inner));
	fuzz_must(cb_symbolise_entry(&symboliser, inner, (struct cb_hooked_name){ .raw = "malloc" },
				     NULL, &entry));
	inner = entry->site;
	dso->binary = &binary;
	dso->arch = binary.arch;
	for (uint64_t i = 0; i < MOST_ADDRESSES; i++) {
		unwind(&binary, binary.entry + i);
		recover(&recovery, dso, binary.entry + i, &inner);
	}
	return 0;
}
