#include "binary/code_walk.h"

#include "binary/functions.h"
#include "binary/symbols.h"

#define MOST_FUNCTIONS 256

static bool is_writable(const struct cb_binary *binary, uint64_t address)
{
	CB_EACH (segment, &binary->segments)
		if (address - segment->address < segment->memory_size)
			return segment->writable;
	return false;
}

static void find_access(struct cb_use *use, struct cb_code code)
{
	struct cb_effect effect;
	if (!code.arch->decode_effect(code, &effect))
		return;
	for (size_t i = 0; i < effect.count; i++) {
		const struct cb_operand *operand = &effect.operands[i];
		if (operand->kind == CB_OPERAND_MEMORY && !operand->implicit) {
			use->read |= operand->read;
			use->written |= operand->written;
		}
	}
}

/* False if the address is neither a function nor a variable. */
static bool resolve(struct cb_use *use, const struct cb_binary *binary, uint64_t address)
{
	if (cb_binary_in_plt(binary, address))
		cb_code_is_stub(
			cb_binary_code(binary, (struct cb_range){ address, CB_LONGEST_STUB }),
			&address);
	const struct cb_got_slot *slot = cb_binary_got_slot(binary, address);
	if (slot)
		address = slot->name ? slot->definition : slot->target;
	*use = (struct cb_use){ address, slot ? slot->name : NULL,
				.is_function = slot && slot->name };
	struct cb_range function;
	const struct cb_symbol *symbol;
	if (use->is_function || !address)
		return use->is_function;
	if (!cb_binary_function_at(binary, address, &function, &symbol))
		return is_writable(binary, address);
	use->symbol = symbol ? symbol->name : NULL;
	return use->is_function = function.start == address;
}

static struct cb_error *add_use(struct cb_uses *uses, struct cb_use use)
{
	CB_EACH (known, uses) {
		if (known->address == use.address && known->symbol == use.symbol) {
			known->called |= use.called;
			known->read |= use.read;
			known->written |= use.written;
			return NULL;
		}
	}
	return CB_PUSH(uses, use);
}

struct cb_error *cb_uses_of(struct cb_uses *uses, const struct cb_binary *binary,
			    struct cb_range range)
{
	uses->count = 0;
	uses->calls_pointer = false;
	struct cb_code code = cb_binary_code(binary, range), at = code;
	for (struct cb_instruction next; cb_code_next(&code, &next); at = code) {
		struct cb_use use = { 0 };
		bool known = next.relative_size && !cb_range_holds(range, next.target) &&
			     resolve(&use, binary, next.target);
		uses->calls_pointer |=
			cb_is_branch(&next) && !next.direct && !(known && use.is_function);
		if (!known)
			continue;
		use.called = cb_is_branch(&next);
		if (!use.is_function && use.address == next.target)
			find_access(&use, at);
		CB_TRY(add_use(uses, use));
	}
	return NULL;
}

void cb_uses_deinit(struct cb_uses *uses)
{
	free(uses->items);
}

static bool handles_errors(const struct cb_name *name)
{
	return name->runtime && (!strstr(name->raw, "alloc") || strstr(name->raw, "error"));
}

static struct cb_error *follow(struct cb_reach *reach, struct cb_names *names,
			       const struct cb_use *use)
{
	const struct cb_name *name = NULL;
	if (use->symbol)
		CB_TRY(cb_names_get(names, use->symbol, strlen(use->symbol), &name));
	/* A piece of a function has no entry of its own. */
	if (name && name->family && !cb_stage_is_piece(name->stage)) {
		reach->gives |= !!name->allocator;
		reach->frees |= !name->allocator || name->allocator->rule.frees;
		return NULL;
	}
	if (name && !name->family && handles_errors(name))
		return NULL;
	uint32_t id;
	if (use->address && reach->functions.count < MOST_FUNCTIONS)
		return cb_map_add(&reach->functions, &use->address, sizeof(use->address), &id);
	reach->open = true;
	return NULL;
}

struct cb_error *cb_reach_from(struct cb_reach *reach, const struct cb_binary *binary,
			       struct cb_names *names, uint64_t start, unsigned depth)
{
	CB_SCOPED(cb_uses, uses);
	uint32_t id;
	CB_TRY(cb_map_add(&reach->functions, &start, sizeof(start), &id));
	for (; depth; depth--) {
		for (size_t end = reach->functions.count; id < end; id++) {
			struct cb_range range;
			const struct cb_symbol *symbol;
			memcpy(&start, cb_map_key(&reach->functions, id), sizeof(start));
			if (!cb_binary_function_at(binary, start, &range, &symbol))
				continue;
			CB_TRY(cb_uses_of(&uses, binary, range));
			reach->open |= uses.calls_pointer;
			CB_EACH (use, &uses)
				if (use->is_function)
					CB_TRY(follow(reach, names, use));
		}
	}
	reach->open |= id < reach->functions.count;
	return NULL;
}

void cb_reach_deinit(struct cb_reach *reach)
{
	cb_map_deinit(&reach->functions);
}
