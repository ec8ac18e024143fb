/* arm64 with its standard calling convention (AAPCS64), and the searches in its code. */
#include "binary/arm64/arm64.h"

#include <elf.h>

#include "binary/arm64/encoding.h"
#include "callblame/binary.h"

/* How many instructions before its svc the number of a system call is looked for. */
#define SYSTEM_CALL_REACH 32

/* Decoding is as quick as any search. */
static bool may_set_frame(struct cb_code code)
{
	(void)code;
	return true;
}

/* [bti c;] adrp x16; ldr x17, [x16, SLOT]; [add x16, x16, SLOT;] [autia1716;] br x17 */
static bool is_stub(struct cb_code code, uint64_t *slot)
{
	struct cb_instruction next;
	if (code.size >= A64_SIZE && a64_is(a64_word(code, 0), A64_BTI))
		cb_code_next(&code, &next);
	code.before = 0;
	cb_code_next(&code, &next); /* the adrp */
	if (!cb_code_next(&code, &next) || next.kind != CB_INSN_LOAD || next.reg != A64_X17)
		return false;
	*slot = next.target;
	for (int left = 3; left-- && cb_code_next(&code, &next);)
		if (next.kind != CB_INSN_OTHER)
			return next.kind == CB_INSN_JUMP && next.reg == A64_X17;
	return false;
}

static bool next_reference(struct cb_reference_scan *scan)
{
	struct cb_code code = cb_code_after(scan->code, scan->at);
	for (struct cb_instruction found; cb_code_next(&code, &found);) {
		if (!found.relative_size)
			continue;
		scan->at = scan->code.size - code.size;
		scan->from = code.address - A64_SIZE;
		scan->target = found.target;
		return true;
	}
	return false;
}

/* Whether a register's value is in x8 at the next svc, in straight code. Unoptimised code takes it
 * there by way of the stack. */
static bool reaches_system_call(struct cb_code code, int8_t reg)
{
	uint32_t holders = 1u << reg, slot = UINT32_MAX; /* the latter is a base and an offset */
	for (size_t at = 1; at <= SYSTEM_CALL_REACH && at < code.size / A64_SIZE; at++) {
		uint32_t word = a64_word(code, (ptrdiff_t)at), first = 1u << a64_rd(word);
		if (word == A64_SVC_0)
			return holders >> A64_X8 & 1;
		if (a64_is(word, A64_B) || a64_is(word, A64_BL) || a64_is(word, A64_BR) ||
		    a64_is(word, A64_BLR) || a64_is(word, A64_ANY_RET))
			return false;
		if (a64_is(word, A64_STR) && holders & first)
			slot = a64_field(word, 5, 17);
		else if ((a64_is(word, A64_MOV) && holders >> a64_field(word, 16, 5) & 1) ||
			 (a64_is(word, A64_LDR) && a64_field(word, 5, 17) == slot))
			holders |= first;
		else if (a64_is(word, A64_MOV) || a64_is(word, A64_MOVZ) || a64_is(word, A64_LDR))
			holders &= ~first;
	}
	return false;
}

static enum cb_system_call classify_system_call(struct cb_code code, size_t offset,
						struct cb_range *load)
{
	const size_t at = offset / A64_SIZE;
	enum cb_system_call kind = CB_SYSTEM_UNKNOWN;
	for (size_t back = 1; back <= MIN(at, SYSTEM_CALL_REACH); back++) {
		uint32_t word = a64_word(code, (ptrdiff_t)(at - back));
		if (word == A64_SVC_0)
			break;
		if (kind == CB_SYSTEM_EXEC || !a64_is(word, A64_MOVZ) ||
		    !reaches_system_call(cb_code_after(code, (at - back) * A64_SIZE), a64_rd(word)))
			continue;
		kind = cb_system_call_kind(&cb_arm64, a64_field(word, 5, 16));
		*load = (struct cb_range){ code.address + (at - back) * A64_SIZE, A64_SIZE };
	}
	return kind;
}

static bool next_system_call(struct cb_code code, bool execs, size_t *at)
{
	(void)execs;
	for (*at = roundup(*at, A64_SIZE); *at + A64_SIZE <= code.size; *at += A64_SIZE)
		if (a64_word(code, (ptrdiff_t)(*at / A64_SIZE)) == A64_SVC_0)
			return true;
	return false;
}

const struct cb_arch cb_arm64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.relocations = { R_AARCH64_RELATIVE, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT },
	.stub_sizes = { 16, 24 },
	.longest_call = 32,
	.direct_call = A64_SIZE,
	.unwind = &cb_arm64_unwind,

	.register_count = 32,
	.stack_pointer = A64_SP,
	.frame_pointer = A64_FP,
	.result = 0,
	.second_result = 1,
	.struct_result = A64_X8,
	.clobbered = ((1 << 19) - 1) | 1 << A64_LR,
	.argument_count = 8,
	.arguments = { { 0, "%x0" },
		       { 1, "%x1" },
		       { 2, "%x2" },
		       { 3, "%x3" },
		       { 4, "%x4" },
		       { 5, "%x5" },
		       { 6, "%x6" },
		       { 7, "%x7" } },
	.fetch_registers = { "%x0",  "%x1",  "%x2",  "%x3",  "%x4",  "%x5",  "%x6",  "%x7",
			     "%x8",  "%x9",  "%x10", "%x11", "%x12", "%x13", "%x14", "%x15",
			     "%x16", "%x17", "%x18", "%x19", "%x20", "%x21", "%x22", "%x23",
			     "%x24", "%x25", "%x26", "%x27", "%x28", "%x29", "%x30", "%sp" },
	.fetch_caller = "%x30",

	.perf_registers = { 30, 19, 20, 21, 22, 23, 29, 31, 24, 25, 26, 27, 28, 63, 63, 63, 32 },
	.perf_entry_registers = 0x1fff80000, /* x19 to x30, SP and PC */

	.decode = cb_arm64_decode,
	.load_decoder = cb_arm64_load_decoder,
	.decode_effect = cb_arm64_decode_effect,
	.may_set_frame = may_set_frame,
	.is_stub = is_stub,
	.next_reference = next_reference,
	.next_system_call = next_system_call,
	.classify_system_call = classify_system_call,
	.system_calls = { .execve = 221, .execveat = 281, .exit = 93, .exit_group = 94 },
	.patch = cb_arm64_patch,
};
