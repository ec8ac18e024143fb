#include "binary/exits.h"

#include "binary/functions.h"
#include "binary/symbols.h"

#define MOST_FUNCTIONS 64

static struct cb_error *add_function(struct cb_exits *exits, const struct cb_binary *binary,
				     uint64_t address)
{
	struct cb_range range;
	const struct cb_symbol *symbol;
	uint32_t id;
	if (exits->functions.count < MOST_FUNCTIONS &&
	    cb_binary_function_at(binary, address, &range, &symbol))
		return cb_map_add(&exits->functions, &range, sizeof(range), &id);
	exits->open = true;
	return NULL;
}

static struct cb_error *follow(struct cb_exits *exits, const struct cb_binary *binary,
			       struct cb_names *names, const struct cb_instruction *jump,
			       uint64_t address)
{
	uint64_t target = jump->target;
	bool local = jump->direct && !cb_binary_in_plt(binary, target);
	const struct cb_symbol *symbol = local ? cb_binary_symbol_at(binary, target) : NULL;
	if (jump->direct && !local)
		cb_code_is_stub(
			cb_binary_code(binary, (struct cb_range){ target, CB_LONGEST_STUB }),
			&target);
	const struct cb_got_slot *slot =
		jump->relative_size && !local ? cb_binary_got_slot(binary, target) : NULL;
	const struct cb_name *name = NULL;
	const char *raw = symbol ? symbol->name : slot ? slot->name : NULL;
	if (raw)
		CB_TRY(cb_names_get(names, raw, strlen(raw), &name));
	/* Another allocator has probes of its own, in whichever file it is. */
	if (!local && name && name->allocator)
		return NULL;
	/* calloc ends in a jump to memset, which returns its first argument. In libc that is an
	 * IFUNC, whose slot has no name. */
	static const char *const fillers[] = { "memset", "memcpy", "memmove", NULL };
	if (jump->kind == CB_INSN_JUMP && (name ? cb_is_one_of(name->form[CB_FORM_SIMPLE], fillers)
						: !slot && jump->direct && !local))
		return CB_PUSH(exits, (struct cb_exit){ address, CB_NO_REGISTER,
							binary->arch->arguments[0].reg });
	uint64_t definition = local ? target : !slot ? 0 : name ? slot->definition : slot->target;
	exits->open |= !definition;
	return definition ? add_function(exits, binary, definition) : NULL;
}

static struct cb_error *add_store(struct cb_exits *exits, struct cb_code code)
{
	struct cb_effect effect;
	const struct cb_operand *to = &effect.operands[0], *from = &effect.operands[1];
	if (!code.arch->decode_effect(code, &effect) || effect.kind != CB_EFFECT_MOVE ||
	    effect.count < 2 || to->kind != CB_OPERAND_MEMORY || to->narrow || to->displacement ||
	    to->index != CB_NO_REGISTER || to->reg == CB_NO_REGISTER ||
	    to->reg == code.arch->stack_pointer || from->kind != CB_OPERAND_REGISTER ||
	    from->reg == CB_NO_REGISTER)
		return NULL;
	return CB_PUSH(exits, (struct cb_exit){ code.address, to->reg, from->reg });
}

struct cb_error *cb_exits_find(struct cb_exits *exits, struct cb_binary *binary,
			       struct cb_names *names, uint64_t start, bool stores)
{
	CB_TRY(cb_binary_load_got(binary));
	CB_TRY(cb_binary_load_unwind(binary));
	CB_TRY(add_function(exits, binary, start));
	for (uint32_t id = 0; id < exits->functions.count; id++) {
		const struct cb_range *range = cb_map_key(&exits->functions, id);
		struct cb_code code = cb_binary_code(binary, *range), at = code;
		for (struct cb_instruction next; cb_code_next(&code, &next); at = code) {
			if (next.kind == CB_INSN_RETURN)
				CB_TRY(CB_PUSH(exits, (struct cb_exit){ at.address, CB_NO_REGISTER,
									at.arch->result }));
			else if (cb_is_jump(&next) &&
				 !(next.direct && cb_range_holds(*range, next.target)))
				CB_TRY(follow(exits, binary, names, &next, at.address));
			else if (stores)
				CB_TRY(add_store(exits, at));
		}
	}
	return NULL;
}

void cb_exits_deinit(struct cb_exits *exits)
{
	free(exits->items);
	cb_map_deinit(&exits->functions);
}
