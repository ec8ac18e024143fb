#include "binary/leaf_copies.h"

#include "binary/code_walk.h"
#include "callblame/arch.h"

/* A constant that is stored through a pointer, or combined with what is there. */
struct store {
	int64_t offset, constant;
	bool narrow, combines;
};

struct body {
	struct cb_uses uses;
	CB_ARRAY(struct store) stores;
};

static void body_deinit(struct body *body)
{
	cb_uses_deinit(&body->uses);
	free(body->stores.items);
}

/* The registers that hold constants, as far as straight code shows. */
struct constants {
	bool known[CB_MOST_REGISTERS];
	int64_t values[CB_MOST_REGISTERS];
};

/* arm64's zero register is implicit, and has no number. */
static bool constant_of(const struct constants *constants, struct cb_operand operand, int64_t *ret)
{
	bool in_register = operand.kind == CB_OPERAND_REGISTER;
	if (in_register && operand.reg != CB_NO_REGISTER) {
		*ret = constants->values[operand.reg];
		return constants->known[operand.reg];
	}
	*ret = operand.displacement;
	return in_register ? operand.implicit : operand.kind == CB_OPERAND_CONSTANT;
}

/* arm64's movz is no CB_EFFECT_MOVE, so any instruction with one source counts. */
static void note_constants(struct constants *constants, const struct cb_effect *effect)
{
	int64_t value = 0;
	bool known = effect->count == 2 && !effect->operands[0].read &&
		     constant_of(constants, effect->operands[1], &value);
	for (size_t i = 0; i < effect->count; i++) {
		struct cb_operand to = effect->operands[i];
		if (to.kind != CB_OPERAND_REGISTER || !to.written || to.reg == CB_NO_REGISTER)
			continue;
		constants->known[to.reg] = known && !i;
		constants->values[to.reg] = value;
	}
}

static struct cb_error *read_stores(struct body *body, struct cb_code code)
{
	const struct cb_arch *arch = code.arch;
	struct constants constants = { 0 };
	struct cb_effect effect;
	struct cb_code at = code;
	bool has_frame = false;
	body->stores.count = 0;
	for (struct cb_instruction next; cb_code_next(&code, &next); at = code) {
		has_frame |= next.kind == CB_INSN_SET_FRAME;
		if (!arch->decode_effect(at, &effect))
			continue;
		size_t end = effect.kind == CB_EFFECT_MOVE_PAIR ? 4 : MIN(effect.count, 2);
		for (size_t i = 0; i + 1 < end && !next.relative_size; i += 2) {
			struct cb_operand to = effect.operands[i];
			struct store store = { to.displacement, .narrow = to.narrow,
					       .combines = to.read };
			if (cb_stores_off_stack(arch, &to, has_frame) &&
			    constant_of(&constants, effect.operands[i + 1], &store.constant))
				CB_TRY(CB_PUSH(&body->stores, store));
		}
		note_constants(&constants, &effect);
	}
	return NULL;
}

static struct cb_error *read_body(struct body *body, const struct cb_binary *binary,
				  const struct cb_symbol *symbol)
{
	const struct cb_range range = { symbol->address, symbol->size };
	CB_TRY(cb_uses_of(&body->uses, binary, range));
	return read_stores(body, cb_binary_code(binary, range));
}

/* Any code stores constants in a struct. Less of it also has the allocator's variables, or stores
 * them before the start of one. */
static bool is_telling(const struct body *leaf)
{
	bool telling = leaf->stores.count && leaf->uses.count;
	CB_EACH (store, &leaf->stores)
		telling |= store->offset < 0;
	CB_EACH (use, &leaf->uses)
		telling &= !use->is_function;
	return telling && !leaf->uses.calls_pointer;
}

static const struct cb_use *use_of(const struct body *body, uint64_t address)
{
	CB_EACH (use, &body->uses)
		if (use->address == address)
			return use;
	return NULL;
}

static bool holds(const struct body *body, const struct body *leaf)
{
	CB_EACH (wanted, &leaf->uses)
		if (!use_of(body, wanted->address))
			return false;
	CB_EACH (wanted, &leaf->stores) {
		bool found = false;
		CB_EACH (store, &body->stores)
			found |= store->offset == wanted->offset &&
				 store->constant == wanted->constant &&
				 store->narrow == wanted->narrow &&
				 store->combines == wanted->combines;
		if (!found)
			return false;
	}
	return true;
}

bool cb_is_unoptimised_leaf(const struct cb_binary *binary, const struct cb_symbol *symbol)
{
	struct cb_code code = cb_binary_code(binary,
					     (struct cb_range){ symbol->address, symbol->size }),
		       at = code;
	const struct cb_arch *arch = code.arch;
	struct cb_effect effect;
	const struct cb_operand *to = &effect.operands[0], *from = &effect.operands[1];
	bool has_frame = false, spills = false;
	for (struct cb_instruction next; cb_code_next(&code, &next); at = code) {
		if (next.kind == CB_INSN_CALL)
			return false;
		has_frame |= next.kind == CB_INSN_SET_FRAME;
		spills |= arch->decode_effect(at, &effect) && effect.kind == CB_EFFECT_MOVE &&
			  to->kind == CB_OPERAND_MEMORY && from->kind == CB_OPERAND_REGISTER &&
			  to->reg == (has_frame ? arch->frame_pointer : arch->stack_pointer) &&
			  from->reg == arch->arguments[0].reg;
	}
	return spills;
}

/* A compiler inlines so small a function wherever it sees the source, and a unit's code lies
 * together. So the search goes outwards, and ends on each side at a function that makes the call.
 * Only main is put apart from its unit. */
struct cb_error *cb_find_leaf_copy(const struct cb_binary *binary, const struct cb_symbol *leaf,
				   const struct cb_map *own, struct cb_leaf_copy *ret)
{
	CB_SCOPED(body, original);
	CB_SCOPED(body, body);
	CB_TRY(read_body(&original, binary, leaf));
	/* A pointer leads to the next allocator, which sees the copies' calls too. */
	*ret = (struct cb_leaf_copy){ .traceless = !is_telling(&original) &&
						   !original.uses.calls_pointer };
	const struct cb_symbol *symbols = binary->functions.items;
	for (int step = -1; step <= 1 && is_telling(&original); step += 2) {
		bool in_unit = true;
		for (size_t i = (size_t)(leaf - symbols);
		     !ret->holder && (i += (size_t)step) < binary->functions.count;) {
			const struct cb_symbol *symbol = &symbols[i];
			if ((!in_unit && strcmp(symbol->name, "main")) ||
			    cb_range_holds(binary->libc, symbol->address) ||
			    cb_map_find(own, &symbol->address, sizeof(symbol->address),
					&(uint32_t){ 0 }))
				continue;
			CB_TRY(read_body(&body, binary, symbol));
			const struct cb_use *use = use_of(&body, leaf->address);
			if (use && use->called)
				in_unit = false;
			else if (holds(&body, &original))
				ret->holder = symbol;
		}
	}
	return NULL;
}
