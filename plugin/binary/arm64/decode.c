/* Decodes arm64's branches, addresses and prologues, which are a few fixed patterns. */
#include "binary/arm64/arm64.h"
#include "binary/arm64/encoding.h"

/* How many instructions back an adrp is looked for, and the load of a call's pointer. */
#define ADRP_REACH 32
#define LOAD_REACH 6

static bool is_store(uint32_t word)
{
	return a64_is(word, 0x08000000u, 0x0a400000u) && !a64_is(word, A64_LOAD_LITERAL) &&
	       !a64_is(word, 0x38800000u, 0x3e800000u); /* ldrsb, ldrsh and ldrsw */
}

/* Finds the instruction that last wrote a register, in straight code. */
static bool find_writer(struct cb_code code, int8_t reg, size_t reach, struct cb_code *ret)
{
	for (size_t back = 1; back <= MIN(reach, code.before / A64_SIZE); back++) {
		uint32_t word = a64_word(code, -(ptrdiff_t)back);
		bool calls = a64_is(word, A64_BL) || a64_is(word, A64_BLR);
		bool loads_pair = a64_is(word, 0x28400000u, 0x3e400000u);
		if (a64_is(word, A64_B) || a64_is(word, A64_BR) || a64_is(word, A64_ANY_RET) ||
		    (calls && cb_arm64.clobbered >> reg & 1) ||
		    (loads_pair && a64_field(word, 10, 5) == (uint32_t)reg))
			return false;
		/* All else that writes a register names it in the lowest field. */
		bool is_branch_or_system = a64_is(word, 0x14000000u, 0x1c000000u);
		if (a64_rd(word) == reg && !is_store(word) &&
		    (!is_branch_or_system || a64_is(word, 0xd5200000u, 0xffe00000u))) {
			size_t bytes = back * A64_SIZE;
			*ret = (struct cb_code){ code.bytes - bytes, code.size + bytes,
						 code.address - bytes, code.arch,
						 code.before - bytes };
			return true;
		}
	}
	return false;
}

/* An address takes two instructions: an adrp, and an add, load or store of its low 12 bits. This
 * gives it to the second. */
static bool completes_address(struct cb_code code, uint64_t *ret)
{
	uint32_t word = a64_word(code, 0);
	bool accesses = a64_is(word, A64_ACCESS);
	struct cb_code page;
	if ((!accesses && !a64_is(word, A64_ADD)) || a64_rn(word) == A64_SP ||
	    !find_writer(code, a64_rn(word), ADRP_REACH, &page) ||
	    !a64_is(a64_word(page, 0), A64_ADRP))
		return false;
	bool is_128_bits = a64_is(word, 0x04800000u, 0x04800000u);
	unsigned scale = !accesses ? 0 : is_128_bits ? 4 : word >> 30;
	*ret = a64_address(a64_word(page, 0), page.address) + (a64_field(word, 10, 12) << scale);
	return true;
}

static bool find_target(struct cb_code code, uint64_t *ret)
{
	uint32_t word = a64_word(code, 0);
	unsigned bits = a64_distance_bits(word);
	struct cb_code load;
	if (bits)
		*ret = code.address + (a64_signed(word, bits == 26 ? 0 : 5, bits) << 2);
	else if (a64_is(word, A64_ADR))
		*ret = a64_address(word, code.address);
	else if (a64_is(word, A64_BR) || a64_is(word, A64_BLR))
		return find_writer(code, a64_rn(word), LOAD_REACH, &load) &&
		       a64_is(a64_word(load, 0), A64_LDR) && completes_address(load, ret);
	else
		return completes_address(code, ret);
	return true;
}

static enum cb_instruction_kind classify(uint32_t word, bool has_target)
{
	if (a64_is(word, A64_BL) || a64_is(word, A64_BLR))
		return CB_INSN_CALL;
	if (a64_is(word, A64_B) || a64_is(word, A64_BR))
		return CB_INSN_JUMP;
	if (a64_is(word, A64_B_COND) || a64_is(word, A64_CBZ) || a64_is(word, A64_TBZ))
		return CB_INSN_CONDITIONAL_JUMP;
	if (a64_is(word, A64_ANY_RET))
		return CB_INSN_RETURN;
	if (!word || word == A64_NOP)
		return CB_INSN_PADDING;
	if (a64_is(word, A64_BTI))
		return CB_INSN_LANDING_PAD;
	if (a64_is(word, A64_STORE_RECORD))
		return CB_INSN_SAVE_FRAME;
	if (a64_is(word, A64_ADD) && a64_rd(word) == A64_FP && a64_rn(word) == A64_SP)
		return CB_INSN_SET_FRAME;
	return has_target && a64_is(word, A64_LDR) ? CB_INSN_LOAD : CB_INSN_OTHER;
}

bool cb_arm64_decode(struct cb_code code, struct cb_instruction *ret)
{
	*ret = (struct cb_instruction){ .length = A64_SIZE - code.address % A64_SIZE,
					.undo = CB_NO_UNDO,
					.reg = CB_NO_REGISTER,
					.condition = CB_NO_CONDITION };
	if (code.size < A64_SIZE || ret->length != A64_SIZE)
		return false;
	uint32_t word = a64_word(code, 0);
	if (find_target(code, &ret->target))
		ret->relative_size = A64_SIZE;
	ret->kind = classify(word, ret->relative_size);
	ret->direct = cb_is_branch(ret) && a64_distance_bits(word);
	if (ret->kind == CB_INSN_LOAD)
		ret->reg = a64_rd(word);
	else if (cb_is_branch(ret) && !ret->direct)
		ret->reg = a64_rn(word);
	return true;
}
