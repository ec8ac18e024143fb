/* The few A64 encodings that branches, addresses and prologues use. Each is one 32-bit word. */
#ifndef CALLBLAME_BINARY_ARM64_ENCODING_H
#define CALLBLAME_BINARY_ARM64_ENCODING_H

#include "callblame/instruction.h"

#define A64_SIZE 4

/* As instructions and DWARF number them. 31 is SP or zero, by the instruction. */
enum { A64_X8 = 8, A64_X16 = 16, A64_X17, A64_FP = 29, A64_LR, A64_SP };

#define A64_NOP 0xd503201fu
#define A64_PACIASP 0xd503233fu
#define A64_PACIBSP 0xd503237fu
#define A64_AUTIASP 0xd50323bfu
#define A64_AUTIBSP 0xd50323ffu
#define A64_SVC_0 0xd4000001u
#define A64_RET 0xd65f03c0u

/* Each is followed by the mask of the bits that it fixes, for a64_is(). */
#define A64_B 0x14000000u, 0xfc000000u
#define A64_BL 0x94000000u, 0xfc000000u
#define A64_B_COND 0x54000000u, 0xff000000u
#define A64_CBZ 0x34000000u, 0x7e000000u /* and cbnz */
#define A64_TBZ 0x36000000u, 0x7e000000u /* and tbnz */
/* These three include the forms that authenticate. */
#define A64_BR 0xd61f0000u, 0xfefff000u
#define A64_BLR 0xd63f0000u, 0xfefff000u
#define A64_ANY_RET 0xd65f0000u, 0xfffff000u
#define A64_HINT 0xd503201fu, 0xfffff01fu
#define A64_BTI 0xd503241fu, 0xffffff3fu
#define A64_ADR 0x10000000u, 0x9f000000u
#define A64_ADRP 0x90000000u, 0x9f000000u
#define A64_LOAD_LITERAL 0x18000000u, 0x3b000000u
#define A64_ADD 0x91000000u, 0xffc00000u	  /* add xD, xN, #IMM */
#define A64_SUB_SP 0xd10003ffu, 0xffc003ffu	  /* sub sp, sp, #IMM */
#define A64_MOV 0x2a0003e0u, 0x7fe0ffe0u	  /* from a register */
#define A64_MOVZ 0x52800000u, 0x7fe00000u	  /* with no shift */
#define A64_ACCESS 0x39000000u, 0x3b000000u	  /* a load or a store at [xN, #IMM] */
#define A64_LDR 0xf9400000u, 0xffc00000u	  /* such a load of 64 bits */
#define A64_STR 0xf9000000u, 0xffc00000u	  /* and such a store */
#define A64_PUSH_PAIR 0xa98003e0u, 0xffc003e0u	  /* stp xA, xB, [sp, #IMM]! */
#define A64_STORE_RECORD 0xa9007bfdu, 0xff407fffu /* stp x29, x30, [sp, #IMM], with ! or not */

static inline bool a64_is(uint32_t word, uint32_t bits, uint32_t mask)
{
	return (word & mask) == bits;
}

/* The instruction with all its fields zero. */
static inline uint32_t a64_make(uint32_t bits, uint32_t mask)
{
	return bits & mask;
}

/* `index` counts instructions from the code's start, and may lead into the bytes before it. */
static inline uint32_t a64_word(struct cb_code code, ptrdiff_t index)
{
	uint32_t word;
	memcpy(&word, code.bytes + index * A64_SIZE, sizeof(word));
	return word;
}

static inline uint32_t a64_field(uint32_t word, unsigned low, unsigned bits)
{
	return word >> low & ((1u << bits) - 1);
}

static inline uint64_t a64_signed(uint32_t word, unsigned low, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);
	return (a64_field(word, low, bits) ^ sign) - sign;
}

static inline int8_t a64_rd(uint32_t word)
{
	return (int8_t)a64_field(word, 0, 5);
}

static inline int8_t a64_rn(uint32_t word)
{
	return (int8_t)a64_field(word, 5, 5);
}

/* What an adr or adrp at an address gives. */
static inline uint64_t a64_address(uint32_t word, uint64_t address)
{
	uint64_t distance = a64_signed(word, 5, 19) << 2 | a64_field(word, 29, 2);
	return a64_is(word, A64_ADR) ? address + distance
				     : (address & ~UINT64_C(0xfff)) + (distance << 12);
}

/* The bits of a direct branch's or a literal load's distance, or 0 for any other instruction. They
 * start at bit 0 if there are 26, and else at bit 5. */
static inline unsigned a64_distance_bits(uint32_t word)
{
	if (a64_is(word, A64_B) || a64_is(word, A64_BL))
		return 26;
	if (a64_is(word, A64_B_COND) || a64_is(word, A64_CBZ) || a64_is(word, A64_LOAD_LITERAL))
		return 19;
	return a64_is(word, A64_TBZ) ? 14 : 0;
}

#endif
