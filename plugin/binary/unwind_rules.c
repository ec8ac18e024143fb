/* Interprets an entry's instructions up to an address. */
#include "binary/unwind_entries.h"

/* Compilers remember one state at a time. */
#define MOST_REMEMBERED 3
#define MOST_OPERANDS 4

static const struct cb_unwind_rule unsupported = { .base = CB_REG_UNSUPPORTED };

static struct cb_unwind_rule offset_from(uint64_t base, uint64_t offset)
{
	if (base > CB_REG_UNSUPPORTED || offset != (uint64_t)(int32_t)offset)
		return unsupported;
	return (struct cb_unwind_rule){ .base = (uint8_t)base, .offset = (int32_t)offset };
}

static struct cb_unwind_rule from_register(uint64_t number, uint64_t offset)
{
	return number < CB_REGISTERS ? offset_from(number, offset) : unsupported;
}

static struct cb_unwind_rule loaded(struct cb_unwind_rule place)
{
	if (place.load)
		return unsupported;
	place.load = true;
	return place;
}

static struct cb_unwind_rule plus(struct cb_unwind_rule rule, uint64_t amount)
{
	if (!rule.load)
		return offset_from(rule.base, (uint64_t)rule.offset + amount);
	amount += (uint64_t)rule.addend;
	rule.addend = (int16_t)amount;
	return amount == (uint64_t)rule.addend ? rule : unsupported;
}

/* In an expression, a constant counts from no register. */
#define CONSTANT CB_REG_UNDEFINED

static struct cb_unwind_rule combine(unsigned operation, struct cb_unwind_rule left,
				     struct cb_unwind_rule right)
{
	uint64_t a = (uint64_t)left.offset, b = (uint64_t)right.offset;
	if (right.base != CONSTANT || right.load)
		return unsupported;
	if (operation == DW_OP_plus || operation == DW_OP_minus)
		return plus(left, operation == DW_OP_plus ? b : -b);
	if (left.base != CONSTANT || left.load)
		return unsupported;
	if (operation == DW_OP_shl && b < 32)
		return offset_from(CONSTANT, a << b);
	if (operation == DW_OP_ge)
		return offset_from(CONSTANT, left.offset >= right.offset);
	return operation == DW_OP_and ? offset_from(CONSTANT, a & b) : unsupported;
}

/* Reduces the expressions of compilers, linkers and libc to a rule. That of the PLT asks for the
 * IP, but only for its place within a stub. */
static struct cb_unwind_rule take_expression(struct cb_cursor *from, uint64_t address)
{
	struct cb_cursor cursor = take_block(from, take_leb(from, false));
	struct cb_unwind_rule stack[MOST_OPERANDS] = { { .base = CB_REG_CFA } }, *top = stack;
	while (!cursor.failed && cursor.at < cursor.end) {
		unsigned operation = (unsigned)take(&cursor, 1);
		bool pushes = operation >= DW_OP_lit0 && operation <= DW_OP_breg31;
		unsigned number = register_for(&cursor, operation - DW_OP_breg0);
		if (pushes && ++top == stack + MOST_OPERANDS)
			return unsupported;
		if (pushes && operation <= DW_OP_lit31) {
			*top = offset_from(CONSTANT, operation - DW_OP_lit0);
		} else if (pushes && number == CB_REG_IP) {
			*top = offset_from(CONSTANT, (address + take_leb(&cursor, true)) & 0xfff);
		} else if (pushes) {
			*top = from_register(number, take_leb(&cursor, true));
		} else if (operation == DW_OP_deref) {
			*top = loaded(*top);
		} else if (operation == DW_OP_plus_uconst) {
			*top = plus(*top, take_leb(&cursor, false));
		} else if (top-- == stack ||
			   (*top = combine(operation, top[0], top[1])).base == CB_REG_UNSUPPORTED) {
			return unsupported;
		}
	}
	return cursor.failed || top->base == CONSTANT ? unsupported : *top;
}

struct interpreter {
	const struct cb_description *description;
	uint64_t address, wanted;
	struct cb_unwind_rules *rules, initial, remembered[MOST_REMEMBERED];
	unsigned remembered_count;
};

/* Takes the operands of an instruction that is about one register, but for the register. */
static struct cb_unwind_rule take_rule(const struct interpreter *interpreter,
				       struct cb_cursor *cursor, unsigned operation,
				       uint64_t number)
{
	uint64_t factor = interpreter->description->data_factor;
	bool is_signed =
		operation == DW_CFA_offset_extended_sf || operation == DW_CFA_val_offset_sf;
	switch (operation) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return loaded(offset_from(CB_REG_CFA, take_leb(cursor, is_signed) * factor));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return offset_from(CB_REG_CFA, take_leb(cursor, is_signed) * factor);
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		return number < CB_REGISTERS ? interpreter->initial.registers[number] : unsupported;
	case DW_CFA_undefined:
		return offset_from(CB_REG_UNDEFINED, 0);
	case DW_CFA_same_value:
		return from_register(number, 0);
	case DW_CFA_register:
		return from_register(take_register(cursor), 0);
	case DW_CFA_expression:
		return loaded(take_expression(cursor, interpreter->wanted));
	case DW_CFA_val_expression:
		return take_expression(cursor, interpreter->wanted);
	default:
		cursor->failed = true;
		return unsupported;
	}
}

static void execute(struct interpreter *interpreter, struct cb_cursor *cursor)
{
	const struct cb_description *description = interpreter->description;
	struct cb_unwind_rules *rules = interpreter->rules;
	unsigned byte = (unsigned)take(cursor, 1), operation = byte & 0xc0 ? byte & 0xc0 : byte;
	uint64_t number = byte & 0x3f;
	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* any signature is cut off anyway */
		break;
	case DW_CFA_GNU_args_size:
		take_leb(cursor, false);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		number = take(cursor, 1u << (operation - DW_CFA_advance_loc1));
		__attribute__((fallthrough));
	case DW_CFA_advance_loc:
		interpreter->address += number * description->code_factor;
		break;
	case DW_CFA_set_loc:
		interpreter->address = take_pointer(cursor, description->encoding);
		break;
	case DW_CFA_remember_state:
		if (!(cursor->failed |= interpreter->remembered_count == MOST_REMEMBERED))
			interpreter->remembered[interpreter->remembered_count++] = *rules;
		break;
	case DW_CFA_restore_state:
		if (!(cursor->failed |= !interpreter->remembered_count))
			*rules = interpreter->remembered[--interpreter->remembered_count];
		break;
	case DW_CFA_def_cfa:
		number = take_register(cursor);
		rules->cfa = from_register(number, take_leb(cursor, false));
		break;
	case DW_CFA_def_cfa_sf:
		number = take_register(cursor);
		rules->cfa =
			from_register(number, take_leb(cursor, true) * description->data_factor);
		break;
	case DW_CFA_def_cfa_register:
		rules->cfa = from_register(take_register(cursor), (uint64_t)rules->cfa.offset);
		break;
	case DW_CFA_def_cfa_offset:
		rules->cfa = offset_from(rules->cfa.base, take_leb(cursor, false));
		break;
	case DW_CFA_def_cfa_offset_sf:
		rules->cfa = offset_from(rules->cfa.base,
					 take_leb(cursor, true) * description->data_factor);
		break;
	case DW_CFA_def_cfa_expression:
		rules->cfa = take_expression(cursor, interpreter->wanted);
		break;
	default:
		number = byte & 0xc0 ? register_for(cursor, number) : take_register(cursor);
		struct cb_unwind_rule rule = take_rule(interpreter, cursor, operation, number);
		if (number < CB_REGISTERS)
			rules->registers[number] = rule;
	}
}

/* A long function has thousands of pushes, each a short advance and a new offset, and every return
 * address in it would execute() all that come before. This passes those that are not the last. */
static void pass_pushes(struct interpreter *interpreter, struct cb_cursor *cursor)
{
	const uint8_t *first = cursor->tables->bytes + (cursor->at - cursor->tables->address);
	const uint64_t size = cursor->end - cursor->at,
		       factor = interpreter->description->code_factor;
	uint64_t at = 0, address = interpreter->address, last = 0;
	for (; size - at >= 3 && (first[at] & 0xc0) == DW_CFA_advance_loc &&
	       first[at + 1] == DW_CFA_def_cfa_offset && first[at + 2] < 0x80 &&
	       address + (first[at] & 0x3f) * factor <= interpreter->wanted;
	     at += 3) {
		last = address;
		address += (first[at] & 0x3f) * factor;
	}
	if (!at)
		return;
	cursor->at += at - 3;
	interpreter->address = last;
}

static bool interpret(struct interpreter *interpreter, struct cb_cursor cursor)
{
	interpreter->initial = *interpreter->rules;
	while (!cursor.failed && cursor.at < cursor.end &&
	       interpreter->address <= interpreter->wanted) {
		pass_pushes(interpreter, &cursor);
		execute(interpreter, &cursor);
	}
	return !cursor.failed;
}

bool cb_unwind_rules_at(const struct cb_unwind_tables *tables, uint64_t address,
			struct cb_unwind_rules *ret)
{
	struct cb_description description;
	if (!cb_unwind_find_description(tables, address, &description))
		return false;
	ret->cfa = unsupported;
	ret->signal = description.signal;
	ret->links = tables->abi->links;
	unsigned link = description.return_register;
	for (unsigned number = 0; number < CB_REGISTERS; number++)
		ret->registers[number] =
			tables->abi->preserved >> number & 1 ? offset_from(number, 0) : unsupported;
	if (ret->links)
		ret->registers[link] = offset_from(link, 0);
	ret->registers[CB_REG_SP] = offset_from(CB_REG_CFA, 0);

	struct interpreter interpreter; /* not zeroed: most of it is never used */
	interpreter.description = &description;
	interpreter.address = description.start;
	interpreter.wanted = address;
	interpreter.rules = ret;
	interpreter.remembered_count = 0;
	if (!interpret(&interpreter, description.initial) ||
	    !interpret(&interpreter, description.instructions))
		return false;
	struct cb_unwind_rule ip = ret->registers[link];
	ret->registers[link] = unsupported;
	ret->registers[CB_REG_IP] = ip;
	return true;
}

void cb_unwind_assume_frame(const struct cb_unwind_abi *abi, struct cb_unwind_rules *ret)
{
	for (unsigned number = 0; number < CB_REGISTERS; number++)
		ret->registers[number] = unsupported;
	ret->signal = false;
	ret->links = abi->links;
	ret->cfa = offset_from(CB_REG_BP, 16);
	ret->registers[CB_REG_SP] = offset_from(abi->links ? CB_REG_UNDEFINED : CB_REG_CFA, 0);
	ret->registers[CB_REG_IP] = loaded(offset_from(CB_REG_CFA, -8));
	ret->registers[CB_REG_BP] = loaded(offset_from(CB_REG_CFA, -16));
}
