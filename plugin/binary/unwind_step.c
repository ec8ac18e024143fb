/* Applies a frame's rules to its registers. */
#include "binary/unwind_rules.h"

/* With only a loose SP, a frame is found by its record: the saved BP and IP, where BP points. */
static struct cb_unwind_rule cfa_by_record(const struct cb_unwind_rules *rules)
{
	struct cb_unwind_rule bp = rules->registers[CB_REG_BP], ip = rules->registers[CB_REG_IP];
	bool has_record = bp.base == CB_REG_CFA && bp.load && ip.base == CB_REG_CFA && ip.load &&
			  (int64_t)ip.offset - bp.offset == 8;
	if (!has_record || bp.offset == INT32_MIN)
		return (struct cb_unwind_rule){ .base = CB_REG_UNSUPPORTED };
	return (struct cb_unwind_rule){ .base = CB_REG_BP, .offset = -bp.offset };
}

static enum cb_unwind_result apply(struct cb_unwind_rule rule, const struct cb_registers *registers,
				   cb_stack_reader *read, void *context, uint64_t *ret)
{
	if (!(registers->known >> rule.base & 1))
		return CB_UNWIND_STUCK;
	*ret = registers->values[rule.base] + (uint64_t)rule.offset;
	if (rule.load && !read(context, *ret, ret))
		return CB_UNWIND_UNREADABLE;
	*ret += (uint64_t)rule.addend;
	return CB_UNWOUND;
}

enum cb_unwind_result cb_unwind_step(const struct cb_unwind_rules *rules,
				     struct cb_registers *registers, cb_stack_reader *read,
				     void *context)
{
	if (rules->registers[CB_REG_IP].base == CB_REG_UNDEFINED)
		return CB_UNWIND_OUTERMOST;
	struct cb_registers callee = *registers;
	callee.known &= (1u << CB_REGISTERS) - 1;
	struct cb_unwind_rule cfa =
		callee.loose_sp && rules->cfa.base == CB_REG_SP ? cfa_by_record(rules) : rules->cfa;
	enum cb_unwind_result result =
		apply(cfa, &callee, read, context, &callee.values[CB_REG_CFA]);
	if (result != CB_UNWOUND)
		return result;
	callee.known |= 1u << CB_REG_CFA;
	registers->known = 0;
	for (unsigned number = 0; number < CB_REGISTERS; number++) {
		result = apply(rules->registers[number], &callee, read, context,
			       &registers->values[number]);
		registers->known |= (uint32_t)(result == CB_UNWOUND) << number;
	}
	if (result != CB_UNWOUND) /* that of IP, the last */
		return result;
	if (rules->links)
		registers->values[CB_REG_IP] &= CB_ADDRESS_MASK;
	registers->loose_sp = rules->links && rules->registers[CB_REG_SP].base == CB_REG_UNDEFINED;
	if (registers->loose_sp) {
		registers->values[CB_REG_SP] = callee.values[CB_REG_CFA];
		registers->known |= 1u << CB_REG_SP;
	}
	if (!registers->values[CB_REG_IP])
		return CB_UNWIND_OUTERMOST;
	/* Only a frame that is found by another register than SP can lie on another stack. */
	bool may_switch = rules->signal || rules->cfa.base != CB_REG_SP;
	uint64_t inner = callee.values[CB_REG_SP], outer = registers->values[CB_REG_SP];
	/* A leaf may have no frame at all. Its caller cannot be another: that link is not known. */
	bool in_register = rules->links && !rules->registers[CB_REG_IP].load;
	bool leads_on = outer == inner ? in_register : may_switch || outer > inner;
	return registers->known >> CB_REG_SP & 1 && leads_on ? CB_UNWOUND : CB_UNWIND_STUCK;
}
