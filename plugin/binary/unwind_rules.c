#include "binary/unwind_rules.h"

#include <dwarf.h>

/* Compilers remember one state at a time. */
#define MOST_REMEMBERED 3
#define MOST_OPERANDS 4

#define NO CB_REG_UNSUPPORTED

/* clang-format off */
const struct cb_unwind_abi cb_x86_64_unwind = {
	{ 0, 1, 2, 3, 4, 5, CB_REG_BP, CB_REG_SP, 8, 9, 10, 11, 12, 13, 14, 15,
	  CB_REG_IP, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO },
	.preserved = 1 << CB_REG_BX | 1 << CB_REG_BP | 0xf << CB_REG_R12,
};

/* A few of libc's functions keep their return address in x15. */
const struct cb_unwind_abi cb_arm64_unwind = {
	{ NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, 15,
	  NO, NO, NO, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, CB_REG_BP, CB_REG_LINK, CB_REG_SP },
	.preserved = 0x1f7e,
	.links = true,
};
/* clang-format on */

/* After a read past the end it stays failed, and gives zeros. */
struct cursor {
	const struct cb_unwind_tables *tables;
	uint64_t at, end;
	bool failed;
};

static struct cursor cursor_at(const struct cb_unwind_tables *tables, uint64_t address)
{
	bool inside = address - tables->address < tables->size;
	return (struct cursor){ tables, address, tables->address + tables->size, !inside };
}

static uint64_t take(struct cursor *cursor, unsigned size)
{
	cursor->failed |= cursor->end - cursor->at < size;
	if (cursor->failed)
		return 0;
	const uint8_t *bytes = cursor->tables->bytes + (cursor->at - cursor->tables->address);
	uint64_t value = 0;
	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)bytes[i] << 8 * i;
	cursor->at += size;
	return value;
}

static uint64_t take_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;
	do {
		byte = take(cursor, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~UINT64_C(0) << shift : value;
}

/* Moves past `length` bytes, and returns a cursor for them. */
static struct cursor take_block(struct cursor *cursor, uint64_t length)
{
	cursor->failed |= cursor->end - cursor->at < length;
	struct cursor block = *cursor;
	if (!cursor->failed)
		block.end = cursor->at += length;
	return block;
}

static uint64_t take_pointer(struct cursor *cursor, unsigned encoding)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor->at : 0;
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return base + take_leb(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return base + take(cursor, 2);
	case DW_EH_PE_sdata2:
		return base + (uint64_t)(int16_t)take(cursor, 2);
	case DW_EH_PE_udata4:
		return base + take(cursor, 4);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int32_t)take(cursor, 4);
	default:
		return base + take(cursor, 8);
	}
}

/* A frame description entry (FDE), with what its common entry (CIE) says. */
struct description {
	uint64_t start, end;
	uint64_t code_factor, data_factor;
	unsigned encoding;
	unsigned return_register; /* enum cb_register */
	bool augmented, signal;
	struct cursor initial, instructions;
};

static unsigned register_for(const struct cursor *cursor, uint64_t number)
{
	const struct cb_unwind_abi *abi = cursor->tables->abi;
	return number < sizeof(abi->registers) ? abi->registers[number] : CB_REG_UNSUPPORTED;
}

static unsigned take_register(struct cursor *cursor)
{
	return register_for(cursor, take_leb(cursor, false));
}

static bool read_common(struct cursor cursor, struct description *description)
{
	cursor = take_block(&cursor, take(&cursor, 4));
	uint64_t id = take(&cursor, 4), version = take(&cursor, 1);
	struct cursor letters = cursor;
	while (take(&cursor, 1))
		;
	description->code_factor = take_leb(&cursor, false);
	description->data_factor = take_leb(&cursor, true);
	description->return_register =
		version == 1 ? register_for(&cursor, take(&cursor, 1)) : take_register(&cursor);
	uint64_t letter = take(&letters, 1);
	description->encoding = DW_EH_PE_absptr;
	description->signal = false;
	description->augmented = letter == 'z';
	if (id || description->return_register >= CB_REGISTERS ||
	    (letter && !description->augmented))
		return false;
	struct cursor data = take_block(&cursor, letter ? take_leb(&cursor, false) : 0);
	while (letter && (letter = take(&letters, 1))) {
		if (letter == 'R')
			description->encoding = (unsigned)take(&data, 1);
		else if (letter == 'P')
			take_pointer(&data, (unsigned)take(&data, 1));
		else if (letter == 'L')
			take(&data, 1);
		description->signal |= letter == 'S';
	}
	description->initial = cursor;
	return !data.failed;
}

/* False for a common entry too. */
static bool read_description(struct cursor *from, struct description *description)
{
	struct cursor cursor = take_block(from, take(from, 4));
	uint64_t here = cursor.at, back = take(&cursor, 4);
	if (!back || !read_common(cursor_at(cursor.tables, here - back), description))
		return false;
	description->start = take_pointer(&cursor, description->encoding);
	description->end = description->start + take_pointer(&cursor, description->encoding & 0x0f);
	if (description->augmented)
		take_block(&cursor, take_leb(&cursor, false));
	description->instructions = cursor;
	return !cursor.failed;
}

bool cb_unwind_use_header(struct cb_unwind_tables *tables, uint64_t header)
{
	struct cursor cursor = cursor_at(tables, header);
	uint64_t version = take(&cursor, 1);
	unsigned frames = (unsigned)take(&cursor, 1), counter = (unsigned)take(&cursor, 1);
	if (version != 1 || take(&cursor, 1) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	take_pointer(&cursor, frames);
	uint64_t count = take_pointer(&cursor, counter);
	if (cursor.failed || count > (cursor.end - cursor.at) / sizeof(struct cb_unwind_entry))
		return false;
	tables->index = tables->bytes + (cursor.at - tables->address);
	tables->index_base = header;
	tables->index_count = count;
	return true;
}

size_t cb_unwind_list(const struct cb_unwind_tables *tables, uint64_t start, uint64_t end,
		      struct cb_unwind_entry *entries, size_t capacity)
{
	size_t count = 0;
	for (struct cursor cursor = cursor_at(tables, start); !cursor.failed && cursor.at < end;) {
		uint64_t here = cursor.at;
		struct description description;
		if (read_description(&cursor, &description) && count++ < capacity)
			entries[count - 1] =
				(struct cb_unwind_entry){ (int32_t)(description.start - start),
							  (int32_t)(here - start) };
	}
	return count;
}

static bool find_description(const struct cb_unwind_tables *tables, uint64_t address,
			     struct description *ret)
{
	/* A damaged file may leave the index unaligned. */
	const struct __attribute__((packed, may_alias)) {
		int32_t function, description;
	} *index = tables->index;
	size_t low = 0, high = tables->index_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (tables->index_base + (uint64_t)index[middle].function <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	struct cursor cursor =
		cursor_at(tables, tables->index_base + (uint64_t)index[low - 1].description);
	return read_description(&cursor, ret) && ret->start <= address && address < ret->end;
}

bool cb_unwind_function(const struct cb_unwind_tables *tables, uint64_t address, uint64_t *start,
			uint64_t *end)
{
	struct description description;
	if (!find_description(tables, address, &description))
		return false;
	*start = description.start;
	*end = description.end;
	return true;
}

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
static struct cb_unwind_rule take_expression(struct cursor *from, uint64_t address)
{
	struct cursor cursor = take_block(from, take_leb(from, false));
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
	const struct description *description;
	uint64_t address, wanted;
	struct cb_unwind_rules *rules, initial, remembered[MOST_REMEMBERED];
	unsigned remembered_count;
};

/* Takes the operands of an instruction that is about one register, but for the register. */
static struct cb_unwind_rule take_rule(const struct interpreter *interpreter, struct cursor *cursor,
				       unsigned operation, uint64_t number)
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

static void execute(struct interpreter *interpreter, struct cursor *cursor)
{
	const struct description *description = interpreter->description;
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

static bool interpret(struct interpreter *interpreter, struct cursor cursor)
{
	interpreter->initial = *interpreter->rules;
	while (!cursor.failed && cursor.at < cursor.end &&
	       interpreter->address <= interpreter->wanted)
		execute(interpreter, &cursor);
	return !cursor.failed;
}

bool cb_unwind_rules_at(const struct cb_unwind_tables *tables, uint64_t address,
			struct cb_unwind_rules *ret)
{
	struct description description;
	if (!find_description(tables, address, &description))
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

/* With only a loose SP, a frame is found by its record: the saved BP and IP, where BP points. */
static struct cb_unwind_rule cfa_by_record(const struct cb_unwind_rules *rules)
{
	struct cb_unwind_rule bp = rules->registers[CB_REG_BP], ip = rules->registers[CB_REG_IP];
	bool has_record = bp.base == CB_REG_CFA && bp.load && ip.base == CB_REG_CFA && ip.load &&
			  (int64_t)ip.offset - bp.offset == 8;
	return has_record ? offset_from(CB_REG_BP, -(uint64_t)bp.offset) : unsupported;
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
