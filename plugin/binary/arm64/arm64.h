/* The parts of cb_arm64. arch.h has their contracts. */
#ifndef CALLBLAME_BINARY_ARM64_H
#define CALLBLAME_BINARY_ARM64_H

#include "callblame/arch.h"

bool cb_arm64_decode(struct cb_code code, struct cb_instruction *ret);
struct cb_error *cb_arm64_load_decoder(void);
bool cb_arm64_decode_effect(struct cb_code code, struct cb_effect *ret);
struct cb_error *cb_arm64_patch(struct cb_patcher *patcher, struct cb_range function,
				const struct cb_hook *hook, bool *ret);

#endif
