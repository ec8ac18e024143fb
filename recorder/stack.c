/* Finds a call's node, by the first of these that works. None writes to the stack.
 * 1. malloc beneath operator new is known by its return address.
 * 2. A frequent stack has a shortcut (shortcuts.h).
 * 3. Most of a stack is as it was at the thread's last call. So unwinding stops at a frame of that
 *    stack, and the rest is checked with plain loads.
 * 4. Signals and unusual frames need the full rules (unwind.h).
 * A fiber's stack may be unmapped at any time, so it has no 3. A shortcut is safe there, since it
 * reads the words in the order that unwinding would, and stops at the first that differs. */
#include "recorder/handler.h"
#include "recorder/modules.h"
#include "recorder/shortcuts.h"
#include "recorder/sites.h"
#include "recorder/unwind.h"

/* For a frame: its return address, its caller's BP and its CFA. */
#define MOST_CHECKS 3

/* A larger frame on a fiber goes to the full rules, which do not check each of its pages. */
#define LARGEST_FIBER_FRAME (8 * CB_SMALLEST_PAGE)

/* A shortcut costs as much to make as one unwinding, and evicts another. */
#define CALLS_PER_SHORTCUT 128

static CB_COLD bool forget_sites(struct cb_stack *stack)
{
	stack->frames.count = 1;
	stack->inner_return = 0;
	uint64_t generation = cb_modules_generation;
	if (!cb_sites_reset(stack) || !cb_shortcuts_reset(stack))
		return false;
	stack->generation = generation;
	return true;
}

bool cb_stack_start(struct cb_stack *stack, struct cb_record *root)
{
	cb_bounds_start(stack);
	stack->frames.count = 0;
	if (!CB_POOL_RESERVE(stack->pool, &stack->frames, 1))
		return false;
	stack->frames.items[stack->frames.count++] =
		(struct cb_known_frame){ .sp = UINTPTR_MAX, .node = root };
	return stack->sites.items ? cb_shortcuts_reset(stack) : forget_sites(stack);
}

static uintptr_t word_at(uintptr_t address)
{
	return *(const uintptr_t *)cb_pointer(address);
}

/* How many of the first checks still hold. */
static inline uint32_t count_unchanged(const struct cb_stack_word *checks, uint32_t count)
{
	uint32_t at = 0;
	for (const struct cb_stack_word *w = checks; at + 4 <= count; at += 4, w += 4)
		if ((*w[0].address ^ w[0].value) | (*w[1].address ^ w[1].value) |
		    (*w[2].address ^ w[2].value) | (*w[3].address ^ w[3].value))
			break;
	while (at < count && *checks[at].address == checks[at].value)
		at++;
	return at;
}

static inline struct cb_stack_word *add_check(struct cb_stack_word *next, uintptr_t address)
{
	*next = (struct cb_stack_word){ cb_pointer(address), word_at(address) };
	return next + 1;
}

/* With a link register, two callees of one frame may keep the same return address in two places. */
static inline bool is_check(const struct cb_stack_word *check, uintptr_t address, uintptr_t value)
{
	return check->value == value && (!CB_LINKS || (uintptr_t)check->address == address);
}

static CB_COLD bool make_room(struct cb_stack *stack, size_t frames)
{
	while (stack->frames.capacity < frames)
		if (!cb_pool_grow(stack->pool, &stack->frames.items, &stack->frames.capacity,
				  sizeof(struct cb_known_frame)))
			return false;
	while (stack->checks.capacity < MOST_CHECKS * frames)
		if (!cb_pool_grow(stack->pool, &stack->checks.items, &stack->checks.capacity,
				  sizeof(struct cb_stack_word)))
			return false;
	return true;
}

/* Makes the steps the inner end of the known stack, beneath its first `kept` frames. */
static inline struct cb_record *remember(struct cb_thread *thread, size_t kept, size_t steps,
					 const struct cb_call *call)
{
	struct cb_stack *stack = &thread->stack;
	stack->frames.count = kept;
	if (CB_UNLIKELY(kept + steps > stack->frames.capacity ||
			MOST_CHECKS * (kept + steps) > stack->checks.capacity) &&
	    !make_room(stack, kept + steps))
		return NULL;
	struct cb_known_frame *frame = &stack->frames.items[kept - 1];
	struct cb_stack_word *next = stack->checks.items + frame->checks;
	struct cb_record *node = frame->node;
	bool needs_bp = frame->needs_bp;
	for (const struct cb_step *step = stack->steps.items + steps;
	     step-- > stack->steps.items;) {
		if (CB_UNLIKELY(!(node = cb_child(&thread->tree, node, step->key))))
			return NULL;
		/* Where no caller is found by BP, it is like any register, and may change. */
		if (needs_bp && step->saved_bp)
			next = add_check(next, step->saved_bp);
		if (CB_UNLIKELY(step->saved_cfa))
			next = add_check(next, step->saved_cfa);
		next = add_check(next, step->saved_ip);
		needs_bp = step->uses_bp || (needs_bp && !step->saved_bp);
		*++frame =
			(struct cb_known_frame){ step->sp, step->bp, node,
						 (uint32_t)(next - stack->checks.items), needs_bp };
	}
	stack->frames.count = kept + steps;
	struct cb_tally *tally = (struct cb_tally *)cb_child(&thread->tree, node, call->hook->key);
	if (tally && CB_RELAXED(&tally->calls) % CALLS_PER_SHORTCUT == CALLS_PER_SHORTCUT - 1)
		cb_shortcut_add(stack, call, &tally->record);
	return (struct cb_record *)tally;
}

static CB_APART struct cb_record *find_slowly(struct cb_thread *thread, const struct cb_call *call,
					      const struct cb_call **outer)
{
	if (!cb_unwind_fully(thread, call, outer))
		return NULL;
	if (*outer && cb_call_is_internal(call, *outer))
		return NULL;
	bool beneath = *outer && (*outer)->thread == thread;
	return cb_stack_descend(
		&thread->tree, beneath ? &(*outer)->tally->record : thread->tree.root,
		thread->stack.steps.items, thread->stack.steps.count, call->hook->key);
}

/* Returns the caller's SP, or 0 if the frame is not of a plain shape or leads off the stack. */
static inline uintptr_t leave_frame(const struct cb_site *site, struct cb_step *step, uintptr_t top)
{
	uintptr_t sp = step->sp, bp = step->bp, cfa = (uintptr_t)site->cfa_offset;
	if (CB_LIKELY(site->shape <= CB_FROM_BP)) {
		step->uses_bp = site->shape == CB_FROM_BP;
		uintptr_t base = step->uses_bp ? bp : sp;
		cfa += base;
		step->saved_bp = site->bp_offset ? cfa + (uintptr_t)site->bp_offset : 0;
		return CB_LIKELY(base >= sp && base < top && cfa <= top) ? cfa : 0;
	}
	if (site->shape != CB_REALIGNED || bp < sp - cfa || bp > top - 8)
		return 0;
	step->uses_bp = true;
	step->saved_bp = bp;
	cfa = word_at(step->saved_cfa = bp + cfa);
	return cfa > bp && cfa <= top ? cfa : 0;
}

/* The call that is waiting in the handler, if that is what returns to `address` with this SP. */
static inline const struct cb_call *waiting_call(const struct cb_thread *thread, uintptr_t address,
						 uintptr_t sp)
{
	const struct cb_call *call = cb_waiting_call(sp);
	return address == (uintptr_t)cb_handler_return && call->thread == thread ? call : NULL;
}

/* For a call from inside an allocator that waits for its end. If that calls it directly, its own
 * frame is left out, and the return address is kept so that one comparison finds it next time. */
static CB_APART struct cb_record *descend_beneath(struct cb_thread *thread,
						  const struct cb_call *outer, size_t steps,
						  uintptr_t saved_ip, const struct cb_call *call)
{
	if (cb_call_is_internal(call, outer))
		return NULL;
	struct cb_stack *stack = &thread->stack;
	const struct cb_step *step = stack->steps.items;
	uint64_t start = cb_key(CB_KEY_RETURN, cb_key_number(outer->hook->key));
	if (steps == 1 && !step->uses_bp && step->key - start <= outer->hook->function_size) {
		stack->inner_return = call->return_address;
		stack->inner_saved_ip = saved_ip - step->sp;
		stack->inner_frame = (uintptr_t)outer + CB_FRAME_RELEASED - step->sp;
		steps = 0;
	}
	return cb_stack_descend(&thread->tree, &outer->tally->record, step, steps, call->hook->key);
}

/* Raises *top, up to which a fiber's stack is readable, until the frame lies beneath it. */
static CB_APART uintptr_t leave_fiber_frame(const struct cb_site *site, struct cb_step *step,
					    uintptr_t *top)
{
	uintptr_t sp = 0;
	while (!sp && site->shape <= CB_REALIGNED && *top - step->sp < LARGEST_FIBER_FRAME &&
	       cb_is_readable(*top))
		sp = leave_frame(site, step, *top += CB_SMALLEST_PAGE);
	return sp;
}

static inline struct cb_record *unwind(struct cb_thread *thread, const struct cb_call *call,
				       const struct cb_call **outer, bool on_fiber)
{
	struct cb_stack *stack = &thread->stack;
	uintptr_t sp = (uintptr_t)call->stack_arguments, bp = call->bp;
	uintptr_t top = on_fiber ? ((sp - 1) | (CB_SMALLEST_PAGE - 1)) + 1 : stack->top;
	const struct cb_known_frame *known = &stack->frames.items[stack->frames.count - 1];
	uint32_t unchanged = UINT32_MAX;
	uintptr_t saved_ip = (uintptr_t)&call->return_address;
	for (size_t steps = 0;; steps++) {
		uintptr_t address = word_at(saved_ip);
		while (known->sp < sp)
			known--;
		if (known->sp == sp &&
		    is_check(&stack->checks.items[known->checks - 1], saved_ip, address) &&
		    (!known->needs_bp || known->bp == bp)) {
			if (unchanged == UINT32_MAX)
				unchanged = count_unchanged(stack->checks.items, known->checks);
			if (known->checks <= unchanged)
				return remember(thread, (size_t)(known - stack->frames.items) + 1,
						steps, call);
		}
		address = cb_code_address(address);
		if (CB_UNLIKELY(*outer = waiting_call(thread, address, sp)))
			return descend_beneath(thread, *outer, steps, saved_ip, call);
		stack->steps.count = steps;
		if (CB_UNLIKELY(!address))
			return find_slowly(thread, call, outer);
		const struct cb_site *site = cb_site_at(stack, address);
		if (CB_UNLIKELY(!site || !CB_POOL_RESERVE(stack->pool, &stack->steps, 1)))
			return NULL;
		struct cb_step *step = &stack->steps.items[steps];
		*step = (struct cb_step){ site->key, sp, bp, saved_ip, 0, 0, false };
		if (CB_UNLIKELY(site->shape == CB_OUTERMOST))
			return remember(thread, 1, steps + 1, call);
		if (CB_UNLIKELY(!(sp = leave_frame(site, step, top))) &&
		    !(on_fiber && (sp = leave_fiber_frame(site, step, &top))))
			return find_slowly(thread, call, outer);
		saved_ip = cb_site_saved_ip(site, sp);
		if (step->saved_bp)
			bp = word_at(step->saved_bp);
	}
}

static CB_APART struct cb_record *unwind_fiber(struct cb_thread *thread, const struct cb_call *call,
					       const struct cb_call **outer)
{
	thread->stack.frames.count = 1;
	struct cb_record *tally = unwind(thread, call, outer, true);
	thread->stack.frames.count = 1;
	return tally;
}

static CB_APART __attribute__((flatten)) struct cb_record *
unwind_any(struct cb_thread *thread, const struct cb_call *call, const struct cb_call **outer)
{
	struct cb_stack *stack = &thread->stack;
	uintptr_t sp = (uintptr_t)call->stack_arguments;
	if (CB_UNLIKELY(sp < stack->low || sp >= stack->top) && !cb_bounds_reach(stack, sp))
		return unwind_fiber(thread, call, outer);
	return unwind(thread, call, outer, false);
}

struct cb_record *cb_stack_find(struct cb_thread *thread, const struct cb_call *call,
				const struct cb_call **outer)
{
	struct cb_stack *stack = &thread->stack;
	if (CB_UNLIKELY(stack->generation != CB_RELAXED(&cb_modules_generation)) &&
	    !forget_sites(stack))
		return NULL;
	uintptr_t sp = (uintptr_t)call->stack_arguments;
	if (call->return_address == stack->inner_return &&
	    (*outer = waiting_call(thread, cb_code_address(word_at(sp + stack->inner_saved_ip)),
				   sp + stack->inner_frame)))
		return cb_call_is_internal(call, *outer)
			       ? NULL
			       : cb_child(&thread->tree, &(*outer)->tally->record, call->hook->key);
	struct cb_shortcut *place;
	struct cb_record *tally = cb_shortcut_find(stack, call, &place);
	return CB_LIKELY(tally) ? tally : unwind_any(thread, call, outer);
}
