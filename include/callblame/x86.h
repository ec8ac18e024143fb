/* Finds branches in x86-64 code without decoding it: tried at every byte, this finds all that
 * there are, and some that are not. */
#ifndef CALLBLAME_X86_H
#define CALLBLAME_X86_H

#include "callblame/elf.h"

#define CB_BRANCH_SIZE 5 /* of a call, and of the patch that uftrace writes */

/* The byte after the opcode of an indirect branch whose target lies in the GOT. */
enum { CB_CALL_VIA_GOT = 0x15, CB_JUMP_VIA_GOT = 0x25 };

struct cb_x86_branch {
	enum {
		CB_NO_BRANCH,
		CB_INDIRECT,	 /* a call or jump with no known target */
		CB_SHORT_BRANCH, /* conditional; most of these are false */
		CB_SHORT_JUMP,
		CB_FAR_JUMP, /* conditional or not */
		CB_CALL,
	} kind;
	uint64_t target;
};

/* The distance or constant that an instruction ends with, given its end. */
static inline int64_t cb_x86_displacement(const uint8_t *end)
{
	int32_t value;
	memcpy(&value, end - sizeof(value), sizeof(value));
	return value;
}

#define CB_LANDING_SIZE 4

/* The length of the endbr64 that a function may begin with, or 0. */
static inline size_t cb_x86_landing(const uint8_t *code, size_t length)
{
	bool lands =
		length >= CB_LANDING_SIZE && !memcmp(code, "\xf3\x0f\x1e\xfa", CB_LANDING_SIZE);
	return lands ? CB_LANDING_SIZE : 0;
}

/* Reads code[at] as an opcode, in a function that starts at `address`. */
struct cb_x86_branch cb_x86_branch_at(const uint8_t *code, size_t length, uint64_t address,
				      size_t at);

/* Whether a function may call another by name, or jump to one. */
bool cb_calls_out(const struct cb_elf *elf, const struct cb_symbol *function);

#endif
