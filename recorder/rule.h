/* Reads a hook's cb_heap_rule against one call: its arguments, its size and its result. */
#ifndef CALLBLAME_RECORDER_RULE_H
#define CALLBLAME_RECORDER_RULE_H

#include "recorder/call.h"

static inline uintptr_t cb_argument(const struct cb_call *call, unsigned number)
{
	return CB_LIKELY(number <= CB_REGISTER_ARGUMENTS)
		       ? call->arguments[number - 1]
		       : call->stack_arguments[number - 1 - CB_REGISTER_ARGUMENTS];
}

static inline uintptr_t cb_stored_address(uintptr_t place)
{
	return place ? *(const uintptr_t *)cb_pointer(place) : 0;
}

/* Whether a call meets a condition other than CB_EVERY_CALL. */
bool cb_rule_condition_holds(const struct cb_heap_rule *rule, const struct cb_call *call);

/* At entry: whether the rule is about this call at all. */
static inline bool cb_rule_applies(const struct cb_heap_rule *rule, const struct cb_call *call)
{
	return CB_LIKELY(!rule->condition) || cb_rule_condition_holds(rule, call);
}

/* At entry: the bytes that the arguments ask for, or CB_NO_SIZE. */
static inline uint64_t cb_rule_size(const struct cb_hook *hook, const struct cb_call *call)
{
	if (!hook->rule.size)
		return CB_NO_SIZE;
	uint64_t size = cb_argument(call, hook->rule.size) & UINT64_MAX >> hook->spare_bits;
	if (hook->rule.count &&
	    __builtin_mul_overflow(size, (uint64_t)cb_argument(call, hook->rule.count), &size))
		return CB_NO_SIZE;
	return size;
}

/* At entry: the value to keep in `call->operand`, since the function overwrites its arguments. */
static inline uintptr_t cb_rule_operand(const struct cb_heap_rule *rule, const struct cb_call *call)
{
	return cb_argument(call, rule->frees ? rule->frees : 1);
}

/* The block that a call with `rule->frees` replaces. It holds at entry, and after a failure. */
static inline uintptr_t cb_rule_old_block(const struct cb_heap_rule *rule,
					  const struct cb_call *call)
{
	return rule->gives == CB_STORES_BLOCK ? cb_stored_address(call->operand) : call->operand;
}

/* At return: the block that the call gave, or 0. */
static inline uintptr_t cb_rule_new_block(const struct cb_heap_rule *rule,
					  const struct cb_call *call)
{
	if (CB_LIKELY(rule->gives == CB_RETURNS_BLOCK))
		return call->result;
	if (rule->gives == CB_STORES_BLOCK)
		return (int)call->result ? 0 : cb_stored_address(call->operand);
	return rule->gives == CB_RESIZES_BLOCK && call->result >= call->size ? call->operand : 0;
}

/* At return, with no new block: whether the old one is still there. realloc to no size frees. */
static inline bool cb_rule_keeps_old_block(const struct cb_heap_rule *rule,
					   const struct cb_call *call)
{
	return call->size && !rule->frees_on_failure;
}

/* At return, for a rule with a `character`: the bytes of the string, with its terminator. */
uint64_t cb_rule_string_size(const struct cb_heap_rule *rule, uintptr_t block);

#endif
