/* One branch replaces one of a function's instructions, which moves to a trampoline. The very first
 * stays if it can be undone, since that is where a uprobe goes, and where BTI wants a landing pad.
 * The way there and back is by `b`, which reaches 128 MiB. */
#include "binary/patch.h"

#include "binary/arm64/arm64.h"
#include "binary/arm64/encoding.h"
#include "binary/functions.h"
#include "binary/symbols.h"

/* One try at one function. */
struct attempt {
	struct cb_patcher *patcher;
	struct cb_range function;
	uint64_t replaced; /* the address of the first instruction, or of the second */
	uint32_t copies;   /* where the copies of those start; a kept one takes one word */
	bool failed;
};

static uint32_t here(const struct cb_patcher *patcher)
{
	return (uint32_t)patcher->code.length;
}

#define EMIT(patcher, ...)                                                                         \
	cb_buf_add(&(patcher)->code, (const char *)(const uint32_t[]){ __VA_ARGS__ },              \
		   sizeof((const uint32_t[]){ __VA_ARGS__ }))

static uint32_t branch(uint64_t from, uint64_t to)
{
	return a64_make(A64_B) | a64_field((uint32_t)(to - from), 2, 26);
}

static uint32_t adrp(int8_t reg, uint64_t from, uint64_t to)
{
	uint32_t pages = (uint32_t)((to >> 12) - (from >> 12));
	return a64_make(A64_ADRP) | a64_field(pages, 0, 2) << 29 | a64_field(pages, 2, 19) << 5 |
	       (uint32_t)reg;
}

static uint32_t add(int8_t to, int8_t from, uint64_t amount)
{
	return a64_make(A64_ADD) | a64_field((uint32_t)amount, 0, 12) << 10 | (uint32_t)from << 5 |
	       (uint32_t)to;
}

/* Emits a b or an adrp that leads to the module. */
static struct cb_error *emit_distance(struct cb_patcher *patcher, uint32_t word)
{
	CB_TRY(CB_PUSH(&patcher->fixups, (struct cb_fixup){ here(patcher), CB_FIX_DISTANCE }));
	EMIT(patcher, word);
	return NULL;
}

static struct cb_error *emit_address(struct cb_patcher *patcher, int8_t reg, uint64_t address)
{
	CB_TRY(emit_distance(patcher, adrp(reg, here(patcher), address)));
	EMIT(patcher, add(reg, reg, address));
	return NULL;
}

static struct cb_error *emit_jump(struct cb_patcher *patcher, uint64_t target)
{
	return emit_distance(patcher, branch(here(patcher), target));
}

/* The instruction that undoes a function's first, or 0 if there is none. */
static uint32_t undo_for(uint32_t word)
{
	if (a64_is(word, A64_BTI))
		return A64_NOP;
	if (word == A64_PACIASP || word == A64_PACIBSP)
		return word == A64_PACIASP ? A64_AUTIASP : A64_AUTIBSP;
	if (a64_is(word, A64_SUB_SP))
		return add(A64_SP, A64_SP, a64_field(word, 10, 12));
	if (a64_is(word, A64_PUSH_PAIR) && a64_field(word, 21, 1))
		return add(A64_SP, A64_SP, -a64_signed(word, 15, 7) * 8);
	return 0;
}

/* See recorder/arm64/machine.h. */
static void emit_stub(struct cb_patcher *patcher)
{
	EMIT(patcher, 0xa9bf7bff); /* stp xzr, x30, [sp, #-16]! */
	EMIT(patcher, adrp(A64_LR, here(patcher), 0));
	EMIT(patcher, 0xf94003de, /* ldr x30, [x30] */
	     0xd63f03c0,	  /* blr x30 */
	     0xa8c17bff,	  /* ldp xzr, x30, [sp], #16 */
	     0x54000040,	  /* b.eq past the ret */
	     A64_RET);
}

/* Emits the hook and its stub, and returns where they are entered. In the middle of a function the
 * flags are in use, and Go keeps a frame pointer just beneath SP. */
static uint32_t emit_entry(struct cb_patcher *patcher, const struct cb_hook *hook, uint32_t undo)
{
	bool guarded = cb_service_is_raw(hook->service) && !hook->counted;
	uint32_t stub = cb_patch_add_hook(patcher, hook) + sizeof(*hook);
	EMIT(patcher, undo ? undo : A64_NOP);
	emit_stub(patcher);
	if (!guarded)
		return stub + (undo && undo != A64_NOP ? 0 : A64_SIZE);
	EMIT(patcher, 0xd51b421e, /* msr nzcv, x30 */
	     0xf84207fe,	  /* ldr x30, [sp], #32 */
	     branch(0, 4 * sizeof(uint32_t)));
	uint32_t entry = here(patcher);
	EMIT(patcher, 0xf81e0ffe, /* str x30, [sp, #-32]! */
	     0xd53b421e);	  /* mrs x30, nzcv */
	EMIT(patcher, branch(here(patcher), stub + A64_SIZE));
	return entry;
}

/* A conditional branch, or a load of a literal, that leads back to an offset. */
static void emit_backward(struct cb_patcher *patcher, uint32_t word, uint32_t offset)
{
	EMIT(patcher, word | a64_field(offset - here(patcher), 2, 19) << 5);
}

/* Takes the size, and 1, from the thread's countdown, whose place is in the code at `literal`. */
static void emit_countdown(struct cb_patcher *patcher, const struct cb_heap_rule *rule,
			   uint32_t literal, uint32_t stub)
{
	uint32_t size = rule->size - 1u;
	if (rule->count) {
		EMIT(patcher, 0xf81f0fef,				 /* str x15, [sp, #-16]! */
		     0x9b007c0f | size << 5 | (rule->count - 1u) << 16); /* mul x15, SIZE, COUNT */
		size = 15;
	}
	emit_backward(patcher, 0x98000011, literal); /* ldrsw x17 */
	EMIT(patcher, 0xd53bd050,		     /* mrs x16, tpidr_el0 */
	     0xab110210,	      /* adds x16, x16, x17, which clears the carry */
	     0xf9400211,	      /* ldr x17, [x16] */
	     0xfa000231 | size << 16, /* sbcs x17, x17, SIZE */
	     0xf9000211);	      /* str x17, [x16] */
	if (rule->count)
		EMIT(patcher, 0xf84107ef);	  /* ldr x15, [sp], #16 */
	emit_backward(patcher, 0x54000003, stub); /* b.cc */
}

static void emit_filter(struct cb_patcher *patcher, const struct cb_heap_rule *rule,
			uint32_t literal, uint32_t stub)
{
	const uint32_t highest = CB_FILTER_SHIFT + __builtin_ctz(CB_FILTER_SIZE) - 1;
	emit_backward(patcher, 0x58000011, literal); /* ldr x17 */
	EMIT(patcher,
	     0xd3400010 | CB_FILTER_SHIFT << 16 | highest << 10 |
		     (rule->frees - 1u) << 5,	  /* ubfx x16, BLOCK */
	     0x38706a30);			  /* ldrb w16, [x17, x16] */
	emit_backward(patcher, 0x35000010, stub); /* cbnz w16 */
}

/* As emit_entry(), but a call that is not picked falls through to the moved instructions. Any call
 * may change x16 and x17, since a linker's veneer does. */
static struct cb_error *emit_sampling_entry(struct cb_patcher *patcher, struct cb_hook hook,
					    uint32_t undo, uint32_t *ret)
{
	hook.stub_samples = true;
	uint32_t stub = emit_entry(patcher, &hook, 0), skip = here(patcher);
	uint32_t countdown = skip + A64_SIZE, filter = countdown + sizeof(uint32_t);
	EMIT(patcher, 0, 0, 0, 0);
	CB_TRY(CB_PUSH(&patcher->fixups, (struct cb_fixup){ countdown, CB_FIX_COUNTDOWN }));
	CB_TRY(CB_PUSH(&patcher->fixups, (struct cb_fixup){ filter, CB_FIX_FILTER }));
	*ret = here(patcher);
	if (undo)
		EMIT(patcher, undo);
	if (hook.rule.gives)
		emit_countdown(patcher, &hook.rule, countdown, stub);
	if (hook.rule.frees)
		emit_filter(patcher, &hook.rule, filter, stub);
	if (!patcher->code.failed)
		memcpy(patcher->code.data + skip, &(uint32_t){ branch(skip, here(patcher)) },
		       A64_SIZE);
	return NULL;
}

/* Gives x16 the address of the moved instructions, which follow, and goes to cb_keeper. */
static struct cb_error *emit_way_to_keeper(struct cb_patcher *patcher, const struct cb_hook *hook)
{
	if (here(patcher) % sizeof(uint64_t) == 0)
		EMIT(patcher, A64_NOP);
	EMIT(patcher, 0x100000f0, /* adr x16, past these and the two words */
	     0x58000051,	  /* ldr x17, the first word */
	     0xd61f0220);	  /* br x17 */
	return cb_patch_add_keeper(patcher, hook);
}

/* A loop that returns to the first instructions goes to their copy, and so counts as no call. */
static struct cb_error *move_jump(const struct attempt *attempt, uint64_t target)
{
	struct cb_patcher *patcher = attempt->patcher;
	uint64_t start = attempt->function.start;
	if (target < start || target > attempt->replaced)
		return emit_jump(patcher, target);
	EMIT(patcher, branch(here(patcher), attempt->copies + (target - start)));
	return NULL;
}

/* A load of a literal goes by way of its own register, so one into a vector register fails. */
static struct cb_error *move_literal_load(struct attempt *attempt, uint32_t word, uint64_t target)
{
	static const uint32_t loads[] = { 0xb9400000, 0xf9400000, 0xb9800000 }; /* w, x, ldrsw */
	uint32_t reg = (uint32_t)a64_rd(word), form = word >> 30;
	if ((attempt->failed |= a64_field(word, 26, 1) || form >= CB_COUNT(loads) || reg == A64_SP))
		return NULL;
	CB_TRY(emit_address(attempt->patcher, (int8_t)reg, target));
	EMIT(attempt->patcher, loads[form] | reg << 5 | reg);
	return NULL;
}

/* Emits what does the work of the first instruction, and then goes on to the next. */
static struct cb_error *move(struct attempt *attempt, struct cb_code code)
{
	struct cb_patcher *patcher = attempt->patcher;
	uint32_t word = a64_word(code, 0);
	uint64_t next = code.address + A64_SIZE;
	struct cb_instruction decoded;
	cb_arm64_decode(code, &decoded);
	if (decoded.kind == CB_INSN_CALL) {
		/* It returns to the function, where unwinders know it. */
		attempt->failed |= decoded.reg == A64_LR;
		CB_TRY(emit_address(patcher, A64_LR, next));
		if (decoded.direct)
			return emit_jump(patcher, decoded.target);
		EMIT(patcher, word ^ a64_make(A64_BLR) ^ a64_make(A64_BR));
		return NULL;
	}
	if (decoded.kind == CB_INSN_CONDITIONAL_JUMP) {
		/* Its reach is short, so it only skips the way on. */
		uint32_t distance = ((1u << a64_distance_bits(word)) - 1) << 5;
		EMIT(patcher, (word & ~distance) | 2 << 5);
		CB_TRY(emit_jump(patcher, next));
	}
	if (decoded.direct)
		return move_jump(attempt, decoded.target);
	if (a64_is(word, A64_ADRP))
		CB_TRY(emit_distance(patcher, adrp(a64_rd(word), here(patcher),
						   a64_address(word, code.address))));
	else if (a64_is(word, A64_ADR))
		CB_TRY(emit_address(patcher, a64_rd(word), decoded.target));
	else if (a64_is(word, A64_LOAD_LITERAL))
		CB_TRY(move_literal_load(attempt, word, decoded.target));
	else
		EMIT(patcher, word);
	/* A thread that is cancelled in a system call is unwound from there. */
	attempt->failed |= word == A64_SVC_0;
	return emit_jump(patcher, next);
}

/* Replaces the first instruction with a branch to an offset in the plan's code. */
static struct cb_error *replace(struct attempt *attempt, struct cb_code code, uint32_t offset)
{
	struct cb_edit edit = { code.address, A64_SIZE, .leads_to_code = true };
	uint32_t word = branch(code.address, offset);
	memcpy(edit.before, code.bytes, A64_SIZE);
	memcpy(edit.after, &word, A64_SIZE);
	CB_TRY(CB_PUSH(&attempt->patcher->edits, edit));
	return cb_patch_take(attempt->patcher, (struct cb_range){ code.address, A64_SIZE },
			     &attempt->failed);
}

/* Moves each jump in a range that leads to the first instructions and is no call. A jump to the
 * start from another function is a tail call. */
static struct cb_error *redirect_jumps(struct attempt *attempt, struct cb_range range, bool own)
{
	const struct cb_binary *binary = attempt->patcher->binary;
	uint64_t first = attempt->function.start + (own ? 0 : A64_SIZE);
	for (struct cb_code code = cb_binary_code(binary, range); code.size >= A64_SIZE;
	     code = cb_code_after(code, A64_SIZE)) {
		struct cb_instruction jump;
		struct cb_range holder;
		const struct cb_symbol *symbol;
		if (!a64_distance_bits(a64_word(code, 0)) || !cb_arm64_decode(code, &jump) ||
		    !cb_is_jump(&jump) || jump.target < first || jump.target > attempt->replaced ||
		    code.address == attempt->replaced ||
		    cb_range_holds(attempt->function, code.address) != own ||
		    (!own && !cb_binary_function_at(binary, code.address, &holder, &symbol)))
			continue;
		CB_TRY(replace(attempt, code, here(attempt->patcher)));
		CB_TRY(move(attempt, code));
	}
	return NULL;
}

static struct cb_error *try_patch(struct attempt *attempt, const struct cb_hook *hook,
				  struct cb_code code, uint32_t undo)
{
	struct cb_patcher *patcher = attempt->patcher;
	uint32_t entry;
	if (cb_patch_can_sample(patcher, hook))
		CB_TRY(emit_sampling_entry(patcher, *hook, undo, &entry));
	else
		entry = emit_entry(patcher, hook, undo);
	if (cb_patch_needs_keeper(patcher, attempt->function, hook))
		CB_TRY(emit_way_to_keeper(patcher, hook));
	attempt->copies = here(patcher);
	if (undo) {
		EMIT(patcher, a64_word(code, 0));
		code = cb_code_after(code, A64_SIZE);
	}
	attempt->replaced = code.address;
	CB_TRY(move(attempt, code));
	CB_TRY(replace(attempt, code, entry));
	CB_TRY(redirect_jumps(attempt, attempt->function, true));
	return undo ? redirect_jumps(
			      attempt,
			      cb_patch_neighbourhood(patcher->binary, attempt->function.start),
			      false)
		    : NULL;
}

struct cb_error *cb_arm64_patch(struct cb_patcher *patcher, struct cb_range function,
				const struct cb_hook *hook, bool *ret)
{
	struct cb_code code = cb_binary_code(patcher->binary, function);
	*ret = false;
	/* A system call in a hook would cut the SVE registers that such a function relies on. */
	const struct cb_symbol *symbol = cb_binary_symbol_at(patcher->binary, function.start);
	if (code.size < A64_SIZE || code.address % A64_SIZE || (symbol && symbol->keeps_vectors))
		return NULL;
	uint32_t first = a64_word(code, 0), undo = code.size > A64_SIZE + 3 ? undo_for(first) : 0;
	/* A pointer may lead to any function whose first instruction is a hint that lands it. */
	bool must_keep = undo_for(first) && a64_is(first, A64_HINT);
	for (bool again = undo || !must_keep; again && !*ret;
	     again = undo && !must_keep, undo = 0) {
		struct attempt attempt = { patcher, .function = function };
		const struct cb_patcher before = *patcher;
		CB_TRY(try_patch(&attempt, hook, code, undo));
		if (!(*ret = !attempt.failed))
			cb_patch_withdraw(patcher, &before);
	}
	return NULL;
}
