/* Finds the syscall instructions of a file's own, and the numbers that it loads for them. */
#include "binary/functions.h"
#include "binary/x86_64/x86_64.h"

/* How many bytes before the syscall its number is looked for. */
#define REACH 128
#define SYSCALL "\x0f\x05"
#define NUMBER_SIZE 4

enum { EXECVE = 59, EXIT = 60, EXIT_GROUP = 231, EXECVEAT = 322 };

static bool holds_exec_number(const uint8_t *bytes, size_t size)
{
	return memmem(bytes, size, "\x3b\0\0\0", NUMBER_SIZE) ||
	       memmem(bytes, size, "\x42\x01\0\0", NUMBER_SIZE);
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

static enum cb_system_call kind_of(uint32_t number)
{
	if (number == EXECVE || number == EXECVEAT)
		return CB_SYSTEM_EXEC;
	return number == EXIT || number == EXIT_GROUP ? CB_SYSTEM_EXIT : CB_SYSTEM_OTHER;
}

/* Only decoding from the function's start tells instructions from bytes that look like them. */
static enum cb_system_call classify(const struct cb_binary *binary, uint64_t syscall, uint64_t from,
				    struct cb_range *load)
{
	const struct cb_symbol *symbol;
	struct cb_range function;
	enum cb_system_call kind = CB_SYSTEM_UNKNOWN;
	if (!cb_binary_function_at(binary, syscall, &function, &symbol))
		return kind;
	struct cb_code rest = cb_binary_code(binary, function);
	struct cb_instruction found;
	for (struct cb_code code = rest; code.address < syscall && cb_code_next(&rest, &found);
	     code = rest) {
		uint32_t number;
		if (code.address < from || found.length <= NUMBER_SIZE ||
		    !reaches_syscall(code, syscall))
			continue;
		memcpy(&number, rest.bytes - NUMBER_SIZE, NUMBER_SIZE);
		*load = (struct cb_range){ code.address, found.length };
		if ((kind = kind_of(number)) == CB_SYSTEM_EXEC)
			return kind;
	}
	return rest.address == syscall ? kind : CB_SYSTEM_OTHER;
}

bool cb_x86_64_next_system_call(const struct cb_binary *binary, struct cb_code *code,
				unsigned kinds, struct cb_range *ret)
{
	const uint8_t *end = code->bytes + code->size;
	/* The second byte is the rarer. */
	for (const uint8_t *at = code->bytes;
	     end - at > 1 && (at = memchr(at + 1, SYSCALL[1], (size_t)(end - at - 1)));) {
		size_t offset = (size_t)(at - 1 - code->bytes), before = MIN(offset, REACH);
		if (at[-1] != SYSCALL[0] ||
		    (kinds == CB_SYSTEM_EXEC && !holds_exec_number(at - 1 - before, before)))
			continue;
		struct cb_range found = { code->address + offset, strlen(SYSCALL) };
		if (!(classify(binary, found.start, found.start - before, &found) & kinds))
			continue;
		*ret = found;
		*code = cb_code_after(*code, ret->start + ret->size - code->address);
		return true;
	}
	return false;
}
