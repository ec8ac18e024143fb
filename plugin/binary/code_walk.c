#include "binary/code_walk.h"

#include "binary/functions.h"
#include "binary/symbols.h"
#include "callblame/arch.h"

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
	static const char *const with_alloc[] = { "error", "bad_alloc", "exception", NULL };
	return name->runtime &&
	       (!strstr(name->raw, "alloc") || cb_contains_any(name->raw, with_alloc));
}

/* What a pool of its own may well call in libc, for its checks, locks and messages. */
static bool gives_nothing(const struct cb_name *name)
{
	static const char *const functions[] = { "abort",   "exit",   "_exit",		"printf",
						 "fprintf", "puts",   "fputs",		"fwrite",
						 "perror",  "memset", "__tls_get_addr", NULL };
	static const char *const prefixes[] = { "__assert",   "__stack_chk_",	"__printf_",
						"__fprintf_", "pthread_mutex_", "pthread_spin_",
						NULL };
	return cb_is_one_of(name->raw, functions) || cb_prefix_among(name->raw, prefixes);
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
	if (name && !name->family && (handles_errors(name) || gives_nothing(name)))
		return NULL;
	uint32_t id;
	if (use->address && reach->functions.count < MOST_FUNCTIONS)
		return cb_map_add(&reach->functions, &use->address, sizeof(use->address), &id);
	/* Another file's variable has a slot in the GOT too. */
	reach->open |= use->address || use->called;
	return NULL;
}

static struct cb_error *follow_all(struct cb_reach *reach, const struct cb_binary *binary,
				   struct cb_names *names, struct cb_range code)
{
	CB_SCOPED(cb_uses, uses);
	CB_TRY(cb_uses_of(&uses, binary, code));
	reach->open |= uses.calls_pointer;
	CB_EACH (use, &uses)
		if (use->is_function)
			CB_TRY(follow(reach, names, use));
	return NULL;
}

/* Goes on from the functions that `reach` has. */
static struct cb_error *spread(struct cb_reach *reach, const struct cb_binary *binary,
			       struct cb_names *names, unsigned depth)
{
	uint32_t id = 0;
	for (; depth; depth--) {
		for (size_t end = reach->functions.count; id < end; id++) {
			struct cb_range range;
			const struct cb_symbol *symbol;
			uint64_t start;
			memcpy(&start, cb_map_key(&reach->functions, id), sizeof(start));
			if (cb_binary_function_at(binary, start, &range, &symbol))
				CB_TRY(follow_all(reach, binary, names, range));
		}
	}
	reach->open |= id < reach->functions.count;
	return NULL;
}

struct cb_error *cb_reach_from(struct cb_reach *reach, const struct cb_binary *binary,
			       struct cb_names *names, uint64_t start, unsigned depth)
{
	CB_TRY(cb_map_add(&reach->functions, &start, sizeof(start), &(uint32_t){ 0 }));
	return spread(reach, binary, names, depth);
}

struct cb_error *cb_reach_from_code(struct cb_reach *reach, const struct cb_binary *binary,
				    struct cb_names *names, struct cb_range code, unsigned depth)
{
	CB_TRY(follow_all(reach, binary, names, code));
	return spread(reach, binary, names, depth - 1);
}

void cb_reach_deinit(struct cb_reach *reach)
{
	cb_map_deinit(&reach->functions);
}

struct bypass_step {
	size_t offset;
	unsigned bits;
	bool fails; /* the result is NULL so far */
};

struct bypass_walk {
	const struct cb_binary *binary;
	struct cb_names *names;
	struct cb_range function;
	unsigned depth;
	bool has_frame;
	CB_ARRAY(struct bypass_step) waiting;
};

static void bypass_walk_deinit(struct bypass_walk *walk)
{
	free(walk->waiting.items);
}

static bool gives_zero(const struct cb_effect *effect)
{
	const struct cb_operand *from = &effect->operands[1];
	if (effect->kind == CB_EFFECT_RESET)
		return effect->count > 1 && from->kind == CB_OPERAND_REGISTER &&
		       from->reg == effect->operands[0].reg;
	return effect->count == 2 && !effect->operands[0].read &&
	       (from->kind == CB_OPERAND_CONSTANT ? !from->displacement
						  : from->reg == CB_NO_REGISTER && from->implicit);
}

static void note_effect(struct bypass_step *step, struct cb_code code, bool has_frame)
{
	const struct cb_arch *arch = code.arch;
	struct cb_effect effect;
	if (!arch->decode_effect(code, &effect))
		return;
	for (const struct cb_operand *to = effect.operands; to < effect.operands + effect.count;
	     to++) {
		if (to->written && to->kind == CB_OPERAND_REGISTER && to->reg == arch->result)
			step->fails = gives_zero(&effect);
		if (!to->implicit && cb_stores_off_stack(arch, to, has_frame))
			step->bits |= CB_BYPASS_STORES;
	}
}

/* A function of another file, such as a lock, is taken to return, unless it is the runtime's. */
static struct cb_error *bypass_of_callee(const struct bypass_walk *walk, const struct cb_use *use,
					 unsigned *ret)
{
	const struct cb_name *name = NULL;
	if (use->symbol)
		CB_TRY(cb_names_get(walk->names, use->symbol, strlen(use->symbol), &name));
	*ret = !use->address && name && !name->family && !name->runtime ? CB_BYPASS_RETURNS : 0;
	if (!use->is_function || !use->address || (name && (name->family || handles_errors(name))))
		return NULL;
	return cb_bypass_from(walk->binary, walk->names, use->address, walk->depth - 1, ret);
}

/* Takes one instruction. Adds the steps that follow it, or its bits to *ret if it returns. */
static struct cb_error *take_step(struct bypass_walk *walk, struct bypass_step step, unsigned *ret)
{
	struct cb_code at = cb_code_after(cb_binary_code(walk->binary, walk->function),
					  step.offset),
		       rest = at;
	struct cb_instruction next;
	if (!cb_code_next(&rest, &next))
		return NULL;
	struct cb_use use = { 0 };
	bool inside = next.relative_size && cb_range_holds(walk->function, next.target);
	if (next.relative_size && !inside && resolve(&use, walk->binary, next.target) &&
	    !use.is_function)
		step.bits |= CB_BYPASS_USES_VARIABLE;
	walk->has_frame |= next.kind == CB_INSN_SET_FRAME;
	note_effect(&step, at, walk->has_frame);
	step.fails &= next.kind != CB_INSN_CALL;
	step.offset += next.length;
	unsigned callee = next.kind == CB_INSN_RETURN ? CB_BYPASS_RETURNS : 0;
	if (inside && cb_is_jump(&next))
		CB_TRY(CB_PUSH(&walk->waiting,
			       (struct bypass_step){ next.target - walk->function.start, step.bits,
						     step.fails }));
	else if (cb_is_branch(&next))
		CB_TRY(bypass_of_callee(walk, &use, &callee));
	if (next.kind == CB_INSN_CALL)
		step.bits = callee ? step.bits | callee : 0;
	else if (callee && !(step.fails && next.kind == CB_INSN_RETURN))
		*ret |= step.bits | callee;
	bool goes_on = next.kind != CB_INSN_JUMP && next.kind != CB_INSN_RETURN;
	return goes_on ? CB_PUSH(&walk->waiting, step) : NULL;
}

struct cb_error *cb_bypass_from(const struct cb_binary *binary, struct cb_names *names,
				uint64_t start, unsigned depth, unsigned *ret)
{
	CB_SCOPED(bypass_walk, walk);
	walk = (struct bypass_walk){ binary, names, .depth = depth };
	const struct cb_symbol *symbol;
	*ret = 0;
	if (!depth || !cb_binary_function_at(binary, start, &walk.function, &symbol))
		return NULL;
	size_t size = cb_binary_code(binary, walk.function).size;
	CB_AUTO_FREE uint8_t *seen = calloc(size + 1, 2); /* by offset, and by `fails` */
	if (!seen)
		return &cb_no_memory;
	CB_TRY(CB_PUSH(&walk.waiting, (struct bypass_step){ .bits = CB_BYPASS_RETURNS }));
	while (walk.waiting.count) {
		struct bypass_step step = walk.waiting.items[--walk.waiting.count];
		if (step.offset >= size || !(step.bits & ~seen[2 * step.offset + step.fails]))
			continue;
		seen[2 * step.offset + step.fails] |= step.bits;
		CB_TRY(take_step(&walk, step, ret));
	}
	return NULL;
}
