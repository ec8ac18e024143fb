#include "recorder/unwind.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "recorder/handler.h"
#include "recorder/modules.h"
#include "recorder/sites.h"

/* Beyond these a stack is taken to be damaged. */
#define MOST_SWITCHES 256
#define LARGEST_GUESSED_FRAME (1 << 20)
/* How far above a frame with no tables a signal's frame is looked for. */
#define SIGNAL_FRAME_REACH (64 << 10)
#define STACK_ALIGNMENT ((uintptr_t)16)
/* Where the main stack has no limit, the kernel maps nothing this near it. */
#define UNLIMITED_STACK (UINT64_C(1) << 36)

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the loader's name for it */
extern void *__libc_stack_end;

static uintptr_t main_thread;

/* Before the first patch. */
static __attribute__((constructor(101))) void remember_main_thread(void)
{
	main_thread = cb_thread_pointer();
}

void cb_bounds_start(struct cb_stack *stack)
{
	stack->low = stack->top = cb_thread_pointer();
	stack->low_is_final = stack->top == main_thread;
	if (stack->top != main_thread)
		return;
	struct rlimit limit = { 0 };
	CB_SYSCALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	stack->low_is_final = limit.rlim_cur;
	stack->top = (uintptr_t)__libc_stack_end;
	stack->low = stack->top - MIN(limit.rlim_cur, UNLIMITED_STACK);
}

bool cb_bounds_reach(struct cb_stack *stack, uintptr_t sp)
{
	while (sp < stack->low && !stack->low_is_final) {
		uintptr_t page = (stack->low - 1) & -CB_SMALLEST_PAGE;
		if (cb_is_readable(page))
			stack->low = page;
		else
			stack->low_is_final = true;
	}
	return sp >= stack->low && sp < stack->top;
}

struct walk {
	struct cb_registers registers;
	uintptr_t own_from, own_to; /* this much of the thread's own stack is mapped */
	uintptr_t readable_page;    /* the last of any other stack */
	size_t after_signal;	    /* 1 + the steps up to the last signal frame, or 0 */
};

/* A fiber's stack may be unmapped at any time, so each walk checks its pages again. */
static bool read_word(void *context, uint64_t address, uint64_t *ret)
{
	struct walk *walk = context;
	if (address % sizeof(*ret))
		return false;
	if (address < walk->own_from || address >= walk->own_to) {
		if ((address & -CB_SMALLEST_PAGE) != walk->readable_page &&
		    !cb_is_readable(address))
			return false;
		walk->readable_page = address & -CB_SMALLEST_PAGE;
	}
	*ret = *(const uint64_t *)cb_pointer(address);
	return true;
}

/* `low` and `top` are the bounds of the thread's own stack. */
static void start_walk(struct walk *walk, const struct cb_call *call, uintptr_t low, uintptr_t top)
{
	uint64_t *values = walk->registers.values;
	cb_machine_preserved(call, values);
	values[CB_REG_BP] = call->bp;
	values[CB_REG_SP] = (uintptr_t)call->stack_arguments;
	values[CB_REG_IP] = call->return_address;
	walk->registers.known = CB_UNWIND_ABI.preserved | 1 << CB_REG_SP | 1 << CB_REG_IP;
	walk->registers.loose_sp = false;
	walk->own_from = values[CB_REG_SP] >= low ? values[CB_REG_SP] : top;
	walk->own_to = top;
	walk->readable_page = (uintptr_t)&call->return_address & -CB_SMALLEST_PAGE;
}

static enum cb_unwind_result step_by_rules(struct walk *walk, const struct cb_unwind_rules *rules)
{
	enum cb_unwind_result result = cb_unwind_step(rules, &walk->registers, read_word, walk);
	walk->registers.values[CB_REG_IP] = cb_code_address(walk->registers.values[CB_REG_IP]);
	return result;
}

static bool push(struct cb_stack *stack, uint64_t key)
{
	size_t count = stack->steps.count;
	if (count && key == cb_key(CB_KEY_GAP, 0) && stack->steps.items[count - 1].key == key)
		return true;
	if (!CB_POOL_RESERVE(stack->pool, &stack->steps, 1))
		return false;
	stack->steps.items[stack->steps.count++].key = key;
	return true;
}

/* Leaves a frame whose return address is just below `cfa`. `saved_bp` is an address, or 0. */
static enum cb_unwind_result leave_plain_frame(struct walk *walk, uint64_t cfa, uint64_t saved_bp)
{
	uint64_t *values = walk->registers.values;
	if ((saved_bp && !read_word(walk, saved_bp, &values[CB_REG_BP])) ||
	    !read_word(walk, cfa - 8, &values[CB_REG_IP]) || !values[CB_REG_IP])
		return CB_UNWIND_STUCK;
	values[CB_REG_IP] = cb_code_address(values[CB_REG_IP]);
	values[CB_REG_SP] = cfa;
	return CB_UNWOUND;
}

/* JIT code and Go have no unwind tables, but they usually keep a frame pointer. In a cgo call that
 * leads to another stack, which is believed if the caller there is in the same file. */
static enum cb_unwind_result guess_caller(struct walk *walk)
{
	const uint64_t *values = walk->registers.values, bp = values[CB_REG_BP];
	bool far = bp - values[CB_REG_SP] > LARGEST_GUESSED_FRAME;
	const struct cb_loaded *module = far ? cb_modules_find(values[CB_REG_IP]) : NULL;
	if (!(walk->registers.known >> CB_REG_BP & 1) || (far && !module) ||
	    leave_plain_frame(walk, bp + 16, bp) != CB_UNWOUND ||
	    (far && cb_modules_find(values[CB_REG_IP]) != module))
		return CB_UNWIND_STUCK;
	walk->registers.known = 1 << CB_REG_BP | 1 << CB_REG_SP | 1 << CB_REG_IP;
	walk->registers.loose_sp = CB_LINKS;
	return CB_UNWOUND;
}

/* `guessed` says that this frame was found by a frame pointer. 0 ends such a chain. */
static enum cb_unwind_result step_without_rules(struct walk *walk, const struct cb_site *site,
						bool guessed)
{
	const uint64_t *values = walk->registers.values, cfa = values[CB_REG_SP] + site->cfa_offset;
	if (site->shape == CB_FROM_SP && !walk->registers.loose_sp)
		return leave_plain_frame(walk, cfa, site->bp_offset ? cfa + site->bp_offset : 0);
	return guessed && !values[CB_REG_BP] && !(site->key & CB_NO_FILE) &&
			       cb_key_kind(site->key) != CB_KEY_GAP
		       ? CB_UNWIND_OUTERMOST
		       : guess_caller(walk);
}

static uint64_t key_for(const struct cb_site *site, enum cb_key_kind kind)
{
	if (cb_key_kind(site->key) != CB_KEY_RETURN)
		return site->key;
	return cb_key(kind, cb_key_number(site->key) - (kind == CB_KEY_EXACT));
}

/* The call whose function returns to this address of the handler, or NULL. */
static const struct cb_call *waiting_call_at(uintptr_t address, uintptr_t sp)
{
	if (address == (uintptr_t)cb_handler_copy_return)
		return cb_pointer(sp + CB_COPY_SIZE);
	return address == (uintptr_t)cb_handler_return ? cb_waiting_call(sp) : NULL;
}

/* The key of the allocator that this frame is kept for, or 0. */
static uint64_t kept_key(struct walk *walk)
{
	const uint64_t *values = walk->registers.values;
	uint64_t moved, key;
	bool found = values[CB_REG_IP] == (uintptr_t)cb_keeper_return &&
		     !walk->registers.loose_sp && read_word(walk, values[CB_REG_SP], &moved) &&
		     read_word(walk, moved - sizeof(key), &key);
	return found && cb_key_kind(key) == CB_KEY_ENTRY ? key : 0;
}

bool cb_unwind_fully(struct cb_thread *thread, const struct cb_call *call,
		     const struct cb_call **outer)
{
	struct walk walk;
	struct cb_stack *stack = &thread->stack;
	const uint64_t *values = walk.registers.values;
	start_walk(&walk, call, stack->low, stack->top);
	stack->steps.count = walk.after_signal = 0;
	enum cb_key_kind kind = CB_KEY_RETURN;
	for (unsigned switches = 0; switches < MOST_SWITCHES;) {
		uint64_t sp = values[CB_REG_SP];
		const struct cb_call *waiting = waiting_call_at(values[CB_REG_IP], sp);
		if (waiting && walk.registers.loose_sp)
			break;
		if (waiting && kind == CB_KEY_RETURN && !walk.after_signal && waiting->thread &&
		    waiting->hook->heap == call->hook->heap) {
			*outer = waiting;
			if ((*outer)->thread == thread)
				return true;
		}
		struct cb_site *site =
			cb_site_at(stack, values[CB_REG_IP] + (kind == CB_KEY_EXACT));
		uint64_t kept = kept_key(&walk);
		if (!site || (kept && !push(stack, kept)))
			return false;
		/* A signal that came during a hooked call is shown as coming just before it. */
		if (site->shape == CB_IN_RECORDER && walk.after_signal)
			stack->steps.count = walk.after_signal - 1;
		if (site->key && !push(stack, key_for(site, kind)))
			return false;
		if (site->shape == CB_OUTERMOST)
			return true;
		const struct cb_unwind_rules *rules = cb_site_rules(stack, site);
		enum cb_unwind_result result =
			rules ? step_by_rules(&walk, rules)
			      : step_without_rules(&walk, site, kind == CB_KEY_GUESSED);
		if (result == CB_UNWIND_OUTERMOST)
			return true;
		if (result != CB_UNWOUND)
			break;
		kind = !rules ? CB_KEY_GUESSED : rules->signal ? CB_KEY_EXACT : CB_KEY_RETURN;
		if (kind == CB_KEY_EXACT)
			walk.after_signal = stack->steps.count + 1;
		switches += values[CB_REG_SP] <= sp;
	}
	return push(stack, cb_key(CB_KEY_GAP, 0));
}

/* A frame pointer may be an outer function's, and lead past the signal. So this searches the stack,
 * and moves SP to the frame. *searched keeps it from reading the same part again. */
static bool find_signal_frame(struct walk *walk, uintptr_t *searched, struct cb_unwind_rules *ret)
{
	uint64_t *sp = &walk->registers.values[CB_REG_SP], word;
	if (*searched - *sp > SIGNAL_FRAME_REACH)
		*searched = *sp & -STACK_ALIGNMENT;
	if (!read_word(walk, *searched - sizeof(word), &word))
		return false;
	while (*searched - *sp + STACK_ALIGNMENT < SIGNAL_FRAME_REACH &&
	       read_word(walk, *searched + CB_SIGNAL_FRAME_HEAD, &word)) {
		uintptr_t frame = *searched;
		*searched += STACK_ALIGNMENT;
		if (cb_machine_signal_frame(frame, ret)) {
			*sp = frame;
			walk->registers.loose_sp = false;
			return true;
		}
	}
	return false;
}

/* It uses no cache, since the child of a fork has none. */
unsigned cb_unwind_interrupted_hooks(const struct cb_call *call, bool restart)
{
	struct walk walk;
	const uint64_t *values = walk.registers.values;
	start_walk(&walk, call, 0, 0);
	uintptr_t context = 0; /* the frame of a signal that came in the recorder's code */
	uintptr_t searched = 0;
	unsigned found = 0;
	for (unsigned switches = 0, exact = false; switches < MOST_SWITCHES;) {
		uint64_t sp = values[CB_REG_SP], ip = values[CB_REG_IP];
		const struct cb_loaded *module = cb_modules_find(ip - !exact);
		bool in_handler = ip >= (uintptr_t)cb_handler && ip < (uintptr_t)cb_handler_limit;
		bool interrupted = context && in_handler && !exact;
		found += interrupted;
		if (interrupted && restart)
			cb_machine_resume(context, values, ip - CB_HANDLER_CALL_SIZE);
		if (in_handler || !module || !module->is_recorder)
			context = 0;
		struct cb_unwind_rules rules;
		bool known = cb_loaded_rules(module, ip - !exact, &rules) ||
			     find_signal_frame(&walk, &searched, &rules);
		/* A handler returns with SP at its context. */
		if ((exact = known && rules.signal))
			context = values[CB_REG_SP];
		if ((known ? step_by_rules(&walk, &rules) : guess_caller(&walk)) != CB_UNWOUND)
			break;
		switches += values[CB_REG_SP] <= sp;
	}
	return found;
}
