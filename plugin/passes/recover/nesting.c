#include "passes/recover/nesting.h"

static bool same_chain(const struct cb_prior_hit *last, const struct cb_sampled_stack *stack)
{
	return cb_prior_hit_has_chain(last, stack->chain,
				      stack->chain_length * sizeof(*stack->chain));
}

static bool other_size(const struct cb_allocator_hit *a, const struct cb_allocator_hit *b)
{
	return a->sized && b->sized && a->bytes != b->bytes;
}

/* A hit is nested if it has the outer call's return address, or one inside an allocator. */
static struct cb_error *nested_by_caller(struct cb_code_index *code,
					 const struct cb_prior_hit *last,
					 const struct cb_allocator_hit *call,
					 const struct cb_sampled_stack *stack, bool *ret)
{
	if (stack->caller.address != last->hit.caller) {
		bool whole = stack->chain_length && stack->chain[0].address == last->hit.caller;
		*ret = stack->caller.site->procedure->name->allocator &&
		       (whole || same_chain(last, stack) || cb_stack_is_broken(stack));
		return NULL;
	}
	/* A pointer or a wrapper can reach two allocators in turn from one call site. */
	struct cb_decoded_call outer;
	CB_TRY(cb_code_call(code, stack->caller.site, &outer));
	bool direct = outer.callee && outer.callee->name->allocator;
	*ret = same_chain(last, stack) && (direct || !other_size(&last->hit, call));
	return NULL;
}

static bool reaches_malloc_only_by(const struct cb_branches *branches,
				   const struct cb_procedure *outer)
{
	bool allocates = false;
	CB_EACH (branch, branches) {
		if (!branch->to->name->allocator)
			continue;
		if (!cb_same_name(branch->to, outer) &&
		    (cb_is_new(branch->to->name) || cb_is_allocator(branch->to->name, "malloc")))
			return false;
		allocates = true;
	}
	return allocates;
}

/* With no return address, two calls from one function have the same chain as one call inside
 * another. They differ only in whether that function could have made the second call itself. */
static struct cb_error *nested_by_chain(struct cb_nesting *nesting, const struct cb_prior_hit *last,
					const struct cb_sampled_stack *stack, bool *ret)
{
	*ret = false;
	if (cb_stack_is_broken(stack)) {
		*ret = cb_is_allocator(last->hit.function->name, "posix_memalign");
		return NULL;
	}
	if (!same_chain(last, stack))
		return NULL;
	struct cb_decoded_call owner;
	struct cb_branches branches = { 0 };
	CB_TRY(cb_code_call(nesting->code, stack->chain_start.site, &owner));
	if (owner.callee)
		CB_TRY(cb_code_branches(nesting->code, owner.callee, &branches));
	*ret = reaches_malloc_only_by(&branches, last->hit.function);
	nesting->doubtful += !*ret;
	return NULL;
}

static struct cb_error *is_nested(struct cb_nesting *nesting, const struct cb_prior_hit *last,
				  const struct cb_allocator_hit *call,
				  const struct cb_sampled_stack *stack, bool *ret)
{
	*ret = false;
	/* A pair that cb_delegation() does not know, such as musl's calloc and malloc, shows by the
	 * return address. */
	bool called = stack->caller.site &&
		      cb_same_code(stack->caller.site->procedure, last->hit.function);
	enum cb_delegation delegation =
		cb_delegation(last->hit.function->info, stack->leaf.site->procedure->info);
	if (delegation == CB_NEVER && !(called && last->hit.caller))
		return NULL;
	if (stack->caller.site && last->hit.caller)
		return nested_by_caller(nesting->code, last, call, stack, ret);
	if (delegation == CB_SOMETIMES)
		return nested_by_chain(nesting, last, stack, ret);
	*ret = same_chain(last, stack) || cb_stack_is_broken(stack);
	return NULL;
}

static bool is_allocators_code(const struct cb_procedure *procedure,
			       const struct cb_allocator_family *family)
{
	return procedure->runtime || procedure->name->family ||
	       (family->internals && cb_contains_any(procedure->name->raw, family->internals));
}

/* A chain may lack the caller, so the next call from the same function has the same chain. So has
 * one from any library function that this calls. */
static bool may_be_beneath(const struct cb_prior_hit *last, const struct cb_sampled_stack *stack)
{
	const struct cb_module_site *site = stack->caller.site;
	const struct cb_procedure *caller = site->procedure;
	uint64_t last_site = last->hit.caller - stack->caller.address + site->address;
	return (same_chain(last, stack) || cb_stack_is_broken(stack)) &&
	       !cb_range_holds((struct cb_range){ caller->start, caller->size }, last_site - 1) &&
	       (caller->dso == last->hit.function->dso ||
		caller->dso == stack->leaf.site->procedure->dso);
}

/* The functions of an allocator's own interface call each other in ways that no table could keep
 * up with. So a hit belongs to the last one if that call's return address is still on the stack. */
static struct cb_error *is_inside_interface(struct cb_code_index *code,
					    const struct cb_prior_hit *last,
					    const struct cb_allocator_hit *call,
					    const struct cb_sampled_stack *stack, bool *ret)
{
	const struct cb_procedure *outer = last->hit.function, *inner = stack->leaf.site->procedure;
	const struct cb_allocator_family *family = inner->name->family;
	if (family == &cb_standard_allocators)
		family = outer->name->family;
	*ret = false;
	if (!family || family == &cb_standard_allocators || !stack->caller.site ||
	    !last->hit.caller || cb_same_code(outer, inner))
		return NULL;
	if (stack->caller.address == last->hit.caller)
		return nested_by_caller(code, last, call, stack, ret);
	*ret = may_be_beneath(last, stack);
	for (size_t i = 0; i < stack->chain_length; i++)
		*ret |= stack->chain[i].address == last->hit.caller;
	*ret &= is_allocators_code(stack->caller.site->procedure, family);
	return NULL;
}

/* Two probes see one call if they are on one function, or on two of one name of which the first
 * only jumps to the second, as musl's realloc does. */
static bool is_repeat(const struct cb_prior_hit *last, const struct cb_allocator_hit *call,
		      const struct cb_sampled_stack *stack)
{
	const struct cb_procedure *function = stack->leaf.site->procedure;
	if (!last->hit.function || !same_chain(last, stack) || other_size(&last->hit, call))
		return false;
	if (function == last->hit.function)
		return call->probe != last->hit.probe;
	return function->name->allocator && !function->name->scoped &&
	       cb_same_name(function, last->hit.function) &&
	       !cb_procedure_is_stub(last->hit.function) && last->hit.caller &&
	       last->hit.caller == stack->caller.address;
}

struct cb_error *cb_nesting_apply(struct cb_nesting *nesting, uint64_t tid,
				  const struct cb_allocator_hit *call,
				  struct cb_sampled_stack *stack, bool *repeat)
{
	struct cb_prior_hit *last;
	struct cb_frames *frames = &stack->frames;
	CB_TRY(cb_prior_hit_of(&nesting->prior_hits, tid, &last));
	*repeat = is_repeat(last, call, stack);
	bool nested = false;
	if (!*repeat && last->hit.function)
		CB_TRY(is_inside_interface(nesting->code, last, call, stack, &nested));
	/* The outer call stays the last hit, since more may come from inside it. */
	if (nested) {
		frames->count = 1;
		CB_EACH (frame, &last->frames)
			CB_TRY(CB_PUSH(frames, *frame));
		return NULL;
	}
	if (!*repeat && last->hit.function)
		CB_TRY(is_nested(nesting, last, call, stack, &nested));
	const struct cb_module_site *caller = stack->caller.site;
	frames->count = nested ? 1 : frames->count;
	if (nested && caller && call->caller != last->hit.caller &&
	    !cb_same_code(caller->procedure, last->hit.function))
		CB_TRY(CB_PUSH(frames, caller->frame));
	if (!*repeat)
		CB_TRY(cb_prior_hit_replace(last, call, stack->chain,
					    stack->chain_length * sizeof(*stack->chain),
					    frames->items, frames->count, nested));
	CB_TRY(CB_RESERVE(frames, last->frames.count));
	frames->count = last->frames.count;
	memcpy(frames->items, last->frames.items, frames->count * sizeof(cb_frame));
	return NULL;
}
