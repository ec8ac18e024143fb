/* Machine code, in terms that hold on every architecture. The examples are x86-64's. */
#ifndef CALLBLAME_INSTRUCTION_H
#define CALLBLAME_INSTRUCTION_H

#include "callblame/util.h"

struct cb_arch;

/* Bounds over all architectures. A stub is a PLT entry, up to the end of its jump. */
#define CB_LONGEST_INSTRUCTION 15
#define CB_LONGEST_STUB 24
#define CB_MOST_REGISTERS 32
#define CB_MOST_ARGUMENTS 8

enum cb_instruction_kind {
	CB_INSN_OTHER,
	CB_INSN_CALL,
	CB_INSN_JUMP,
	CB_INSN_CONDITIONAL_JUMP,
	CB_INSN_RETURN,
	CB_INSN_PADDING,     /* any nop, or int3 */
	CB_INSN_LANDING_PAD, /* endbr64 */
	CB_INSN_SAVE_FRAME,  /* push %rbp */
	CB_INSN_SET_FRAME,   /* mov %rsp, %rbp */
	CB_INSN_LOAD,	     /* mov DISTANCE(%rip), %REGISTER */
};

enum { CB_NO_REGISTER = -1, CB_NO_CONDITION = -1, CB_NO_UNDO = -1 };

struct cb_instruction {
	enum cb_instruction_kind kind;
	uint8_t length;
	/* Where a branch's offset or a pc-relative displacement lies in the instruction, in bytes.
	 * Both are 0 if it has neither. On arm64 the size is the whole instruction's, and the last
	 * of those that make an address has it. */
	uint8_t relative_offset, relative_size;
	bool direct;	  /* a branch to `target` */
	int8_t reg;	  /* that a load fills or a call or jump goes through, or CB_NO_REGISTER */
	int8_t condition; /* of a jcc, 0 to 15; CB_NO_CONDITION for loop, jrcxz and all else */
	/* If a function starts with it, adding this to SP lets the function start again. Otherwise
	 * it is CB_NO_UNDO. */
	int32_t undo;
	uint32_t constant; /* what may be an absolute address in it, or 0 */
	uint64_t target;   /* what its offset or displacement leads to */
};

static inline bool cb_is_jump(const struct cb_instruction *instruction)
{
	return instruction->kind == CB_INSN_JUMP || instruction->kind == CB_INSN_CONDITIONAL_JUMP;
}

static inline bool cb_is_branch(const struct cb_instruction *instruction)
{
	return instruction->kind == CB_INSN_CALL || cb_is_jump(instruction);
}

/* Whether it calls or jumps through the pointer that is stored at `target`. */
static inline bool cb_is_branch_via_global(const struct cb_instruction *instruction)
{
	return cb_is_branch(instruction) && !instruction->direct && instruction->relative_size;
}

struct cb_operand {
	enum {
		CB_OPERAND_CONSTANT,
		CB_OPERAND_REGISTER,
		CB_OPERAND_MEMORY,
		CB_OPERAND_ADDRESS
	} kind;
	/* DWARF's numbers for a general register, or for the parts of an address; else
	 * CB_NO_REGISTER. */
	int8_t reg, index;
	bool read, written;
	bool narrow;	      /* too small for a pointer */
	bool implicit;	      /* such as the flags */
	int64_t displacement; /* or a constant's value */
};

/* What an instruction writes, and what that is made from. */
struct cb_effect {
	enum {
		CB_EFFECT_COMPUTE,   /* all that it writes is made from all that it reads */
		CB_EFFECT_MOVE,	     /* the same, and operand 0 gets exactly operand 1 */
		CB_EFFECT_MOVE_PAIR, /* two moves: operand 0 gets 1, and 2 gets 3 */
		CB_EFFECT_RESET,     /* it writes regardless of its operands: pop, xor %eax, %eax */
		CB_EFFECT_BULK,	     /* it uses what it reads, but passes none of it on: rep stos */
		CB_EFFECT_NONE,	     /* a nop, or a push, which only saves a register or aligns */
	} kind;
	size_t count;
	struct cb_operand operands[10];
};

/* A stretch of code, to be decoded from its start. With no architecture, it has no instructions. */
struct cb_code {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	const struct cb_arch *arch;
	size_t before; /* so many bytes of code precede it, which a decoder may look back at */
};

static inline struct cb_code cb_code_after(struct cb_code code, size_t bytes)
{
	return (struct cb_code){ code.bytes + bytes, code.size - bytes, code.address + bytes,
				 code.arch, code.before + bytes };
}

/* Decodes the first instruction and drops it from `code`. An invalid one passes as CB_INSN_OTHER.
 * False at the end. */
bool cb_code_next(struct cb_code *code, struct cb_instruction *ret);

/* Whether the code starts as a PLT entry does. If so, sets *slot to the address that it reads. */
bool cb_code_is_stub(struct cb_code code, uint64_t *slot);

#endif
