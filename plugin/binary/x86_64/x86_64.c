/* x86-64 with the System V ABI, and the patterns of its code that need no decoder. */
#include "binary/x86_64/x86_64.h"

#include <elf.h>

/* DWARF's numbers. */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11 };

static bool may_set_frame(struct cb_code code)
{
	return memmem(code.bytes, code.size, "\x48\x89\xe5", 3) ||
	       memmem(code.bytes, code.size, "\x48\x8b\xec", 3);
}

static bool is_stub(struct cb_code code, uint64_t *slot)
{
	struct cb_instruction jump;
	if (!cb_code_next(&code, &jump) ||
	    (jump.kind == CB_INSN_LANDING_PAD && !cb_code_next(&code, &jump)))
		return false;
	*slot = jump.target;
	return jump.kind == CB_INSN_JUMP && cb_is_branch_via_global(&jump);
}

/* Two bytes that come right before a 32-bit offset. memchr looks for the key. */
static const struct opcode {
	enum cb_reference_kind kind;
	uint8_t key, key_index;
	uint8_t other, other_mask;
} opcodes[] = {
	{ CB_FAR_JUMP, 0xe9, 1, 0x00, 0x00 },	   /* jmp TARGET */
	{ CB_FAR_JUMP, 0x0f, 0, 0x80, 0xf0 },	   /* jcc TARGET */
	{ CB_FAR_JUMP, 0x25, 1, 0xff, 0xff },	   /* jmp *TARGET(%rip) */
	{ CB_TAKES_ADDRESS, 0x8d, 0, 0x05, 0xc7 }, /* lea TARGET(%rip), %REGISTER */
};

static bool next_opcode(struct cb_reference_scan *scan, struct opcode opcode)
{
	const struct cb_code code = scan->code;
	for (const uint8_t *key;
	     scan->at < code.size &&
	     (key = memchr(code.bytes + scan->at, opcode.key, code.size - scan->at));) {
		int32_t distance;
		scan->at = (size_t)(key - code.bytes) + 1;
		size_t offset = scan->at + !opcode.key_index, end = offset + sizeof(distance);
		if (end > code.size ||
		    (opcode.other_mask && (offset < 2 || (key[opcode.key_index ? -1 : 1] &
							  opcode.other_mask) != opcode.other)))
			continue;
		memcpy(&distance, code.bytes + offset, sizeof(distance));
		scan->from = code.address + scan->at - 1;
		scan->target = code.address + end + (uint64_t)distance;
		return true;
	}
	return false;
}

/* Short jumps have many opcodes and are sought in few bytes, so any byte may start one. */
static bool next_short_jump(struct cb_reference_scan *scan)
{
	if (scan->at + 2 > scan->code.size)
		return false;
	scan->from = scan->code.address + scan->at++;
	scan->target = scan->from + 2 + (uint64_t)(int8_t)scan->code.bytes[scan->at];
	return true;
}

/* An offset follows call, jmp, the second byte of jcc, and a ModRM byte that says %rip. */
static bool next_any(struct cb_reference_scan *scan)
{
	const uint8_t *bytes = scan->code.bytes;
	int32_t distance;
	for (size_t at = scan->at; at + sizeof(distance) < scan->code.size; at++) {
		if ((bytes[at] & 0xfe) != 0xe8 && (bytes[at] & 0xc7) != 0x05 &&
		    !(at && bytes[at - 1] == 0x0f && (bytes[at] & 0xf0) == 0x80))
			continue;
		scan->at = at + 1;
		memcpy(&distance, bytes + scan->at, sizeof(distance));
		scan->from = scan->code.address + at;
		scan->target = scan->from + 1 + sizeof(distance) + (uint64_t)distance;
		return true;
	}
	return false;
}

static bool next_reference(struct cb_reference_scan *scan)
{
	if (scan->kind == CB_ANY_REFERENCE)
		return next_any(scan);
	if (scan->kind == CB_SHORT_JUMP)
		return next_short_jump(scan);
	for (; scan->pattern < CB_COUNT(opcodes); scan->pattern++, scan->at = 0)
		if (opcodes[scan->pattern].kind == scan->kind &&
		    next_opcode(scan, opcodes[scan->pattern]))
			return true;
	return false;
}

const struct cb_arch cb_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.relocations = { R_X86_64_RELATIVE, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT },

	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.result = RAX,
	.clobbered = 1 << RAX | 1 << RCX | 1 << RDX | 1 << RSI | 1 << RDI | 1 << R8 | 1 << R9 |
		     1 << R10 | 1 << R11,
	.argument_count = 6,
	.arguments = { { RDI, "%di" },
		       { RSI, "%si" },
		       { RDX, "%dx" },
		       { RCX, "%cx" },
		       { R8, "%r8" },
		       { R9, "%r9" } },
	.fetch_caller = "$stack0",
	.words_before_arguments = 1,

	.perf_registers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.perf_entry_registers = 0xf001c2, /* BX, BP, SP, IP and R12 to R15 */

	.decode = cb_x86_64_decode,
	.decode_effect = cb_x86_64_decode_effect,
	.may_set_frame = may_set_frame,
	.is_stub = is_stub,
	.next_reference = next_reference,
	.short_jump_reach = 130,
	.next_exec = cb_x86_64_next_exec,
	.patch = cb_x86_64_patch,
};
