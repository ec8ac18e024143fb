#include "recorder/call.h"

#include "callblame/regrowth.h"
#include "recorder/heap.h"
#include "recorder/pools.h"
#include "recorder/rule.h"

#define FLAT __attribute__((flatten))
/* The least `size` of a call whose block belongs to an outer allocator. */
#define INNER (CB_NO_SIZE + 1)

static void add_call(struct cb_tally *tally, uint64_t size)
{
	CB_ADD_RELAXED(&tally->calls, 1);
	CB_ADD_RELAXED(&tally->bytes, size < CB_NO_SIZE ? size : 0);
}

/* Comes before the call is added. It has no branch, since sizes are often unpredictable. */
static void note_size(struct cb_tally *tally, uint32_t size)
{
	bool has_calls = CB_RELAXED(&tally->calls), differs = CB_RELAXED(&tally->last_size) != size;
	CB_SET_RELAXED(&tally->sizes_vary, CB_RELAXED(&tally->sizes_vary) | (has_calls & differs));
	CB_SET_RELAXED(&tally->last_size, size);
	tally->may_replace = true;
}

static void count(struct cb_thread *thread, struct cb_tally *tally, uint64_t size)
{
	if (CB_LIKELY(size < CB_NO_SIZE))
		cb_thread_start_change(thread);
	note_size(tally, (uint32_t)size);
	add_call(tally, size);
	if (CB_UNLIKELY(thread->keeps_sizes || size >= CB_NO_SIZE) &&
	    (tally = cb_tree_size(&thread->tree, tally, size)))
		add_call(tally, size);
}

/* The tally that a call's block belongs to. A signal may have given the thread another tree. */
static struct cb_tally *holder(struct cb_thread *thread, const struct cb_call *call)
{
	if (CB_LIKELY(!thread->keeps_sizes) ||
	    !cb_own_tally(&thread->tree, call->tally->record.reference))
		return call->tally;
	struct cb_tally *sized = cb_tree_size(&thread->tree, call->tally, call->size);
	return sized ? sized : call->tally;
}

/* Freeing the block that a thread allocated last makes that a temporary. Only the tally's own
 * thread may write to it, and a signal may have given this one another tree. */
static void count_temporary(struct cb_thread *thread, struct cb_block block)
{
	struct cb_tally *tally = cb_heap_tally(thread, block.tally);
	if (tally)
		CB_ADD_RELAXED(&tally->temporary, 1);
}

static void count_regrowth(struct cb_thread *thread, struct cb_block old)
{
	struct cb_tally *tally = cb_own_tally(&thread->tree, old.tally);
	if (CB_UNLIKELY(thread->keeps_sizes) && tally && cb_key_is(tally->record.key, CB_KEYS_SIZE))
		tally = cb_own_tally(&thread->tree, tally->record.parent);
	if (CB_UNLIKELY(!tally) || !tally->may_replace)
		return;
	tally->may_replace = false;
	CB_ADD_RELAXED(&tally->regrown,
		       cb_is_regrowth(old.size, CB_RELAXED(&tally->last_size), &tally->shrunk));
}

static bool is_temporary(const struct cb_thread *thread, uintptr_t address, struct cb_block block)
{
	return address == thread->last_block && block.tally == thread->last_tally && block.tally;
}

static CB_APART void start_realloc(struct cb_thread *thread, struct cb_call *call)
{
	uintptr_t address = cb_rule_old_block(&call->hook->rule, call);
	cb_thread_start_change(thread);
	if (address && call->size < CB_NO_SIZE)
		CB_SET_RELAXED(&thread->reallocating, call);
	atomic_signal_fence(memory_order_seq_cst);
	if (address)
		call->old = cb_heap_remove(thread, &address, call->hook);
	call->temporary = is_temporary(thread, address, call->old);
	call->tally->may_replace = false;
	if (call->old.tally && call->old.size < call->size && call->size < CB_NO_SIZE)
		CB_ADD_RELAXED(&call->tally->regrown, 1);
}

/* Leaves the block to `outer`. If that asks for more than it was asked for, it may be adding a
 * header. Then this call's end is wanted, and its `size` keeps the request above INNER. */
static bool may_hold_header(struct cb_call *call, uint64_t size, const struct cb_call *outer)
{
	bool larger = CB_UNLIKELY(size > outer->size) && !outer->hook->is_runtime &&
		      size < CB_NO_SIZE && call->hook->rule.gives;
	call->size = INNER + (larger ? size : 0);
	return larger;
}

static void ask_for_end(struct cb_thread *thread, struct cb_call *call)
{
	call->thread = thread;
	call->operand = cb_rule_operand(&call->hook->rule, call);
	call->old.tally = 0;
}

static bool begin(struct cb_thread *thread, struct cb_call *call, const struct cb_hook *hook)
{
	const struct cb_heap_rule *rule = &hook->rule;
	const struct cb_call *outer = NULL;
	call->tally = (struct cb_tally *)cb_stack_find(thread, call, &outer);
	if (CB_UNLIKELY(!call->tally)) {
		bool wanted = outer && outer->hook->rule.gives &&
			      may_hold_header(call, cb_rule_size(hook, call), outer);
		if (wanted)
			ask_for_end(thread, call);
		return wanted;
	}
	/* A string is counted at the end, when its size is known. */
	if (CB_UNLIKELY(rule->character))
		call->size = 0;
	else if (CB_LIKELY((call->size = cb_rule_size(hook, call)) < CB_NO_SIZE) || !rule->size)
		count(thread, call->tally, call->size);
	else
		count(thread, call->tally, 0); /* as cb_profile_size() does */
	/* The return of operator delete is hooked, so that its call to free is seen as nested. */
	if (!rule->gives && !rule->forwards)
		return false;
	/* A block belongs to the outermost allocator: that is the address that will be freed. But
	 * if that is a clone, it has no size. */
	if (outer && outer->hook->rule.gives && outer->size != CB_NO_SIZE &&
	    !may_hold_header(call, call->size, outer) && hook->leaf)
		return false;
	ask_for_end(thread, call);
	if (rule->gives && rule->frees)
		start_realloc(thread, call);
	return true;
}

static CB_APART FLAT bool count_call(struct cb_call *call, const struct cb_hook *hook)
{
	struct cb_thread *thread = cb_thread_enter_heap(call, hook->heap);
	if (CB_UNLIKELY(!thread))
		return false;
	bool wants_end = begin(thread, call, hook);
	cb_thread_leave(thread);
	return wants_end;
}

static CB_APART FLAT void free_block(const struct cb_call *call, uintptr_t address)
{
	struct cb_thread *thread = cb_thread_enter_heap(call, call->hook->heap);
	if (CB_UNLIKELY(!thread))
		return;
	cb_thread_start_change(thread);
	struct cb_block block = cb_heap_remove(thread, &address, call->hook);
	if (is_temporary(thread, address, block))
		count_temporary(thread, block);
	else if (block.tally)
		count_regrowth(thread, block);
	cb_thread_leave(thread);
	if (CB_UNLIKELY(cb_pool_count) && block.tally)
		cb_pools_end_within(call, address, block.size);
}

bool cb_call_begin(struct cb_call *call, const struct cb_hook *hook)
{
	const struct cb_heap_rule *rule = &hook->rule;
	call->hook = hook;
	if (!cb_rule_applies(rule, call))
		return false;
	if (rule->frees && !rule->gives && cb_argument(call, rule->frees))
		free_block(call, cb_argument(call, rule->frees));
	return hook->counted && count_call(call, hook);
}

void cb_call_count(struct cb_call *call)
{
	count_call(call, call->hook);
}

static CB_COLD void count_string(struct cb_thread *thread, struct cb_call *call, uintptr_t address)
{
	uint64_t size = cb_rule_string_size(&call->hook->rule, address);
	count(thread, call->tally, size);
	if (call->size < CB_NO_SIZE)
		call->size = size;
}

static CB_COLD void restore_old_block(struct cb_thread *thread, const struct cb_call *call)
{
	cb_heap_add(thread, cb_rule_old_block(&call->hook->rule, call), call->old, call->hook);
	if (call->temporary)
		thread->last_tally = 0;
}

/* A block that has not moved keeps what it holds. */
static CB_APART void update_pools(struct cb_thread *thread, const struct cb_call *call,
				  uintptr_t address)
{
	const struct cb_heap_rule *rule = &call->hook->rule;
	if (call->old.tally && address != call->operand &&
	    (address || !cb_rule_keeps_old_block(rule, call)))
		cb_pools_end_within(call, call->operand, call->old.size);
	if (call->hook->heap && address && call->size < CB_NO_SIZE)
		cb_pool_reuse(thread, address, call->size);
}

static void end(struct cb_thread *thread, struct cb_call *call)
{
	const struct cb_heap_rule *rule = &call->hook->rule;
	uintptr_t address = cb_rule_new_block(rule, call);
	if (CB_UNLIKELY(rule->character) && address)
		count_string(thread, call, address);
	if (call->old.tally && !address && cb_rule_keeps_old_block(rule, call))
		restore_old_block(thread, call);
	else if (call->old.tally && call->temporary)
		count_temporary(thread, call->old);
	if (CB_UNLIKELY(cb_pool_count))
		update_pools(thread, call, address);
	if (CB_UNLIKELY(!address || call->size >= CB_NO_SIZE)) {
		if (address && call->size > INNER)
			thread->inner =
				(struct cb_addresses){ address, address + call->size - INNER };
		return;
	}
	if (CB_UNLIKELY(thread->inner.end))
		cb_heap_note_header(thread, address);
	thread->last_block = address;
	thread->last_tally = holder(thread, call)->record.reference;
	cb_heap_add(thread, address, (struct cb_block){ thread->last_tally, call->size },
		    call->hook);
}

FLAT void cb_call_end(struct cb_call *call)
{
	/* After a fork inside the allocator, the tallies are the parent's. */
	struct cb_thread *thread =
		call->thread->process ? cb_thread_enter_heap(call, call->hook->heap) : NULL;
	if (CB_UNLIKELY(!thread))
		return;
	cb_thread_start_change(thread);
	end(thread, call);
	if (CB_UNLIKELY(CB_RELAXED(&call->thread->reallocating) == call))
		CB_RELEASE(&call->thread->reallocating, NULL);
	cb_thread_leave(thread);
}
