/* A jump replaces a function's first instructions, which move to a trampoline. The very first stays
 * if it can be undone, since that is where a uprobe goes, and where an endbr64 must be.
 * Where five bytes cannot be had, or a short branch must be led elsewhere, the way goes by an
 * island: a jump in nearby bytes that nothing runs. */
#include "binary/patch.h"

#include "binary/functions.h"
#include "binary/x86_64/inbound.h"
#include "binary/x86_64/x86_64.h"

#define JUMP_SIZE 5
#define TWO_JUMPS 10
#define SHORT_JUMP_SIZE 2
#define LONGEST_START (CB_LONGEST_INSTRUCTION + TWO_JUMPS)
#define ISLAND_STEP 16
#define RED_ZONE 128

enum { JUMP = 0xe9, SHORT_JUMP = 0xeb, INDIRECT = 0xff, PUSH_FLAGS = 0x9c, POP_FLAGS = 0x9d };

enum { IF_BELOW = 2, IF_NOT_EQUAL = 5 };

/* A way to patch. */
struct way {
	unsigned size; /* of what is replaced */
	bool keeps_first;
};

/* One try at one function. */
struct attempt {
	struct cb_patcher *patcher;
	struct cb_range function;
	struct cb_range replaced;
	int32_t undo; /* of the instruction before that */
	uint64_t moved_end;
	uint32_t copies[LONGEST_START]; /* where each moved instruction starts, or 0 */
	uint64_t spare;			/* an island within `replaced`, or 0 */
	/* The distances in the trampoline that lead back into `replaced`. */
	struct {
		uint32_t offset;
		uint64_t target;
	} loops[JUMP_SIZE];
	size_t loop_count;
	bool may_borrow, failed;
};

static struct cb_error *displace(struct cb_patcher *patcher, struct cb_range function,
				 const struct cb_hook *hook, struct way way, uint64_t *spare,
				 bool *ret);

static uint32_t here(const struct cb_patcher *patcher)
{
	return (uint32_t)patcher->code.length;
}

static void emit(struct cb_patcher *patcher, const void *bytes, size_t size)
{
	cb_buf_add(&patcher->code, bytes, size);
}

#define EMIT(patcher, ...)                                                                         \
	emit(patcher, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static void set_distance(struct cb_patcher *patcher, uint32_t offset, uint64_t distance)
{
	if (!patcher->code.failed)
		memcpy(patcher->code.data + offset, &(uint32_t){ (uint32_t)distance }, 4);
}

/* Makes a field of the instruction just emitted lead to an address of the module. */
static struct cb_error *lead_to_module(struct cb_patcher *patcher, uint32_t offset, uint64_t target)
{
	set_distance(patcher, offset, target - here(patcher));
	return CB_PUSH(&patcher->fixups, (struct cb_fixup){ offset, CB_FIX_DISTANCE });
}

static struct cb_error *emit_jump(struct cb_patcher *patcher, uint64_t target)
{
	EMIT(patcher, JUMP, 0, 0, 0, 0);
	return lead_to_module(patcher, here(patcher) - 4, target);
}

/* lea, which leaves the flags alone. */
static void emit_add_to_sp(struct cb_patcher *patcher, int32_t amount)
{
	EMIT(patcher, 0x48, 0x8d, 0xa4, 0x24);
	emit(patcher, &amount, sizeof(amount));
}

/* Returns where it is entered. */
static uint32_t emit_stub(struct cb_patcher *patcher, int32_t undo)
{
	uint32_t start = here(patcher);
	emit_add_to_sp(patcher, undo);
	start = undo ? start : here(patcher);
	EMIT(patcher, INDIRECT, 0x15, 0, 0, 0, 0);
	set_distance(patcher, here(patcher) - 4, -(uint64_t)here(patcher));
	EMIT(patcher, 0x74, 0x01, 0xc3);
	return start;
}

/* For the middle of a function, where the flags and the red zone are in use. */
static uint32_t emit_guarded_stub(struct cb_patcher *patcher, int32_t undo)
{
	uint32_t stub = emit_stub(patcher, 0);
	EMIT(patcher, POP_FLAGS);
	emit_add_to_sp(patcher, RED_ZONE);
	EMIT(patcher, JUMP, 0, 0, 0, 0);
	uint32_t start = here(patcher);
	emit_add_to_sp(patcher, undo - RED_ZONE);
	EMIT(patcher, PUSH_FLAGS, JUMP, 0, 0, 0, 0);
	set_distance(patcher, here(patcher) - 4, stub - here(patcher));
	set_distance(patcher, start - 4, here(patcher) - start);
	return start;
}

/* The register of an argument, as instructions number it. */
static uint8_t register_of(unsigned argument)
{
	return (const uint8_t[]){ 7, 6, 2, 1, 8, 9 }[argument - 1];
}

/* Gives r11 its value again, which leaves the flags alone, and goes to the stub on a condition. */
static void emit_exit(struct cb_patcher *patcher, const struct cb_hook *hook, bool used_r11,
		      uint8_t condition, uint32_t stub)
{
	if (used_r11 && !hook->is_runtime)
		EMIT(patcher, 0x4c, 0x8b, 0x5c, 0x24, 0xf8); /* mov -8(%rsp), %r11 */
	EMIT(patcher, 0x0f, 0x80 | condition, 0, 0, 0, 0);
	set_distance(patcher, here(patcher) - 4, stub - here(patcher));
}

static void emit_load_r11(struct cb_patcher *patcher, const struct cb_hook *hook, unsigned argument)
{
	uint8_t from = register_of(argument);
	if (!hook->is_runtime)
		EMIT(patcher, 0x4c, 0x89, 0x5c, 0x24, 0xf8);	  /* mov %r11, -8(%rsp) */
	EMIT(patcher, 0x4c | from >> 3, 0x8b, 0xd8 | (from & 7)); /* mov %FROM, %r11 */
}

/* Takes the size, and 1, from the thread's countdown. */
static struct cb_error *emit_countdown(struct cb_patcher *patcher, const struct cb_hook *hook,
				       uint32_t stub)
{
	uint8_t size = register_of(hook->rule.size);
	if (hook->rule.count) {
		emit_load_r11(patcher, hook, hook->rule.count);
		EMIT(patcher, 0x4c | size >> 3, 0x0f, 0xaf,
		     0xd8 | (size & 7)); /* imul %SIZE, %r11 */
		size = 11;
	}
	/* stc; sbb %SIZE, %fs:COUNTDOWN */
	EMIT(patcher, 0xf9, 0x64, 0x48 | size >> 3 << 2, 0x19, (size & 7) << 3 | 4, 0x25, 0, 0, 0,
	     0);
	CB_TRY(CB_PUSH(&patcher->fixups, (struct cb_fixup){ here(patcher) - 4, CB_FIX_COUNTDOWN }));
	emit_exit(patcher, hook, hook->rule.count, IF_BELOW, stub);
	return NULL;
}

/* `filter` is where the code holds the filter's address. */
static void emit_filter(struct cb_patcher *patcher, const struct cb_hook *hook, uint32_t filter,
			uint32_t stub)
{
	emit_load_r11(patcher, hook, hook->rule.frees);
	EMIT(patcher, 0x41, 0xc1, 0xeb, CB_FILTER_SHIFT, 0x41, 0x81, 0xe3); /* shr; and: %r11d */
	emit(patcher, &(uint32_t){ CB_FILTER_SIZE - 1 }, sizeof(uint32_t));
	EMIT(patcher, 0x4c, 0x03, 0x1d, 0, 0, 0, 0); /* add FILTER(%rip), %r11 */
	set_distance(patcher, here(patcher) - 4, filter - here(patcher));
	EMIT(patcher, 0x41, 0x80, 0x3b, 0); /* cmpb $0, (%r11) */
	emit_exit(patcher, hook, true, IF_NOT_EQUAL, stub);
}

/* A call that is not picked falls through to the moved instructions. Sets *ret to the entry. */
static struct cb_error *emit_sampling_stub(struct cb_patcher *patcher, const struct cb_hook *hook,
					   int32_t undo, uint32_t *ret)
{
	uint32_t stub = emit_stub(patcher, 0);
	EMIT(patcher, JUMP, 0, 0, 0, 0);
	uint32_t filter = here(patcher);
	CB_TRY(CB_PUSH(&patcher->fixups, (struct cb_fixup){ filter, CB_FIX_FILTER }));
	emit(patcher, &(uint64_t){ 0 }, sizeof(uint64_t));
	while (here(patcher) % CB_CACHE_LINE && !patcher->code.failed)
		EMIT(patcher, 0xcc);
	*ret = here(patcher);
	if (undo)
		emit_add_to_sp(patcher, undo);
	if (hook->rule.gives)
		CB_TRY(emit_countdown(patcher, hook, stub));
	if (hook->rule.frees)
		emit_filter(patcher, hook, filter, stub);
	set_distance(patcher, filter - 4, here(patcher) - filter);
	return NULL;
}

/* Pushes the address of the moved instructions, which follow, and goes to cb_keeper. */
static struct cb_error *emit_way_to_keeper(struct cb_patcher *patcher, const struct cb_hook *hook)
{
	EMIT(patcher, 0x4c, 0x89, 0x5c, 0x24, 0xf0, /* mov %r11, -16(%rsp) */
	     0x4c, 0x8d, 0x1d, 0, 0, 0, 0);	    /* lea MOVED(%rip), %r11 */
	uint32_t after_lea = here(patcher);
	EMIT(patcher, 0x41, 0x53,	   /* push %r11 */
	     0x4c, 0x8b, 0x5c, 0x24, 0xf8, /* mov -8(%rsp), %r11 */
	     INDIRECT, 0x25, 0, 0, 0, 0);  /* jmp *KEEPER(%rip) */
	uint32_t after_jump = here(patcher);
	CB_TRY(cb_patch_add_keeper(patcher, hook));
	set_distance(patcher, after_lea - 4, here(patcher) - after_lea);
	set_distance(patcher, after_jump - 4, here(patcher) - 2 * sizeof(uint64_t) - after_jump);
	return NULL;
}

static bool is_start(const struct attempt *attempt, uint64_t target)
{
	return target >= attempt->function.start &&
	       target < attempt->replaced.start + attempt->replaced.size;
}

static struct cb_error *move_jump(struct attempt *attempt, const struct cb_instruction *jump)
{
	struct cb_patcher *patcher = attempt->patcher;
	if (jump->kind == CB_INSN_JUMP)
		EMIT(patcher, JUMP, 0, 0, 0, 0);
	else
		EMIT(patcher, 0x0f, (uint8_t)(0x80 | jump->condition), 0, 0, 0, 0);
	attempt->failed |= jump->kind != CB_INSN_JUMP && jump->condition == CB_NO_CONDITION;
	if (!is_start(attempt, jump->target))
		return lead_to_module(patcher, here(patcher) - 4, jump->target);
	attempt->loops[attempt->loop_count].offset = here(patcher) - 4;
	attempt->loops[attempt->loop_count++].target = jump->target;
	return NULL;
}

static struct cb_error *copy(struct cb_patcher *patcher, const struct cb_instruction *instruction,
			     const uint8_t *bytes)
{
	uint32_t field = here(patcher) + instruction->relative_offset;
	emit(patcher, bytes, instruction->length);
	return instruction->relative_size ? lead_to_module(patcher, field, instruction->target)
					  : NULL;
}

/* It becomes a push and a jump, so that it returns to the function, where unwinders know it. */
static struct cb_error *move_call(struct attempt *attempt, const struct cb_instruction *call,
				  const uint8_t *bytes, uint64_t end)
{
	struct cb_patcher *patcher = attempt->patcher;
	attempt->failed |= end < attempt->replaced.start + attempt->replaced.size;
	EMIT(patcher, INDIRECT, 0x35, call->direct ? JUMP_SIZE : call->length, 0, 0, 0);
	uint8_t jump[CB_LONGEST_INSTRUCTION + 1] = { 0 };
	uint8_t *opcode = memchr(memcpy(jump, bytes, call->length), INDIRECT, call->length);
	if (call->direct) {
		CB_TRY(emit_jump(patcher, call->target));
	} else if (opcode && (opcode[1] & 7) != 4) { /* not by way of SP, which has moved */
		opcode[1] ^= 0x30;
		CB_TRY(copy(patcher, call, jump));
	} else {
		attempt->failed = true;
	}
	CB_TRY(CB_PUSH(&patcher->fixups, (struct cb_fixup){ here(patcher), CB_FIX_ADDRESS }));
	emit(patcher, &end, sizeof(end));
	return NULL;
}

/* The copy of the instruction at an address. */
static uint32_t copy_of(struct attempt *attempt, uint64_t target)
{
	uint32_t offset = attempt->copies[target - attempt->function.start];
	attempt->failed |= !offset;
	return offset;
}

static struct cb_error *move_instructions(struct attempt *attempt)
{
	struct cb_patcher *patcher = attempt->patcher;
	uint64_t at = attempt->function.start, end = at + attempt->function.size;
	while (is_start(attempt, at) && at < end && !attempt->failed) {
		struct cb_code code =
			cb_binary_code(patcher->binary, (struct cb_range){ at, end - at });
		struct cb_instruction instruction;
		/* A thread that is cancelled in a system call is unwound from there. */
		if ((attempt->failed =
			     !cb_x86_64_decode(code, &instruction) ||
			     (instruction.length == 2 && !memcmp(code.bytes, "\x0f\x05", 2))))
			break;
		attempt->copies[at - attempt->function.start] = here(patcher);
		at += instruction.length;
		if (instruction.kind == CB_INSN_CALL)
			CB_TRY(move_call(attempt, &instruction, code.bytes, at));
		else if (instruction.direct && cb_is_jump(&instruction))
			CB_TRY(move_jump(attempt, &instruction));
		else if (!(attempt->failed = instruction.relative_size % 4))
			CB_TRY(copy(patcher, &instruction, code.bytes));
	}
	attempt->moved_end = MAX(at, attempt->replaced.start + attempt->replaced.size);
	if (attempt->moved_end > end)
		attempt->failed |= attempt->moved_end - end >
				   cb_padding_after(patcher->binary, attempt->function).size;
	for (size_t i = 0; i < attempt->loop_count; i++)
		set_distance(patcher, attempt->loops[i].offset,
			     copy_of(attempt, attempt->loops[i].target) - attempt->loops[i].offset -
				     4);
	return emit_jump(patcher, at);
}

static struct cb_error *take(struct attempt *attempt, struct cb_range range)
{
	return cb_patch_take(attempt->patcher, range, &attempt->failed);
}

/* Writes an opcode, if one is given, and a distance: of one byte to an address of the module, or
 * of four to an offset in the code. */
static struct cb_error *write_branch(struct attempt *attempt, uint64_t address, uint8_t opcode,
				     unsigned width, uint64_t target)
{
	struct cb_edit edit = { address, (uint8_t)(!!opcode + width), width == 4,
				.after = { opcode } };
	struct cb_code code =
		cb_binary_code(attempt->patcher->binary, (struct cb_range){ address, edit.length });
	if ((attempt->failed |= code.size != edit.length))
		return NULL;
	memcpy(edit.before, code.bytes, edit.length);
	memcpy(edit.after + !!opcode, &(uint64_t){ target - address - edit.length }, width);
	return CB_PUSH(&attempt->patcher->edits, edit);
}

static bool in_short_reach(uint64_t from, uint64_t target)
{
	return target - from == (uint64_t)(int8_t)(target - from);
}

static uint64_t find_padding(const struct cb_patcher *patcher, uint64_t from)
{
	const struct cb_symbol *symbol;
	struct cb_range function;
	for (uint64_t at = (from + INT8_MIN) & -ISLAND_STEP; at < from + INT8_MAX;
	     at += ISLAND_STEP) {
		if (!cb_binary_function_at(patcher->binary, at, &function, &symbol) ||
		    function.start + function.size > at + ISLAND_STEP - JUMP_SIZE)
			continue;
		struct cb_range padding = cb_padding_after(patcher->binary, function);
		for (; padding.size >= JUMP_SIZE; padding.start++, padding.size--)
			if (in_short_reach(from, padding.start) &&
			    cb_patch_is_free(patcher,
					     (struct cb_range){ padding.start, JUMP_SIZE }))
				return padding.start;
	}
	return 0;
}

/* Code that is built for size has no padding. Room is made by moving the start of a neighbour. */
static struct cb_error *borrow(struct attempt *attempt, uint64_t from, uint64_t *ret)
{
	const struct cb_symbol *symbol;
	bool done = false;
	for (uint64_t at = from + INT8_MIN; !done && in_short_reach(from, at + TWO_JUMPS); at++) {
		struct cb_range other;
		/* What has no symbol may be a cold part, which is entered anywhere. */
		if (cb_binary_function_at(attempt->patcher->binary, at, &other, &symbol) &&
		    symbol && other.start == at && !strchr(symbol->name, '.') &&
		    at != attempt->function.start)
			CB_TRY(displace(attempt->patcher, other, NULL,
					(struct way){ TWO_JUMPS, false }, ret, &done));
	}
	return NULL;
}

/* Writes a short branch's distance so that it ends up at an offset in the code. */
static struct cb_error *lead_by_island(struct attempt *attempt, uint64_t address, uint8_t opcode,
				       uint32_t target)
{
	uint64_t from = address + !!opcode + 1, island = 0;
	if (attempt->spare && in_short_reach(from, attempt->spare)) {
		island = attempt->spare;
		attempt->spare = 0;
	} else if ((island = find_padding(attempt->patcher, from))) {
		CB_TRY(take(attempt, (struct cb_range){ island, JUMP_SIZE }));
	} else if (attempt->may_borrow) {
		CB_TRY(borrow(attempt, from, &island));
	}
	attempt->failed |= !island;
	CB_TRY(write_branch(attempt, island, JUMP, 4, target));
	return write_branch(attempt, address, opcode, 1, island);
}

/* A loop that returns to the first instructions goes to their copy, and so counts as no call. */
static struct cb_error *redirect_branches(struct attempt *attempt)
{
	CB_SCOPED(cb_inbound, inbound);
	struct cb_range bytes = { attempt->function.start, attempt->replaced.start +
								   attempt->replaced.size -
								   attempt->function.start };
	CB_TRY(cb_inbound_find(&inbound, attempt->patcher->binary, attempt->function, bytes));
	CB_EACH (branch, &inbound) {
		const struct cb_instruction *instruction = &branch->instruction;
		if (attempt->failed ||
		    (branch->address >= bytes.start && branch->address < attempt->moved_end))
			continue;
		uint64_t field = branch->address + instruction->relative_offset;
		uint32_t target = copy_of(attempt, instruction->target);
		CB_TRY(take(attempt, (struct cb_range){ branch->address, instruction->length }));
		CB_TRY(instruction->relative_size == 1
			       ? lead_by_island(attempt, field, 0, target)
			       : write_branch(attempt, field, 0, 4, target));
	}
	return NULL;
}

static struct cb_error *try_patch(struct attempt *attempt, const struct cb_hook *hook)
{
	struct cb_patcher *patcher = attempt->patcher;
	uint64_t start = attempt->replaced.start;
	uint32_t entry = here(patcher);
	if (hook && cb_patch_can_sample(patcher, hook)) {
		struct cb_hook fast = *hook;
		fast.stub_samples = true;
		cb_patch_add_hook(patcher, &fast);
		CB_TRY(emit_sampling_stub(patcher, hook, attempt->undo, &entry));
	} else if (hook) {
		cb_patch_add_hook(patcher, hook);
		entry = cb_service_is_raw(hook->service) && !hook->counted
				? emit_guarded_stub(patcher, attempt->undo)
				: emit_stub(patcher, attempt->undo);
	}
	if (cb_patch_needs_keeper(patcher, attempt->function, hook))
		CB_TRY(emit_way_to_keeper(patcher, hook));
	CB_TRY(move_instructions(attempt));
	CB_TRY(take(attempt, (struct cb_range){ attempt->function.start,
						attempt->moved_end - attempt->function.start }));
	if (attempt->failed)
		return NULL;
	CB_TRY(attempt->replaced.size < JUMP_SIZE
		       ? lead_by_island(attempt, start, SHORT_JUMP, entry)
		       : write_branch(attempt, start, JUMP, 4, entry));
	return redirect_branches(attempt);
}

/* With no hook, the function only gives up an island, in *spare. */
static struct cb_error *displace(struct cb_patcher *patcher, struct cb_range function,
				 const struct cb_hook *hook, struct way way, uint64_t *spare,
				 bool *ret)
{
	struct attempt attempt = {
		patcher, function, { function.start, way.size }, .may_borrow = hook
	};
	struct cb_code code = cb_binary_code(patcher->binary, function);
	struct cb_instruction first;
	if (!(*ret = cb_code_next(&code, &first) && (!way.keeps_first || first.undo != CB_NO_UNDO)))
		return NULL;
	if (way.keeps_first || first.kind == CB_INSN_LANDING_PAD) {
		attempt.replaced.start = code.address;
		attempt.undo = first.undo;
	}
	if (way.size == TWO_JUMPS)
		attempt.spare = attempt.replaced.start + JUMP_SIZE;

	const struct cb_patcher before = *patcher;
	CB_TRY(try_patch(&attempt, hook));
	if ((*ret = !attempt.failed && (hook || attempt.spare))) {
		*spare = attempt.spare;
		return NULL;
	}
	cb_patch_withdraw(patcher, &before);
	return NULL;
}

struct cb_error *cb_x86_64_patch(struct cb_patcher *patcher, struct cb_range function,
				 const struct cb_hook *hook, bool *ret)
{
	static const struct way ways[] = {
		{ JUMP_SIZE, true },
		{ JUMP_SIZE, false },
		{ TWO_JUMPS, false },
		{ SHORT_JUMP_SIZE, false },
	};
	uint64_t spare;
	*ret = false;
	for (size_t i = 0; i < CB_COUNT(ways) && !*ret; i++)
		CB_TRY(displace(patcher, function, hook, ways[i], &spare, ret));
	return NULL;
}
