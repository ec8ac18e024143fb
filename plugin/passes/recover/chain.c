/* A frame-pointer chain holds the return address of each function that has set up a frame. If a
 * function has none, its caller is missing from the chain. The call instruction before the next
 * return address then names that caller. */
#include "passes/recover/chain.h"

struct chain_walk {
	struct cb_stack_builder *builder;
	struct cb_code_index *code;
	const struct cb_stack_sample *sample;
	struct cb_sampled_stack *stack;
	const struct cb_stack_address *next, *end;
	struct cb_stack_walk pass;
};

static inline struct cb_error *resolve(struct chain_walk *walk, uint64_t address,
				       enum cb_address_kind kind, struct cb_pc *ret)
{
	return cb_symbolise_address(walk->builder->process, address, kind, ret);
}

/* Says whether the next address is where the function at `site` itself returns to. */
static inline struct cb_error *check_frame(struct chain_walk *walk,
					   const struct cb_module_site *site)
{
	bool own_return = walk->sample->method == CB_STACK_COPY;
	if (!walk->builder->recover)
		walk->pass.inner = NULL;
	else if (!own_return)
		CB_TRY(cb_code_has_frame(walk->code, site, &own_return));
	walk->pass.flags &= own_return ? ~0u : ~(unsigned)CB_EDGE_OWN_RETURN;
	return NULL;
}

static inline struct cb_error *add_site(struct chain_walk *walk, const struct cb_module_site *site)
{
	CB_TRY(cb_stack_add_site(&walk->pass, site));
	return check_frame(walk, site);
}

static struct cb_error *add_address(struct chain_walk *walk, uint64_t address,
				    enum cb_address_kind kind)
{
	struct cb_pc pc;
	CB_TRY(resolve(walk, address, kind, &pc));
	return add_site(walk, pc.site);
}

static bool only_calls(const struct cb_branches *branches)
{
	CB_EACH (branch, branches)
		if (!branch->call)
			return false;
	return true;
}

/* Whether this hit shows that the chain starts with the probed function's own return address. */
static struct cb_error *starts_with_caller(struct chain_walk *walk, enum cb_answer *ret)
{
	const struct cb_procedure *probed = walk->pass.inner;
	struct cb_pc first;
	CB_TRY(resolve(walk, walk->next->address, CB_RETURN_ADDRESS, &first));
	*ret = CB_UNSURE;
	if (walk->sample->probe.caller) {
		if (first.site->procedure != probed)
			*ret = CB_YES;
		return NULL;
	}
	struct cb_decoded_call call;
	CB_TRY(cb_code_call(walk->code, first.site, &call));
	if (!call.callee)
		return NULL;
	bool called = cb_stands_for(call.callee, probed);
	struct cb_branches branches;
	CB_TRY(cb_code_branches(walk->code, called ? probed : call.callee, &branches));
	if (called && !cb_branches_reach(&branches, probed))
		*ret = CB_YES;
	else if (!called && cb_branches_reach(&branches, probed) && only_calls(&branches))
		*ret = CB_NO;
	return NULL;
}

/* Whether the kernel added the probed function's return address to the chain. In direct recursion
 * the chain looks the same either way, so the answer is learnt from other hits, and kept. */
static struct cb_error *chain_has_caller(struct chain_walk *walk,
					 const struct cb_prologue *prologue, bool *ret)
{
	const struct cb_stack_sample *sample = walk->sample;
	uint64_t caller = sample->probe.caller;
	*ret = sample->method == CB_STACK_COPY && walk->next != walk->end;
	if (sample->method != CB_STACK_FRAME_POINTERS || !sample->probe.uprobe ||
	    (sample->arch && sample->arch->unwind->links) || walk->next == walk->end)
		return NULL;
	if (!prologue->readable) {
		*ret = caller == walk->next->address;
		return NULL;
	}
	bool past_pad = walk->stack->leaf.site->address != walk->pass.inner->start;
	enum cb_instruction_kind probed = past_pad ? prologue->after_pad : prologue->first;
	if (probed != CB_INSN_SAVE_FRAME && probed != CB_INSN_LANDING_PAD)
		return NULL;
	enum cb_answer *answer = probed == CB_INSN_SAVE_FRAME ? &walk->builder->adds_caller_at_push
							      : &walk->builder->adds_caller_at_pad;
	if (caller && caller != walk->next->address)
		*answer = CB_NO;
	if (*answer == CB_UNSURE)
		CB_TRY(starts_with_caller(walk, answer));
	*ret = *answer == CB_YES;
	return NULL;
}

/* `run` puts one probe on a function with several names, so the call has to tell them apart. */
static struct cb_error *name_leaf_by_call(struct chain_walk *walk)
{
	struct cb_sampled_stack *stack = walk->stack;
	const struct cb_hooked_name probed = { .raw = walk->pass.inner->name->raw };
	struct cb_entry *entry;
	stack->frames.count = 0;
	CB_TRY(cb_stack_add_entry(&walk->pass, stack->leaf.site, probed, stack->caller.site,
				  &entry));
	stack->leaf.site = entry->site;
	stack->frames.items[0] = stack->leaf.site->frame;
	return NULL;
}

/* At a function's entry its frame is not set up yet, so the return address has to come from the
 * probe's arguments or from the kernel. */
static struct cb_error *add_caller_at_entry(struct chain_walk *walk)
{
	struct cb_sampled_stack *stack = walk->stack;
	struct cb_prologue prologue;
	CB_TRY(cb_code_prologue(walk->code, walk->pass.inner, &prologue));
	if (!walk->pass.inner->name->unknown &&
	    stack->leaf.site->address - walk->pass.inner->start > prologue.entry_end)
		return NULL;
	bool in_chain;
	CB_TRY(chain_has_caller(walk, &prologue, &in_chain));
	uint64_t caller = in_chain ? walk->next++->address : walk->sample->probe.caller;
	stack->at_entry = true;
	stack->chain = walk->next;
	stack->chain_length = (size_t)(walk->end - walk->next);
	if (stack->chain_length)
		CB_TRY(resolve(walk, walk->next->address, CB_RETURN_ADDRESS, &stack->chain_start));

	walk->pass.flags = CB_EDGE_AT_LEAF | (caller ? CB_EDGE_OWN_RETURN : 0);
	if (!caller)
		return NULL;
	CB_TRY(resolve(walk, caller, CB_RETURN_ADDRESS, &stack->caller));
	if (walk->sample->probe.symbol_crc && walk->pass.inner->name->allocator &&
	    walk->pass.inner->name->family == &cb_standard_allocators)
		CB_TRY(name_leaf_by_call(walk));
	return add_site(walk, stack->caller.site);
}

static struct cb_error *add_leaf(struct chain_walk *walk, bool probe)
{
	uint64_t ip = walk->next++->address, returning = walk->sample->probe.function;
	CB_TRY(resolve(walk, returning ? returning : ip, CB_EXACT_ADDRESS, &walk->stack->leaf));
	if (probe)
		CB_TRY(cb_symbolise_probe(walk->code->symboliser, walk->stack->leaf.site,
					  walk->sample->probe.symbol_crc));
	const struct cb_module_site *leaf = walk->stack->leaf.site;
	CB_TRY(cb_stack_add_leaf(&walk->pass, leaf->procedure, leaf->frame, probe));
	if (!walk->sample->link || !walk->builder->recover)
		CB_TRY(check_frame(walk, leaf));
	if (returning) {
		walk->pass.flags |= CB_EDGE_OWN_RETURN;
		return add_address(walk, ip, CB_RETURN_ADDRESS);
	}
	return walk->builder->recover && probe && walk->sample->in_user_code
		       ? add_caller_at_entry(walk)
		       : NULL;
}

struct cb_error *cb_stack_build(struct cb_stack_builder *builder,
				const struct cb_stack_sample *sample,
				const struct cb_callchain *chain, bool whole,
				struct cb_sampled_stack *stack)
{
	bool probe = sample->event->kind == CB_EVENT_PROBE;
	struct chain_walk walk = { builder,
				   &builder->recovery->code,
				   sample,
				   stack,
				   chain->items,
				   chain->items + chain->count,
				   .pass = { builder->recovery, .frames = &stack->frames } };
	*stack = (struct cb_sampled_stack){ .frames = stack->frames };
	stack->frames.count = 0;

	CB_TRY(add_leaf(&walk, probe));
	for (; walk.next != walk.end; walk.next++)
		CB_TRY(add_address(&walk, walk.next->address, walk.next->kind));
	/* Without a gap, the last of the runtime's frames would take the blame. */
	bool cut = sample->method == CB_STACK_COPY
			   ? !whole
			   : sample->method == CB_STACK_FRAME_POINTERS && !stack->chain_length;
	return cut && stack->at_entry && walk.pass.seeking ? cb_stack_add_gap(&walk.pass) : NULL;
}

void cb_stack_builder_set_kernel(struct cb_stack_builder *builder, const char *release)
{
	char *rest;
	unsigned long major = strtoul(release, &rest, 10);
	unsigned long minor = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;
	if (major > 6 || (major == 6 && minor >= 12))
		builder->adds_caller_at_push = CB_YES;
}
