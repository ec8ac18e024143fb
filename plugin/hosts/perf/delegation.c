#include "hosts/perf/delegation.h"

struct cb_last_call {
	struct cb_allocation call;
	struct cb_function *function; /* NULL before the first */
	uint64_t caller;
	struct cb_frames frames;
	CB_ARRAY(uint64_t) chain;
};

static bool is(const struct cb_function *function, const char *name)
{
	return !strcmp(function->name->allocator->name, name);
}

static bool takes(const struct cb_function *function, const char *type)
{
	return function->name->parameters && strstr(function->name->parameters, type);
}

static bool is_new(const struct cb_function *function)
{
	return cb_starts_with(function->name->allocator->name, "operator new");
}

static bool is_aligned(const struct cb_function *function)
{
	if (is_new(function))
		return takes(function, "align_val_t");
	const char *name = function->name->allocator->name;
	return strstr(name, "align") || strstr(name, "valloc");
}

/* Each form of new is built on those of a lower rank, and the lowest on the C library. */
static int rank(const struct cb_function *function)
{
	if (!is_new(function))
		return 0;
	return 1 + takes(function, "nothrow_t") + 2 * is(function, "operator new[]");
}

enum cb_delegation cb_delegation(const struct cb_function *outer, const struct cb_function *inner)
{
	if (!outer->name->allocator || !inner->name->allocator || is(inner, "calloc"))
		return CB_NEVER;
	if (is_new(outer)) {
		if (rank(inner) >= rank(outer) || is_aligned(inner) != is_aligned(outer) ||
		    !(is_new(inner) || is_aligned(inner) || is(inner, "malloc")))
			return CB_NEVER;
		/* A program's own operator new may have a pool. */
		bool standard = cb_module_is_runtime(outer->module) || cb_function_is_stub(outer);
		return standard ? CB_ALWAYS : CB_SOMETIMES;
	}
	if (is(outer, "reallocarray") && is(inner, "realloc"))
		return CB_ALWAYS;
	/* For a null pointer, or an alignment that malloc gives anyway. */
	bool may = is(outer, "realloc") || is(outer, "reallocarray") || is_aligned(outer);
	return may && is(inner, "malloc") ? CB_SOMETIMES : CB_NEVER;
}

static bool same_chain(const struct cb_last_call *last, const struct cb_stack *stack)
{
	size_t length = stack->chain_length;
	return length == last->chain.count &&
	       (!length || !memcmp(stack->chain, last->chain.items, length * sizeof(uint64_t)));
}

/* As it is when the outer allocator has put the frame pointer to other uses. */
static bool broken_chain(const struct cb_stack *stack)
{
	return !stack->chain_length || stack->chain_start.site->function->name->unknown;
}

static bool other_size(const struct cb_allocation *a, const struct cb_allocation *b)
{
	return a->sized && b->sized && a->bytes != b->bytes;
}

/* The return address settles it: it is the outer call's own, or it lies in an allocator. */
static struct cb_error *nested_by_caller(struct cb_code *code, const struct cb_last_call *last,
					 const struct cb_allocation *call,
					 const struct cb_stack *stack, bool *ret)
{
	if (stack->caller.address != last->caller) {
		*ret = stack->caller.site->function->name->allocator &&
		       (same_chain(last, stack) || broken_chain(stack));
		return NULL;
	}
	/* A pointer or a wrapper can reach two allocators in turn from one call site. */
	struct cb_function *callee;
	CB_TRY(cb_code_callee(code, stack->caller, &callee));
	bool direct = callee && callee->name->allocator;
	*ret = same_chain(last, stack) && (direct || !other_size(&last->call, call));
	return NULL;
}

/* Without it, two calls from one function have the same chain as one call inside another. They
 * differ only in whether that function could have made the second call itself. */
static struct cb_error *nested_by_chain(struct cb_delegations *delegations,
					const struct cb_last_call *last,
					const struct cb_stack *stack, bool *ret)
{
	*ret = false;
	if (broken_chain(stack)) {
		*ret = is(last->function, "posix_memalign");
		return NULL;
	}
	if (!same_chain(last, stack))
		return NULL;
	struct cb_function *owner;
	CB_TRY(cb_code_callee(delegations->code, stack->chain_start, &owner));
	if (owner)
		CB_TRY(cb_code_study(delegations->code, owner, cb_spot_bias(stack->chain_start)));
	*ret = owner && cb_code_branches_to(owner, last->function);
	if (*ret) {
		CB_EACH (edge, &owner->edges)
			if (edge->to->name->allocator && !cb_same_name(edge->to, last->function) &&
			    (is_new(edge->to) || is(edge->to, "malloc")))
				*ret = false;
	}
	delegations->doubtful += !*ret;
	return NULL;
}

static struct cb_error *is_nested(struct cb_delegations *delegations,
				  const struct cb_last_call *last, const struct cb_allocation *call,
				  const struct cb_stack *stack, bool *ret)
{
	*ret = false;
	enum cb_delegation delegation = cb_delegation(last->function, stack->leaf.site->function);
	if (delegation == CB_NEVER)
		return NULL;
	if (stack->caller.site && last->caller)
		return nested_by_caller(delegations->code, last, call, stack, ret);
	if (delegation == CB_SOMETIMES)
		return nested_by_chain(delegations, last, stack, ret);
	*ret = same_chain(last, stack) || broken_chain(stack);
	return NULL;
}

static struct cb_error *append(struct cb_frames *frames, const struct cb_frames *more)
{
	CB_TRY(CB_RESERVE(frames, frames->count + more->count));
	memcpy(frames->items + frames->count, more->items, more->count * sizeof(cb_frame));
	frames->count += more->count;
	return NULL;
}

static struct cb_error *nest(const struct cb_last_call *last, struct cb_stack *stack)
{
	const struct cb_code_site *caller = stack->caller.site;
	stack->frames.count = 1;
	if (caller && stack->caller.address != last->caller && caller->function != last->function)
		CB_TRY(CB_PUSH(&stack->frames, caller->frame));
	return append(&stack->frames, &last->frames);
}

static struct cb_error *remember(struct cb_last_call *last, const struct cb_allocation *call,
				 const struct cb_stack *stack)
{
	last->call = *call;
	last->function = stack->leaf.site->function;
	last->caller = stack->caller.address;
	CB_TRY(CB_RESERVE(&last->chain, stack->chain_length + 1));
	memcpy(last->chain.items, stack->chain, stack->chain_length * sizeof(uint64_t));
	last->chain.count = stack->chain_length;
	last->frames.count = 0;
	return append(&last->frames, &stack->frames);
}

struct cb_error *cb_delegations_apply(struct cb_delegations *delegations,
				      const struct cb_allocation *call, struct cb_stack *stack,
				      bool *repeat)
{
	uint32_t id;
	CB_TRY(CB_RESERVE(&delegations->threads, delegations->threads.count + 1));
	CB_TRY(cb_map_add(&delegations->tids, &call->tid, sizeof(call->tid), &id));
	delegations->threads.count = delegations->tids.count;
	struct cb_last_call *last = &delegations->threads.items[id];
	const struct cb_function *function = stack->leaf.site->function;

	*repeat = function == last->function && call->probe != last->call.probe &&
		  same_chain(last, stack) && !other_size(&last->call, call);
	if (*repeat) {
		stack->frames.count = 0;
		return append(&stack->frames, &last->frames);
	}
	bool nested = false;
	if (last->function)
		CB_TRY(is_nested(delegations, last, call, stack, &nested));
	if (nested)
		CB_TRY(nest(last, stack));
	/* The function behind the stub comes next, and belongs to the same outer call. */
	return nested && cb_function_is_stub(function) ? NULL : remember(last, call, stack);
}

void cb_delegations_deinit(struct cb_delegations *delegations)
{
	CB_EACH (last, &delegations->threads) {
		free(last->frames.items);
		free(last->chain.items);
	}
	free(delegations->threads.items);
	cb_map_deinit(&delegations->tids);
}
