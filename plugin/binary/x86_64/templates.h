/* A cache of what Zydis made of instructions. Code repeats a few thousand of them, with other
 * displacements and constants, and a hit costs a tenth of the decoding. */
#ifndef CALLBLAME_BINARY_X86_64_TEMPLATES_H
#define CALLBLAME_BINARY_X86_64_TEMPLATES_H

#include "callblame/instruction.h"

/* See `undo` in cb_instruction. */
enum cb_template_undo { CB_UNDO_IMPOSSIBLE, CB_UNDO_NEEDLESS, CB_UNDO_PUSH, CB_UNDO_CONSTANT };

/* All of a cb_instruction that follows from its head: the bytes before any displacement or
 * constant. No head is the start of another. */
struct cb_template {
	unsigned length : 4, head_size : 4, relative_size : 3, direct : 1;
	unsigned kind : 4; /* enum cb_instruction_kind */
	unsigned undo : 2; /* enum cb_template_undo */
	signed reg : 5, condition : 5;
};

/* Any thread may call these. A length of 0 means that the first instruction is not known. */
struct cb_template cb_template_recall(struct cb_code code);
void cb_template_remember(struct cb_code code, struct cb_template known);

#endif
