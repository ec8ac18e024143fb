/* The words are what GNU as makes of the instructions beside them. */
#include "tests/unit/test.h"

#include "callblame/arch.h"

#define AT 0x10ff0
#define CODE(...)                                                                                  \
	((struct cb_code){ (const uint8_t *)(const uint32_t[]){ __VA_ARGS__ },                     \
			   sizeof((const uint32_t[]){ __VA_ARGS__ }), AT, .arch = &cb_arm64 })

static struct cb_instruction last_of(struct cb_code code)
{
	struct cb_instruction last;
	while (cb_code_next(&code, &last))
		;
	return last;
}

static struct cb_effect effect_of(uint32_t word)
{
	struct cb_effect effect;
	assert_true(cb_arm64.decode_effect(CODE(word), &effect));
	return effect;
}

TEST(branches_and_prologues_have_their_kinds_and_targets)
{
	static const struct {
		uint32_t word;
		enum cb_instruction_kind kind;
		uint64_t target;
	} cases[] = {
		{ 0x97fffffe, CB_INSN_CALL, AT - 8 },		   /* bl */
		{ 0xb4000080, CB_INSN_CONDITIONAL_JUMP, AT + 16 }, /* cbz */
		{ 0x371fffe1, CB_INSN_CONDITIONAL_JUMP, AT - 4 },  /* tbnz */
		{ 0xd61f0220, CB_INSN_JUMP, 0 },		   /* br x17 */
		{ 0xd65f0bff, CB_INSN_RETURN, 0 },		   /* retaa */
		{ 0xd503245f, CB_INSN_LANDING_PAD, 0 },		   /* bti c */
		{ 0xa9be7bfd, CB_INSN_SAVE_FRAME, 0 },		   /* stp x29, x30, [sp, #-32]! */
		{ 0x910003fd, CB_INSN_SET_FRAME, 0 },		   /* mov x29, sp */
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		struct cb_instruction found = last_of(CODE(cases[i].word));
		assert_int_equal(found.kind, cases[i].kind);
		assert_int_equal(found.target, cases[i].target);
		assert_int_equal(found.direct, cases[i].target != 0);
	}
}

TEST(a_page_survives_a_call_only_in_a_preserved_register)
{
	/* adrp x19; bl; ldr q0, [x19, #32] */
	assert_int_equal(last_of(CODE(0xb0000013, 0x94000010, 0x3dc00a60)).target, 0x11020);
	/* adrp x1; bl; ldr x2, [x1, #8] */
	assert_int_equal(last_of(CODE(0xb0000001, 0x94000010, 0xf9400422)).relative_size, 0);
}

TEST(a_stub_may_have_a_landing_pad_and_authenticate)
{
	uint64_t slot = 0;
	/* bti c; adrp x16; ldr x17, [x16, #40]; add x16, x16, #40; autia1716; br x17 */
	struct cb_code stub =
		CODE(0xd503245f, 0xf0000010, 0xf9401611, 0x9100a210, 0xd503219f, 0xd61f0220);
	assert_true(cb_code_is_stub(stub, &slot));
	assert_int_equal(slot, 0x13028);
	assert_false(cb_code_is_stub(cb_code_after(stub, 8), &slot));
	struct cb_instruction jump = last_of(stub);
	assert_true(cb_is_branch_via_global(&jump));
}

TEST(effects_say_what_is_read_and_written)
{
	struct cb_effect pair = effect_of(0xa90107e0); /* stp x0, x1, [sp, #16] */
	assert_int_equal(pair.kind, CB_EFFECT_MOVE_PAIR);
	assert_true(pair.operands[2].written && pair.operands[2].displacement == 24);
	assert_true(pair.operands[3].read && pair.operands[3].reg == 1);

	struct cb_effect load = effect_of(0xb9400462); /* ldr w2, [x3, #4] */
	assert_true(load.operands[0].written && load.operands[0].narrow &&
		    load.operands[1].reg == 3);

	struct cb_effect address = effect_of(0xd10023a0); /* sub x0, x29, #8 */
	assert_int_equal(address.operands[1].kind, CB_OPERAND_ADDRESS);
	assert_true(address.operands[1].reg == 29 && address.operands[1].displacement == -8);

	assert_false(effect_of(0xeb01001f).operands[0].written);       /* cmp x0, x1 */
	assert_int_equal(effect_of(0xa8c27bfd).kind, CB_EFFECT_RESET); /* ldp x29, x30, [sp], #32 */
}
