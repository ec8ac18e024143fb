/* The parts of cb_x86_64. arch.h has their contracts. */
#ifndef CALLBLAME_BINARY_X86_64_H
#define CALLBLAME_BINARY_X86_64_H

#include "callblame/arch.h"

bool cb_x86_64_decode(struct cb_code code, struct cb_instruction *ret);
bool cb_x86_64_decode_effect(struct cb_code code, struct cb_effect *ret);
bool cb_x86_64_next_system_call(const struct cb_binary *binary, struct cb_code *code,
				unsigned kinds, struct cb_range *ret);
struct cb_error *cb_x86_64_patch(struct cb_patcher *patcher, struct cb_range function,
				 const struct cb_hook *hook, bool *ret);

#endif
