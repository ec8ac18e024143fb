/* All that depends on the processor. A binary or a recording names its own architecture, which
 * need not be the one that callblame runs on. Each has a folder in plugin/binary/. */
#ifndef CALLBLAME_ARCH_H
#define CALLBLAME_ARCH_H

#include "binary/unwind_rules.h"
#include "callblame/instruction.h"

struct cb_binary;
struct cb_hook;
struct cb_patcher;
struct cb_range;

/* On x86-64 a constant may follow the displacement, and so move its base. */
#define CB_REFERENCE_SLACK 4

/* A search for bytes that may be a far branch or a relative address. The true target may be up to
 * CB_REFERENCE_SLACK higher. Zero, given the code, is ready. */
struct cb_reference_scan {
	struct cb_code code;
	uint64_t from, target; /* of the last match; `from` is some byte of its instruction */
	size_t at;	       /* how far the search has come */
};

/* What a system call instruction does. */
enum cb_system_call {
	CB_SYSTEM_EXEC,
	CB_SYSTEM_EXIT,
	CB_SYSTEM_UNKNOWN, /* its number is not a constant */
	CB_SYSTEM_OTHER,
};

/* Registers have DWARF's numbers. */
struct cb_arch {
	const char *name; /* as uname gives it */
	uint16_t elf_machine;
	struct {
		uint32_t relative, glob_dat, jump_slot;
	} relocations;
	uint8_t stub_sizes[2]; /* of PLT entries */
	uint8_t longest_call;  /* the bytes before a return address that can tell the callee */
	uint8_t direct_call;   /* the length of one with no prefix */
	const struct cb_unwind_abi *unwind;

	/* The calling convention. */
	unsigned register_count;
	int8_t stack_pointer, frame_pointer, result;
	int8_t second_result; /* for the second word of a small struct */
	int8_t struct_result; /* for the address at which a larger one is returned */
	uint32_t clobbered;   /* a bit for each register that a call may change */
	unsigned argument_count;
	struct {
		int8_t reg;
		const char *fetch; /* as a uprobe names it */
	} arguments[CB_MOST_ARGUMENTS];
	const char *fetch_registers[CB_MOST_REGISTERS]; /* the same for each general register */
	/* At a function's entry: how a uprobe fetches the return address, and how many words of the
	 * stack come before the arguments. */
	const char *fetch_caller;
	unsigned words_before_arguments;

	/* perf's number for each register of unwind_rules.h, and a mask of those numbers that are
	 * enough to unwind from a function's entry. */
	uint8_t perf_registers[CB_REGISTERS];
	uint64_t perf_entry_registers;

	/* Decodes the first instruction. If it is invalid or cut, returns false and describes a
	 * CB_INSN_OTHER of the least length. */
	bool (*decode)(struct cb_code code, struct cb_instruction *ret);
	/* NULL, or readies decode_effect(), which fails without it. */
	struct cb_error *(*load_decoder)(void);
	/* Lists what the first instruction reads and writes. False if it is invalid or cut. */
	bool (*decode_effect)(struct cb_code code, struct cb_effect *ret);
	/* False if the code cannot hold a CB_INSN_SET_FRAME. It is far quicker than decoding. */
	bool (*may_set_frame)(struct cb_code code);
	/* See cb_code_is_stub(). */
	bool (*is_stub)(struct cb_code code, uint64_t *slot);
	/* Finds the next match without decoding, so it may be a false one. False at the end. */
	bool (*next_reference)(struct cb_reference_scan *scan);
	/* Moves *at to the next offset, itself included, whose bytes look like a system call. With
	 * `execs`, it may skip those that cannot be one. False at the end. */
	bool (*next_system_call)(struct cb_code code, bool execs, size_t *at);
	/* For such an offset in a function's code. For an exec, sets *load to the instruction that
	 * loads its number. */
	enum cb_system_call (*classify_system_call)(struct cb_code function, size_t at,
						    struct cb_range *load);
	struct {
		uint32_t execve, execveat, exit, exit_group;
	} system_calls;

	/* See cb_patch_function(). */
	struct cb_error *(*patch)(struct cb_patcher *patcher, struct cb_range function,
				  const struct cb_hook *hook, bool *ret);
};

extern const struct cb_arch cb_x86_64, cb_arm64;

/* Whether an operand is memory that is written, and is not in the function's own frame. */
static inline bool cb_stores_off_stack(const struct cb_arch *arch, const struct cb_operand *operand,
				       bool has_frame)
{
	return operand->kind == CB_OPERAND_MEMORY && operand->written &&
	       operand->reg != arch->stack_pointer &&
	       !(has_frame && operand->reg == arch->frame_pointer);
}

static inline enum cb_system_call cb_system_call_kind(const struct cb_arch *arch, uint32_t number)
{
	if (number == arch->system_calls.execve || number == arch->system_calls.execveat)
		return CB_SYSTEM_EXEC;
	bool exits = number == arch->system_calls.exit || number == arch->system_calls.exit_group;
	return exits ? CB_SYSTEM_EXIT : CB_SYSTEM_OTHER;
}

/* By an ELF64 file's e_machine, or by uname's name. NULL if callblame does not know it. */
const struct cb_arch *cb_arch_of_elf(unsigned machine);
const struct cb_arch *cb_arch_named(const char *name);

#endif
