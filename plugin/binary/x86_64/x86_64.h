/* The parts of cb_x86_64. arch.h has their contracts. */
#ifndef CALLBLAME_BINARY_X86_64_H
#define CALLBLAME_BINARY_X86_64_H

#include "callblame/arch.h"

bool cb_x86_64_decode(struct cb_code code, struct cb_instruction *ret);
bool cb_x86_64_decode_effect(struct cb_code code, struct cb_effect *ret);
bool cb_x86_64_next_system_call(struct cb_code code, bool execs, size_t *at);
enum cb_system_call cb_x86_64_classify_system_call(struct cb_code function, size_t at,
						   struct cb_range *load);
struct cb_error *cb_x86_64_patch(struct cb_patcher *patcher, struct cb_range function,
				 const struct cb_hook *hook, bool *ret);

#endif
