/* Finds the syscall instructions of a file's own, and the numbers that it loads for them. */
#include "binary/x86_64/x86_64.h"
#include "callblame/binary.h"

/* How many bytes before the syscall its number is looked for. */
#define REACH 128
#define SYSCALL "\x0f\x05"
#define NUMBER_SIZE 4
#define BLOCK 128

static bool holds_exec_number(const uint8_t *bytes, size_t size)
{
	return memmem(bytes, size, &cb_x86_64.system_calls.execve, NUMBER_SIZE) ||
	       memmem(bytes, size, &cb_x86_64.system_calls.execveat, NUMBER_SIZE);
}

static bool is_same_place(struct cb_operand a, struct cb_operand b)
{
	return a.kind == b.kind && a.reg == b.reg &&
	       (a.kind == CB_OPERAND_REGISTER ||
		(a.index == b.index && a.displacement == b.displacement));
}

/* Whether the constant that the first instruction moves is in %rax at this syscall. */
static bool reaches_syscall(struct cb_code code, uint64_t syscall)
{
	const struct cb_operand rax = { CB_OPERAND_REGISTER, .reg = cb_x86_64.result };
	struct cb_instruction instruction;
	struct cb_effect effect;
	if (!cb_x86_64_decode_effect(code, &effect) || effect.kind != CB_EFFECT_MOVE ||
	    effect.operands[1].kind != CB_OPERAND_CONSTANT)
		return false;
	struct cb_operand place = effect.operands[0];
	code.size = MIN(code.size, REACH + strlen(SYSCALL));
	while (cb_code_next(&code, &instruction) && cb_x86_64_decode_effect(code, &effect) &&
	       (!cb_is_branch(&instruction) || instruction.kind == CB_INSN_CONDITIONAL_JUMP) &&
	       instruction.kind != CB_INSN_RETURN) {
		if (code.size >= 2 && !memcmp(code.bytes, SYSCALL, 2))
			return code.address == syscall && is_same_place(place, rax);
		for (size_t i = 0; i < effect.count; i++)
			if (effect.operands[i].written && is_same_place(effect.operands[i], place))
				return false;
		if (effect.kind == CB_EFFECT_MOVE && is_same_place(effect.operands[1], place) &&
		    !is_same_place(place, rax))
			place = effect.operands[0];
	}
	return false;
}

/* Only decoding from the function's start tells instructions from bytes that look like them. */
enum cb_system_call cb_x86_64_classify_system_call(struct cb_code function, size_t at,
						   struct cb_range *load)
{
	const uint64_t syscall = function.address + at, from = syscall - MIN(at, REACH);
	enum cb_system_call kind = CB_SYSTEM_UNKNOWN;
	struct cb_code rest = function;
	struct cb_instruction found;
	for (struct cb_code code = rest; code.address < syscall && cb_code_next(&rest, &found);
	     code = rest) {
		uint32_t number;
		if (code.address < from || found.length <= NUMBER_SIZE ||
		    !reaches_syscall(code, syscall))
			continue;
		memcpy(&number, rest.bytes - NUMBER_SIZE, NUMBER_SIZE);
		*load = (struct cb_range){ code.address, found.length };
		if ((kind = cb_system_call_kind(&cb_x86_64, number)) == CB_SYSTEM_EXEC)
			return kind;
	}
	return rest.address == syscall ? kind : CB_SYSTEM_OTHER;
}

/* Whether a syscall starts in the first BLOCK bytes. memchr() would stop at either byte alone,
 * which takes half as long again. */
static bool block_has_one(const uint8_t *bytes)
{
	typedef int8_t lanes __attribute__((vector_size(16), aligned(1), may_alias));
	lanes found = { 0 };
#pragma GCC unroll 8
	for (const uint8_t *at = bytes; at < bytes + BLOCK; at += sizeof(lanes))
		found |= (*(const lanes *)at == SYSCALL[0]) &
			 (*(const lanes *)(at + 1) == SYSCALL[1]);
	uint64_t halves[2];
	memcpy(halves, &found, sizeof(halves));
	return halves[0] | halves[1];
}

bool cb_x86_64_next_system_call(struct cb_code code, bool execs, size_t *at)
{
	for (; *at + 1 < code.size; ++*at) {
		while (*at % BLOCK == 0 && code.size - *at > BLOCK + 1 &&
		       !block_has_one(code.bytes + *at))
			*at += BLOCK;
		size_t before = MIN(*at, REACH);
		if (!memcmp(code.bytes + *at, SYSCALL, 2) &&
		    (!execs || holds_exec_number(code.bytes + *at - before, before)))
			return true;
	}
	return false;
}
