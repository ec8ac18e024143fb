/* Decodes x86-64 with Zydis. */
#include <Zydis/Zydis.h>

#include "binary/x86_64/templates.h"
#include "binary/x86_64/x86_64.h"

/* As ModRM and REX number them. */
enum { RAX = 0, RSP = 4, RBP = 5 };
enum { MOD_REGISTER = 3 };

static int reg_field(const ZydisDecodedInstruction *decoded)
{
	return decoded->raw.modrm.reg | decoded->raw.rex.R << 3;
}

/* The register that the r/m field names, if it does not name memory. */
static int rm_field(const ZydisDecodedInstruction *decoded)
{
	return decoded->raw.modrm.mod == MOD_REGISTER
		       ? decoded->raw.modrm.rm | decoded->raw.rex.B << 3
		       : CB_NO_REGISTER;
}

static void find_relative(const ZydisDecodedInstruction *decoded, struct cb_template *ret)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;
	if ((ret->direct = raw->imm[0].is_relative))
		ret->relative_size = raw->imm[0].size / 8;
	else if (decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
		ret->relative_size = raw->disp.size / 8;
}

static enum cb_instruction_kind classify_move(const ZydisDecodedInstruction *decoded,
					      struct cb_template *ret)
{
	enum { STORE = 0x89, LOAD = 0x8b };
	bool loads = decoded->opcode == LOAD;
	if (decoded->operand_width != 64 || (!loads && decoded->opcode != STORE))
		return CB_INSN_OTHER;
	if (reg_field(decoded) == (loads ? RBP : RSP) && rm_field(decoded) == (loads ? RSP : RBP))
		return CB_INSN_SET_FRAME;
	if (!loads || !ret->relative_size)
		return CB_INSN_OTHER;
	ret->reg = reg_field(decoded);
	return CB_INSN_LOAD;
}

static enum cb_instruction_kind classify(const ZydisDecodedInstruction *decoded,
					 struct cb_template *ret)
{
	enum { PUSH_REGISTER = 0x50, SHORT_JCC = 0x70, NEAR_JCC = 0x80 };
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		ret->reg = rm_field(decoded);
		return CB_INSN_CALL;
	case ZYDIS_MNEMONIC_JMP:
		ret->reg = rm_field(decoded);
		return CB_INSN_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return CB_INSN_RETURN;
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
		return CB_INSN_PADDING;
	case ZYDIS_MNEMONIC_ENDBR64:
		return CB_INSN_LANDING_PAD;
	case ZYDIS_MNEMONIC_PUSH:
		return decoded->opcode == PUSH_REGISTER + RBP && !decoded->raw.rex.B
			       ? CB_INSN_SAVE_FRAME
			       : CB_INSN_OTHER;
	case ZYDIS_MNEMONIC_MOV:
		return classify_move(decoded, ret);
	default:
		if (!ret->direct)
			return CB_INSN_OTHER;
		if ((decoded->opcode & 0xf0) == SHORT_JCC || (decoded->opcode & 0xf0) == NEAR_JCC)
			ret->condition = decoded->opcode & 0x0f;
		return CB_INSN_CONDITIONAL_JUMP;
	}
}

static enum cb_template_undo undo_for(const ZydisDecodedInstruction *decoded)
{
	enum { ARITHMETIC = 0x81, SHORT_ARITHMETIC = 0x83, STORE = 0x89, SET_EAX = 0xb8 };
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		return decoded->operand_width == 64 ? CB_UNDO_PUSH : CB_UNDO_IMPOSSIBLE;
	case ZYDIS_MNEMONIC_SUB:
		return (decoded->opcode == ARITHMETIC || decoded->opcode == SHORT_ARITHMETIC) &&
				       rm_field(decoded) == RSP
			       ? CB_UNDO_CONSTANT
			       : CB_UNDO_IMPOSSIBLE;
	case ZYDIS_MNEMONIC_MOV:
		return (decoded->opcode == STORE && rm_field(decoded) == RAX) ||
				       (decoded->opcode == SET_EAX && !decoded->raw.rex.B)
			       ? CB_UNDO_NEEDLESS
			       : CB_UNDO_IMPOSSIBLE;
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_ENDBR64:
		return CB_UNDO_NEEDLESS;
	default:
		return CB_UNDO_IMPOSSIBLE;
	}
}

/* Its length is 0 if the code starts with no instruction. */
static struct cb_template decode_template(struct cb_code code)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	struct cb_template known = { .reg = CB_NO_REGISTER, .condition = CB_NO_CONDITION };
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeInstruction(&decoder, NULL, code.bytes, code.size, &decoded)))
		return known;
	const ZydisDecodedInstructionRaw *raw = &decoded.raw;
	known.length = decoded.length;
	known.head_size = raw->disp.size     ? raw->disp.offset
			  : raw->imm[0].size ? raw->imm[0].offset
					     : decoded.length;
	find_relative(&decoded, &known);
	known.kind = classify(&decoded, &known);
	known.undo = undo_for(&decoded);
	/* The other encodings may keep part of the opcode in the last byte. */
	if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		cb_template_remember(code, known);
	return known;
}

static int32_t signed_at(const uint8_t *bytes, size_t size)
{
	if (size == sizeof(int32_t))
		return *(int32_t *)memcpy(&(int32_t){ 0 }, bytes, sizeof(int32_t));
	return size == sizeof(int16_t) ? (int16_t)(bytes[0] | bytes[1] << 8) : (int8_t)bytes[0];
}

static int32_t undo_of(struct cb_template known, const uint8_t *bytes)
{
	if (known.undo == CB_UNDO_CONSTANT) {
		int32_t amount = signed_at(bytes + known.head_size, known.length - known.head_size);
		return amount > 0 ? amount : CB_NO_UNDO;
	}
	return known.undo == CB_UNDO_PUSH ? 8 : known.undo == CB_UNDO_NEEDLESS ? 0 : CB_NO_UNDO;
}

bool cb_x86_64_decode(struct cb_code code, struct cb_instruction *ret)
{
	struct cb_template known = cb_template_recall(code);
	if (!known.length)
		known = decode_template(code);
	*ret = (struct cb_instruction){ known.kind,
					MAX(known.length, 1),
					.direct = known.direct,
					.reg = (int8_t)known.reg,
					.condition = (int8_t)known.condition,
					.undo = undo_of(known, code.bytes) };
	if ((ret->relative_size = known.relative_size)) {
		ret->relative_offset = known.head_size;
		ret->target =
			code.address + known.length +
			(uint64_t)signed_at(code.bytes + known.head_size, known.relative_size);
	}
	if (known.length > sizeof(ret->constant))
		memcpy(&ret->constant, code.bytes + known.length - sizeof(ret->constant),
		       sizeof(ret->constant));
	return known.length;
}

/* DWARF's number for the general register that holds `part`. */
static int8_t number_of(ZydisRegister part)
{
	static const int8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return CB_NO_REGISTER;
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

static struct cb_operand convert(const ZydisDecodedOperand *from)
{
	struct cb_operand operand = {
		/* A conditional write may leave the old value. */
		.read = from->actions &
			(ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE),
		.written = from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
		.narrow = from->size < 64,
		.implicit = from->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT,
	};
	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		operand.kind = CB_OPERAND_REGISTER;
		operand.reg = number_of(from->reg.value);
	} else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		operand.kind = from->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? CB_OPERAND_ADDRESS
								       : CB_OPERAND_MEMORY;
		operand.reg = number_of(from->mem.base);
		operand.index = number_of(from->mem.index);
		operand.displacement = from->mem.disp.value;
	} else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operand.displacement = from->imm.value.s;
	}
	return operand;
}

bool cb_x86_64_decode_effect(struct cb_code code, struct cb_effect *ret)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[CB_COUNT(ret->operands)];
	_Static_assert(CB_COUNT(operands) == ZYDIS_MAX_OPERAND_COUNT, "room for any instruction");
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &decoded, operands)))
		return false;
	*ret = (struct cb_effect){ CB_EFFECT_COMPUTE, .count = decoded.operand_count };
	for (size_t i = 0; i < ret->count; i++)
		ret->operands[i] = convert(&operands[i]);

	ZydisMnemonic mnemonic = decoded.mnemonic;
	ZydisInstructionCategory category = decoded.meta.category;
	bool zeroes = (mnemonic == ZYDIS_MNEMONIC_XOR || mnemonic == ZYDIS_MNEMONIC_SUB) &&
		      operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		      operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		      operands[0].reg.value == operands[1].reg.value;
	if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA)
		ret->kind = CB_EFFECT_MOVE;
	else if (zeroes || category == ZYDIS_CATEGORY_POP)
		ret->kind = CB_EFFECT_RESET;
	else if (category == ZYDIS_CATEGORY_STRINGOP)
		ret->kind = CB_EFFECT_BULK;
	else if (category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_WIDENOP)
		ret->kind = CB_EFFECT_NONE;
	return true;
}
