
#include "tests/unit/test.h"

#include <Zydis/Zydis.h>

#include "callblame/arch.h"

#define AT UINT64_C(0x1000)
#define BYTES(text) text, sizeof(text) - 1

enum { NONE = -1 };

static const struct {
	const char *bytes;
	size_t length;
	enum cb_instruction_kind kind;
	uint8_t relative_offset, relative_size;
	bool direct;
	int8_t reg, condition;
	int64_t distance; /* of the target from the instruction's end */
} cases[] = {
	{ BYTES("\xe8\x10\0\0\0"), CB_INSN_CALL, 1, 4, true, NONE, NONE, 16 },
	{ BYTES("\x67\xe8\xf0\xff\xff\xff"), CB_INSN_CALL, 2, 4, true, NONE, NONE, -16 },
	{ BYTES("\xff\x15\x20\0\0\0"), CB_INSN_CALL, 2, 4, false, NONE, NONE, 32 },
	{ BYTES("\x41\xff\xd4"), CB_INSN_CALL, 0, 0, false, 12, NONE, 0 },
	{ BYTES("\xff\x50\x08"), CB_INSN_CALL, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\xeb\xfe"), CB_INSN_JUMP, 1, 1, true, NONE, NONE, -2 },
	{ BYTES("\xf2\xff\x25\x08\0\0\0"), CB_INSN_JUMP, 3, 4, false, NONE, NONE, 8 },
	{ BYTES("\x3e\xff\xe0"), CB_INSN_JUMP, 0, 0, false, 0, NONE, 0 },
	{ BYTES("\x74\x05"), CB_INSN_CONDITIONAL_JUMP, 1, 1, true, NONE, 4, 5 },
	{ BYTES("\x0f\x8f\0\x01\0\0"), CB_INSN_CONDITIONAL_JUMP, 2, 4, true, NONE, 15, 256 },
	{ BYTES("\xe3\x02"), CB_INSN_CONDITIONAL_JUMP, 1, 1, true, NONE, NONE, 2 },
	{ BYTES("\xf3\xc3"), CB_INSN_RETURN, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\xcc"), CB_INSN_PADDING, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\x66\x2e\x0f\x1f\x84\0\0\0\0\0"), CB_INSN_PADDING, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\xf3\x0f\x1e\xfa"), CB_INSN_LANDING_PAD, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\x55"), CB_INSN_SAVE_FRAME, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\x48\x89\xe5"), CB_INSN_SET_FRAME, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\x48\x8b\xec"), CB_INSN_SET_FRAME, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\x4c\x8b\x35\x04\0\0\0"), CB_INSN_LOAD, 3, 4, false, 14, NONE, 4 },
	/* push %r13; mov %rsp, %r13; and a constant that holds a call's opcode. */
	{ BYTES("\x41\x55"), CB_INSN_OTHER, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\x49\x89\xe5"), CB_INSN_OTHER, 0, 0, false, NONE, NONE, 0 },
	{ BYTES("\xb8\xe8\x03\0\0"), CB_INSN_OTHER, 0, 0, false, NONE, NONE, 0 },
	/* A displacement counts from the end, even with a constant after it, and under AVX. */
	{ BYTES("\x83\x3d\x10\0\0\0\x01"), CB_INSN_OTHER, 2, 4, false, NONE, NONE, 16 },
	{ BYTES("\xc5\xfd\x6f\x05\x10\0\0\0"), CB_INSN_OTHER, 4, 4, false, NONE, NONE, 16 },
};

static struct cb_code code_of(const char *bytes, size_t size)
{
	return (struct cb_code){ (const uint8_t *)bytes, size, AT, .arch = &cb_x86_64 };
}

TEST(each_kind_is_decoded_with_its_target)
{
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		struct cb_instruction got;
		assert_true(cb_x86_64.decode(code_of(cases[i].bytes, cases[i].length), &got));
		assert_int_equal(got.length, cases[i].length);
		assert_int_equal(got.kind, cases[i].kind);
		assert_int_equal(got.relative_offset, cases[i].relative_offset);
		assert_int_equal(got.relative_size, cases[i].relative_size);
		assert_int_equal(got.direct, cases[i].direct);
		assert_int_equal(got.reg, cases[i].reg);
		assert_int_equal(got.condition, cases[i].condition);
		if (got.relative_size)
			assert_int_equal(got.target, AT + got.length + (uint64_t)cases[i].distance);
	}
}

TEST(a_cut_instruction_is_refused)
{
	struct cb_instruction got;
	for (size_t i = 0; i < CB_COUNT(cases); i++)
		assert_false(cb_x86_64.decode(code_of(cases[i].bytes, cases[i].length - 1), &got));
}

/* Few first bytes, so that most heads come again with other bytes after them. */
TEST(a_cached_instruction_is_as_zydis_decodes_it)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (uint64_t seed = 1; seed <= 200000; seed++) {
		uint64_t words[] = { cb_mix(cb_mix(seed)), cb_mix(seed) };
		memcpy(words, &(uint64_t){ cb_mix(cb_mix(seed % 5000)) }, 1 + seed % 4);
		size_t size = seed % 7 ? sizeof(words) : seed % 9;
		ZydisDecodedInstruction want;
		struct cb_instruction got;
		bool valid = ZYAN_SUCCESS(
			ZydisDecoderDecodeInstruction(&decoder, NULL, words, size, &want));
		/* Its minimal mode lets some invalid ones pass. */
		if (!cb_x86_64.decode(code_of((const char *)words, size), &got))
			assert_false(valid);
		assert_in_range(got.length, 1, MAX(size, 1));
		if (!valid)
			continue;
		assert_int_equal(got.length, want.length);
		assert_int_equal(got.kind == CB_INSN_CALL, want.mnemonic == ZYDIS_MNEMONIC_CALL);
		assert_int_equal(!got.relative_size, !(want.attributes & ZYDIS_ATTRIB_IS_RELATIVE));
		if (got.relative_size)
			assert_int_equal(got.target - AT - got.length,
					 got.direct ? want.raw.imm[0].value.s
						    : want.raw.disp.value);
	}
}

TEST(a_sweep_steps_over_an_invalid_byte)
{
	struct cb_code code = code_of(BYTES("\x06\xc3"));
	struct cb_instruction got;
	assert_true(cb_code_next(&code, &got) && got.kind == CB_INSN_OTHER);
	assert_true(cb_code_next(&code, &got) && got.kind == CB_INSN_RETURN);
	assert_false(cb_code_next(&code, &got));
}

TEST(a_stub_gives_its_slot)
{
	uint64_t slot;
	assert_true(cb_code_is_stub(code_of(BYTES("\xff\x25\x10\0\0\0")), &slot));
	assert_int_equal(slot, AT + 6 + 16);
	assert_true(
		cb_code_is_stub(code_of(BYTES("\xf3\x0f\x1e\xfa\xf2\xff\x25\x10\0\0\0")), &slot));
	assert_int_equal(slot, AT + 11 + 16);
	assert_false(cb_code_is_stub(code_of(BYTES("\xff\x15\x10\0\0\0")), &slot));
	assert_false(cb_code_is_stub(code_of(BYTES("\xe9\x10\0\0\0")), &slot));
}
