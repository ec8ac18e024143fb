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
	/* lld's -z retpolineplt loads the slot, and branches to a thunk that returns to %r11. */
	if (jump.kind == CB_INSN_LOAD && jump.reg == R11) {
		*slot = jump.target;
		return cb_code_next(&code, &jump) && jump.direct;
	}
	/* mold's entries first put their index in %r11d. */
	if (jump.length == 6 && !memcmp(code.bytes - jump.length, "\x41\xbb", 2) &&
	    !cb_code_next(&code, &jump))
		return false;
	*slot = jump.target;
	return jump.kind == CB_INSN_JUMP && cb_is_branch_via_global(&jump);
}

/* An offset follows call, jmp, the second byte of jcc, and a ModRM byte that says %rip. */
static bool next_reference(struct cb_reference_scan *scan)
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

const struct cb_arch cb_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.relocations = { R_X86_64_RELATIVE, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT },
	.stub_sizes = { 8, 16 },
	.longest_call = 7,
	.direct_call = 5,
	.unwind = &cb_x86_64_unwind,

	.register_count = 16,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.result = RAX,
	.second_result = RDX,
	.struct_result = RDI,
	.clobbered = 1 << RAX | 1 << RCX | 1 << RDX | 1 << RSI | 1 << RDI | 1 << R8 | 1 << R9 |
		     1 << R10 | 1 << R11,
	.argument_count = 6,
	.arguments = { { RDI, "%di" },
		       { RSI, "%si" },
		       { RDX, "%dx" },
		       { RCX, "%cx" },
		       { R8, "%r8" },
		       { R9, "%r9" } },
	.fetch_registers = { "%ax", "%dx", "%cx", "%bx", "%si", "%di", "%bp", "%sp", "%r8", "%r9",
			     "%r10", "%r11", "%r12", "%r13", "%r14", "%r15" },
	.fetch_caller = "$stack0",
	.words_before_arguments = 1,

	.perf_registers = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.perf_entry_registers = 0xf001c2, /* BX, BP, SP, IP and R12 to R15 */

	.decode = cb_x86_64_decode,
	.decode_effect = cb_x86_64_decode_effect,
	.may_set_frame = may_set_frame,
	.is_stub = is_stub,
	.next_reference = next_reference,
	.next_system_call = cb_x86_64_next_system_call,
	.classify_system_call = cb_x86_64_classify_system_call,
	.system_calls = { .execve = 59, .execveat = 322, .exit = 60, .exit_group = 231 },
	.patch = cb_x86_64_patch,
};
