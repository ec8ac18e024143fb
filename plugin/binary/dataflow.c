#include "binary/dataflow.h"

/* What a value may be made from: a bit for each argument, one for a register that has only the
 * address of a returned struct, and then one for each call's block. */
typedef uint64_t origins;
#define FIRST_BLOCK ((origins)2 << CB_MOST_ARGUMENTS)
#define ARGUMENTS (FIRST_BLOCK - 1)

struct registers {
	origins of[CB_MOST_REGISTERS];
	uint8_t slot[CB_MOST_REGISTERS]; /* 1 + the index of the slot whose address it has, or 0 */
	bool result_spent; /* that register has served as an address since it was written */
};

struct step {
	struct cb_instruction instruction;
	uint32_t offset;
	struct cb_callee callee;
	origins block;	      /* the bit for this call's result, or 0 */
	origins sizes, fills; /* of this call */
	bool reached;
	bool leaves_struct; /* it returns the address of a struct, which it has not used from there
			     */
	uint32_t block_start; /* 1 + its index in `starts`, or 0 */
};

/* A step that a jump leads to, or the first. Only these keep the registers. */
struct block_start {
	bool reached, pending;
	struct registers before;
};

struct slot {
	int8_t base;
	int64_t displacement;
	origins holds; /* at any time */
};

struct flow_walk {
	struct cb_code code;
	CB_ARRAY(struct step) steps;
	CB_ARRAY(struct block_start) starts;
	struct cb_effect *effects; /* by step, once it is reached */
	struct slot slots[64];
	size_t slot_count;
	bool frame_pointer;
	bool slots_changed;
	struct slot vectors; /* all vector registers, as one */
	origins returned, returned_second;
	origins stored, stored_in_struct; /* the second is at struct_address() */
	bool loads_from_struct;
	/* A register that is passed on untouched may be no argument at all, and an address is no
	 * size. */
	origins read, dereferenced;
};

static void flow_walk_deinit(struct flow_walk *walk)
{
	free(walk->steps.items);
	free(walk->starts.items);
	free(walk->effects);
}

static origins in_register(const struct registers *registers, int8_t number)
{
	return number == CB_NO_REGISTER ? 0 : registers->of[number];
}

/* x86-64 passes that address as the first argument, and returns it. */
static bool struct_is_first(const struct cb_arch *arch)
{
	return arch->struct_result == arch->arguments[0].reg;
}

static origins struct_address(const struct cb_arch *arch)
{
	return struct_is_first(arch) ? 1 : FIRST_BLOCK / 2;
}

static struct registers registers_at_entry(const struct cb_arch *arch)
{
	struct registers registers = { 0 };
	registers.of[arch->struct_result] = struct_address(arch);
	for (size_t i = 0; i < arch->argument_count; i++)
		registers.of[arch->arguments[i].reg] = (origins)1 << i;
	return registers;
}

/* NULL for memory that is not on the stack. */
static struct slot *find_slot(struct flow_walk *walk, int8_t base, int64_t displacement)
{
	const struct cb_arch *arch = walk->code.arch;
	if (base != arch->stack_pointer && (base != arch->frame_pointer || !walk->frame_pointer))
		return NULL;
	for (struct slot *slot = walk->slots; slot < walk->slots + walk->slot_count; slot++)
		if (slot->base == base && slot->displacement == displacement)
			return slot;
	if (walk->slot_count == CB_COUNT(walk->slots))
		return NULL;
	walk->slots[walk->slot_count] = (struct slot){ base, displacement, 0 };
	return &walk->slots[walk->slot_count++];
}

static struct slot *slot_at(struct flow_walk *walk, const struct cb_operand *memory)
{
	return memory->index == CB_NO_REGISTER ? find_slot(walk, memory->reg, memory->displacement)
					       : NULL;
}

static bool is_vector(const struct cb_operand *operand)
{
	return operand->kind == CB_OPERAND_REGISTER && operand->reg == CB_NO_REGISTER &&
	       !operand->implicit;
}

static origins read_operand(struct flow_walk *walk, const struct registers *registers,
			    const struct cb_operand *operand)
{
	if (operand->kind == CB_OPERAND_CONSTANT)
		return 0;
	origins base = in_register(registers, operand->reg);
	if (is_vector(operand))
		return operand->read ? walk->vectors.holds : 0;
	if (operand->kind == CB_OPERAND_REGISTER)
		return operand->read ? base : 0;
	if (operand->kind == CB_OPERAND_ADDRESS)
		return base | in_register(registers, operand->index);
	const struct slot *slot = slot_at(walk, operand);
	if (!(base & ~ARGUMENTS))
		walk->dereferenced |= base;
	walk->loads_from_struct |= operand->read && base & struct_address(walk->code.arch);
	return slot && operand->read ? slot->holds : 0;
}

static void add_to_slot(struct flow_walk *walk, struct slot *slot, origins value)
{
	walk->slots_changed |= (value & ~slot->holds) != 0;
	slot->holds |= value;
}

static bool is_general(const struct cb_operand *operand)
{
	return operand->kind == CB_OPERAND_REGISTER && operand->reg != CB_NO_REGISTER;
}

static void write_operand(struct flow_walk *walk, struct registers *registers,
			  const struct cb_operand *operand, origins value)
{
	if (operand->narrow)
		value &= ARGUMENTS;
	struct slot *slot = operand->kind == CB_OPERAND_MEMORY ? slot_at(walk, operand)
			    : is_vector(operand)	       ? &walk->vectors
							       : NULL;
	if (operand->reg == walk->code.arch->result)
		registers->result_spent = operand->kind == CB_OPERAND_MEMORY;
	if (is_general(operand) && operand->reg != walk->code.arch->stack_pointer) {
		registers->of[operand->reg] = value;
		registers->slot[operand->reg] = 0;
	} else if (slot) {
		add_to_slot(walk, slot, value);
	} else if (in_register(registers, operand->reg) == struct_address(walk->code.arch)) {
		walk->stored_in_struct |= value;
	} else if (!operand->implicit) {
		walk->stored |= value;
	}
}

/* The slot whose address an operand is, as registers.slot numbers it. */
static uint8_t slot_taken(struct flow_walk *walk, const struct cb_operand *from,
			  const struct registers *registers)
{
	if (is_general(from) && from->reg != walk->code.arch->stack_pointer)
		return registers->slot[from->reg];
	const struct slot *slot = is_general(from)		     ? find_slot(walk, from->reg, 0)
				  : from->kind == CB_OPERAND_ADDRESS ? slot_at(walk, from)
								     : NULL;
	return slot ? (uint8_t)(slot - walk->slots + 1) : 0;
}

/* Applies an instruction's effect, and returns all that it reads. */
static origins compute(struct flow_walk *walk, const struct cb_effect *effect,
		       struct registers *registers)
{
	const struct cb_operand *operands = effect->operands;
	if (effect->kind == CB_EFFECT_NONE)
		return 0;
	if (effect->kind == CB_EFFECT_MOVE_PAIR) {
		origins first = read_operand(walk, registers, &operands[1]);
		origins second = read_operand(walk, registers, &operands[3]);
		write_operand(walk, registers, &operands[0], first);
		write_operand(walk, registers, &operands[2], second);
		return first | second;
	}
	origins value = 0;
	for (size_t i = 0; i < effect->count && effect->kind != CB_EFFECT_RESET; i++)
		value |= read_operand(walk, registers, &operands[i]);
	uint8_t slot =
		effect->kind == CB_EFFECT_MOVE ? slot_taken(walk, &operands[1], registers) : 0;
	for (size_t i = 0; i < effect->count; i++)
		if (operands[i].written)
			write_operand(walk, registers, &operands[i],
				      effect->kind == CB_EFFECT_BULK ? 0 : value);
	if (slot && is_general(operands))
		registers->slot[operands->reg] = slot;
	return value;
}

static void call(struct flow_walk *walk, struct step *step, struct registers *registers)
{
	const struct cb_arch *arch = walk->code.arch;
	enum cb_callee_kind kind = step->callee.kind;
	if (kind == CB_CALLEE_HOOK)
		return;
	for (size_t i = 0; i < arch->argument_count; i++) {
		int8_t number = arch->arguments[i].reg;
		if (kind == CB_CALLEE_POINTER || step->callee.sizes >> i & 1)
			step->sizes |= registers->of[number] & ARGUMENTS;
		if (step->callee.fills >> i & 1 && registers->slot[number])
			add_to_slot(walk, &walk->slots[registers->slot[number] - 1], step->block);
		else if (step->callee.fills >> i & 1)
			step->fills |= registers->of[number] & ARGUMENTS;
	}
	/* A call through a pointer may as well round a size up. */
	origins passed = kind == CB_CALLEE_RETURNS_FIRST ? ~(origins)0
			 : kind == CB_CALLEE_POINTER	 ? ARGUMENTS
							 : 0;
	const enum cb_result_place place = step->callee.place;
	const origins first = registers->of[arch->arguments[0].reg];
	if (place == CB_IN_MEMORY)
		*(registers->of[arch->struct_result] == struct_address(arch)
			  ? &walk->stored_in_struct
			  : &walk->stored) |= step->block;
	for (size_t i = 0; i < arch->register_count; i++)
		if (arch->clobbered >> i & 1)
			registers->of[i] = registers->slot[i] = 0;
	registers->result_spent = false;
	if (place == CB_IN_SECOND_RESULT)
		registers->of[arch->second_result] = step->block;
	else
		registers->of[arch->result] = place == CB_IN_MEMORY
						      ? (struct_is_first(arch) ? first : 0)
						      : step->block | (first & passed);
}

static bool leaves(const struct flow_walk *walk, const struct cb_instruction *instruction)
{
	return cb_is_jump(instruction) &&
	       (!instruction->direct ||
		instruction->target - walk->code.address >= walk->code.size);
}

static int compare_offsets(const void *key, const void *step)
{
	return CB_ORDER(*(const uint64_t *)key, ((const struct step *)step)->offset);
}

static struct step *step_at(const struct flow_walk *walk, uint64_t offset)
{
	return bsearch(&offset, walk->steps.items, walk->steps.count, sizeof(struct step),
		       compare_offsets);
}

/* The step that a jump within the function leads to, or NULL. */
static struct step *target_of(const struct flow_walk *walk, const struct cb_instruction *jump)
{
	return cb_is_jump(jump) && !leaves(walk, jump)
		       ? step_at(walk, jump->target - walk->code.address)
		       : NULL;
}

static void flow_to(struct flow_walk *walk, const struct step *step,
		    const struct registers *registers)
{
	struct block_start *start = &walk->starts.items[step->block_start - 1];
	struct registers *before = &start->before;
	if (!start->reached) {
		*start = (struct block_start){ true, true, *registers };
		return;
	}
	start->pending |= registers->result_spent && !before->result_spent;
	before->result_spent |= registers->result_spent;
	for (size_t i = 0; i < walk->code.arch->register_count; i++) {
		start->pending |= (registers->of[i] & ~before->of[i]) != 0;
		before->of[i] |= registers->of[i];
		if (!before->slot[i] && registers->slot[i]) {
			before->slot[i] = registers->slot[i];
			start->pending = true;
		}
	}
}

/* Returns whether the next step follows. */
static bool take_step(struct flow_walk *walk, struct step *step, struct registers *registers)
{
	const struct cb_instruction *instruction = &step->instruction;
	const struct cb_arch *arch = walk->code.arch;
	struct cb_effect *effect = &walk->effects[step - walk->steps.items];
	if (!step->reached &&
	    !(step->reached = arch->decode_effect(cb_code_after(walk->code, step->offset), effect)))
		return false;
	step->leaves_struct =
		registers->of[arch->result] == struct_address(arch) && !registers->result_spent;
	walk->read |= compute(walk, effect, registers);
	const struct step *target = target_of(walk, instruction);
	if (instruction->kind == CB_INSN_CALL) {
		call(walk, step, registers);
	} else if (instruction->kind == CB_INSN_RETURN || leaves(walk, instruction)) {
		struct registers after = *registers;
		if (instruction->kind != CB_INSN_RETURN)
			call(walk, step, &after);
		walk->returned |= after.of[arch->result];
		walk->returned_second |= after.of[arch->second_result];
	} else if (target) {
		flow_to(walk, target, registers);
	}
	return instruction->kind != CB_INSN_RETURN && instruction->kind != CB_INSN_JUMP;
}

static void take_block(struct flow_walk *walk, struct step *step, struct registers registers)
{
	const struct step *end = walk->steps.items + walk->steps.count;
	while (take_step(walk, step, &registers) && ++step < end) {
		if (step->block_start) {
			flow_to(walk, step, &registers);
			break;
		}
	}
}

static struct cb_error *find_block_starts(struct flow_walk *walk)
{
	walk->starts.count = walk->steps.items->block_start = 1;
	CB_EACH (step, &walk->steps) {
		struct step *target = target_of(walk, &step->instruction);
		if (target && !target->block_start)
			target->block_start = (uint32_t)++walk->starts.count;
	}
	return CB_RESERVE(&walk->starts, walk->starts.count);
}

/* Origins only grow, so this ends. */
static struct cb_error *take_all_steps(struct flow_walk *walk)
{
	CB_TRY(find_block_starts(walk));
	CB_TRY(cb_resize(&walk->effects, walk->steps.count, sizeof(*walk->effects)));
	const struct registers entry = registers_at_entry(walk->code.arch);
	flow_to(walk, walk->steps.items, &entry);
	for (bool again = true; again;) {
		bool all = walk->slots_changed;
		again = walk->slots_changed = false;
		CB_EACH (step, &walk->steps) {
			struct block_start *start =
				step->block_start ? &walk->starts.items[step->block_start - 1]
						  : NULL;
			if (!start || !(start->pending || (all && start->reached)))
				continue;
			start->pending = false;
			take_block(walk, step, start->before);
			again = true;
		}
	}
	return NULL;
}

/* Sets *ret to false if there are more calls that may allocate than bits for them. */
static struct cb_error *list_steps(struct flow_walk *walk, const struct cb_callees *callees,
				   bool *ret)
{
	origins next_block = FIRST_BLOCK;
	struct cb_code code = walk->code;
	for (struct step step = { 0 }; next_block && cb_code_next(&code, &step.instruction);
	     step = (struct step){ .offset = (uint32_t)(code.address - walk->code.address) }) {
		walk->frame_pointer |= step.instruction.kind == CB_INSN_SET_FRAME;
		if (step.instruction.kind == CB_INSN_CALL || leaves(walk, &step.instruction))
			CB_TRY(callees->describe(callees->context, &step.instruction,
						 &step.callee));
		if (step.callee.kind == CB_CALLEE_ALLOCATES ||
		    step.callee.kind == CB_CALLEE_POINTER) {
			step.block = next_block;
			next_block <<= 1;
		}
		CB_TRY(CB_PUSH(&walk->steps, step));
	}
	*ret = next_block && next_block != FIRST_BLOCK;
	return NULL;
}

/* Whether it treats its first argument as the address of the struct that it returns: it only writes
 * there, and returns that address. A function with no result may leave it in the register too, but
 * only after using it from there. */
static bool returns_in_memory(const struct flow_walk *walk)
{
	if (!struct_is_first(walk->code.arch))
		return true;
	CB_EACH (step, &walk->steps)
		if (step->reached && step->instruction.kind == CB_INSN_RETURN &&
		    !step->leaves_struct)
			return false;
	return walk->returned == struct_address(walk->code.arch) && !walk->loads_from_struct;
}

/* A struct counts only if its blocks are kept nowhere else, since no caller is checked for it. */
static void find_struct(const struct flow_walk *walk, origins blocks, struct cb_block_flow *flow)
{
	if (!flow->stores && !(blocks & ~walk->returned_second))
		flow->place = CB_IN_SECOND_RESULT;
	else if (!(blocks & (walk->stored | ~walk->stored_in_struct)) && returns_in_memory(walk))
		flow->place = CB_IN_MEMORY;
	if (flow->place != CB_IN_RESULT) {
		flow->returns = true;
		flow->stores = false;
	}
}

struct cb_error *cb_follow_blocks(struct cb_code function, const struct cb_callees *callees,
				  struct cb_block_flow *ret)
{
	*ret = (struct cb_block_flow){ 0 };
	CB_SCOPED(flow_walk, walk);
	walk.code = function;
	bool worthwhile;
	CB_TRY(list_steps(&walk, callees, &worthwhile));
	if (!worthwhile)
		return NULL;
	if (function.arch->load_decoder)
		CB_TRY(function.arch->load_decoder());
	CB_TRY(take_all_steps(&walk));

	origins blocks = 0, sizes = 0, fills = 0;
	CB_EACH (step, &walk.steps)
		if (step->reached && step->callee.kind == CB_CALLEE_ALLOCATES)
			blocks |= step->block;
	bool by_pointer = !blocks;
	if (by_pointer)
		blocks = walk.returned & ~ARGUMENTS;
	CB_EACH (step, &walk.steps) {
		sizes |= step->block & blocks ? step->sizes : 0;
		fills |= step->fills;
	}
	if (by_pointer)
		sizes &= (walk.read | 1) & ~walk.dereferenced;
	*ret = (struct cb_block_flow){ .returns = blocks && !(blocks & ~walk.returned),
				       .by_pointer = by_pointer,
				       .stores = blocks & (walk.stored | walk.stored_in_struct),
				       .sizes = (uint8_t)sizes,
				       .fills = (uint8_t)fills };
	/* A register of its own for the struct's address outweighs what is left in the result's. */
	if (!struct_is_first(function.arch) && blocks & walk.stored_in_struct)
		ret->returns = false;
	if (blocks && !ret->returns)
		find_struct(&walk, blocks, ret);
	return NULL;
}

/* Takes the next instruction of straight code, in which a call counts as any other. */
static bool next_effect(struct flow_walk *walk, struct cb_instruction *instruction,
			struct cb_effect *ret)
{
	if (!walk->code.arch->decode_effect(walk->code, ret) ||
	    !cb_code_next(&walk->code, instruction))
		return false;
	walk->frame_pointer |= instruction->kind == CB_INSN_SET_FRAME;
	return !cb_is_jump(instruction);
}

bool cb_code_reads_result(struct cb_code code)
{
	const int8_t result = code.arch->result;
	struct flow_walk walk = { .code = code };
	struct registers registers = { 0 };
	struct cb_instruction instruction;
	struct cb_effect effect;
	registers.of[result] = FIRST_BLOCK;
	while (registers.of[result] && next_effect(&walk, &instruction, &effect) &&
	       instruction.kind != CB_INSN_CALL && instruction.kind != CB_INSN_RETURN) {
		bool addresses = false;
		for (const struct cb_operand *it = effect.operands;
		     it < effect.operands + effect.count; it++)
			addresses |=
				(it->kind == CB_OPERAND_MEMORY || it->kind == CB_OPERAND_ADDRESS) &&
				it->reg == result;
		if ((addresses && instruction.kind != CB_INSN_PADDING) ||
		    compute(&walk, &effect, &registers))
			return true;
	}
	return false;
}

bool cb_code_returns_first(struct cb_code code)
{
	struct flow_walk walk = { .code = code };
	struct registers registers = { 0 };
	struct cb_instruction instruction;
	struct cb_effect effect;
	registers.of[code.arch->arguments[0].reg] = FIRST_BLOCK;
	while (next_effect(&walk, &instruction, &effect) && instruction.kind != CB_INSN_CALL) {
		if (instruction.kind == CB_INSN_RETURN)
			return registers.of[code.arch->result] &&
			       !(walk.stored | walk.stored_in_struct);
		compute(&walk, &effect, &registers);
	}
	return false;
}

unsigned cb_code_saved_argument(struct cb_code prologue, int8_t base, int64_t distance)
{
	struct flow_walk walk = { .code = prologue };
	struct registers registers = registers_at_entry(prologue.arch);
	struct cb_instruction instruction;
	struct cb_effect effect;
	while (next_effect(&walk, &instruction, &effect) && instruction.kind != CB_INSN_RETURN) {
		compute(&walk, &effect, &registers);
		const struct slot *slot = find_slot(&walk, base, distance);
		if (slot && slot->holds)
			return slot->holds & (slot->holds - 1)
				       ? 0
				       : __builtin_ffsll((long long)slot->holds);
	}
	return 0;
}
