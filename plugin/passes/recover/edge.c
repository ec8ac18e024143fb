#include "passes/recover/edge.h"

#include "sources/perf/delegation.h"

/* With more frameless functions than this beneath a call, one is taken to be the caller. */
#define MOST_HELPERS 256

/* A search of the call graph beneath `from`, through the functions that would leave no frame. */
struct edge_search {
	const struct cb_procedure *from, *to;
	bool only_jumps; /* `to` returns to the caller of `from`, so nothing between made a call */
	uint32_t mark;
	CB_ARRAY(const struct cb_procedure *) pending[2]; /* helpers, and pieces of `from` */
	size_t visited[2];
	/* What `from` itself branches to. */
	bool readable, direct, runtime, unknown, indirect;
	bool via_helper; /* another function branches to `to` */
};

static void edge_search_deinit(struct edge_search *search)
{
	free(search->pending[0].items);
	free(search->pending[1].items);
}

static bool is_own(const struct edge_search *search, const struct cb_procedure *procedure)
{
	return procedure == search->from ||
	       (cb_stage_is_piece(procedure->name->stage) && cb_same_name(procedure, search->from));
}

/* Whether a branch to `procedure` reaches `to`. One allocator may tail-call another. */
static bool leads_to(const struct cb_procedure *procedure, const struct cb_procedure *to)
{
	if (procedure->name->allocator && to->name->allocator)
		return true;
	return cb_same_name(procedure, to) && !procedure->name->placement == !to->name->placement;
}

static struct cb_error *enqueue(struct cb_recovery *recovery, struct edge_search *search,
				const struct cb_procedure *procedure)
{
	CB_TRY(CB_RESERVE(&recovery->visits, procedure->id + (size_t)1));
	uint32_t *visit = &recovery->visits.items[procedure->id];
	if (*visit == search->mark)
		return NULL;
	*visit = search->mark;
	return CB_PUSH(&search->pending[is_own(search, procedure)], procedure);
}

static struct cb_error *visit(struct cb_recovery *recovery, struct edge_search *search,
			      const struct cb_procedure *procedure)
{
	bool first = procedure == search->from, own = is_own(search, procedure);
	struct cb_branches branches;
	struct cb_prologue prologue = { 0 };
	if (!first && !search->only_jumps)
		CB_TRY(cb_code_prologue(&recovery->code, procedure, &prologue));
	/* Had a function with a frame made a call, that frame would show. */
	bool only_jumps = search->only_jumps || prologue.framed_from;
	CB_TRY((only_jumps && !own ? cb_code_jumps : cb_code_branches)(&recovery->code, procedure,
								       &branches));
	search->readable |= first && branches.readable;
	search->indirect |= own && branches.indirect;
	search->runtime |= own && branches.via_global;
	CB_EACH (branch, &branches) {
		const struct cb_procedure *next = branch->to;
		bool possible = !(branch->call && only_jumps);
		if (leads_to(next, search->to)) {
			search->direct |= own;
			search->via_helper |= !own && possible;
		} else if (next->runtime || !next->dso->path) {
			search->runtime |= own;
		} else if (next->name->unknown || cb_procedure_is_stub(next)) {
			search->unknown |= own && possible;
		} else if (possible) {
			CB_TRY(enqueue(recovery, search, next));
		}
	}
	return NULL;
}

static bool conclude(const struct edge_search *search)
{
	if (search->via_helper || search->direct)
		return search->via_helper;
	/* Runtime functions in between do no harm, since blame passes through them anyway. */
	bool explained = search->runtime || (search->indirect && !search->to->runtime);
	return search->readable && !cb_procedure_is_stub(search->from) &&
	       (search->unknown || !explained);
}

/* Breadth first, and the function's own pieces before all else. If they leave a doubt, no helper
 * can remove it, so the search ends. NULL at the end. */
static const struct cb_procedure *next_to_visit(struct edge_search *search)
{
	bool own = search->visited[true] < search->pending[true].count;
	search->via_helper |= search->visited[false] >= MOST_HELPERS;
	if (!own && (conclude(search) || search->visited[own] == search->pending[own].count))
		return NULL;
	return search->pending[own].items[search->visited[own]++];
}

/* Sets *ret to whether one of the program's own functions may have run between two others and
 * left no frame. */
static struct cb_error *helper_may_hide(struct cb_recovery *recovery,
					const struct cb_procedure *from,
					const struct cb_procedure *to, bool only_jumps, bool *ret)
{
	const uint32_t key[] = { from->id, to->id, only_jumps };
	uint32_t id;
	CB_TRY(cb_map_add(&recovery->searches, key, sizeof(key), &id));
	if (id == recovery->results.count) {
		CB_SCOPED(edge_search, search);
		search = (struct edge_search){ from, to, only_jumps, .mark = id + 1 };
		CB_TRY(enqueue(recovery, &search, from));
		for (const struct cb_procedure *next; (next = next_to_visit(&search));)
			CB_TRY(visit(recovery, &search, next));
		CB_TRY(CB_PUSH(&recovery->results, conclude(&search)));
	}
	*ret = recovery->results.items[id];
	return NULL;
}

/* A call through a pointer does not say where it went. Sets *ret to whether that may be one of the
 * program's own functions, which then jumped to `inner`. */
static struct cb_error *pointer_may_hide(struct cb_recovery *recovery,
					 const struct cb_module_site *outer,
					 const struct cb_decoded_call *call,
					 const struct cb_procedure *inner, bool at_leaf, bool *ret)
{
	/* The runtime's pointers lead to itself, except for callbacks such as qsort's. */
	*ret = !outer->procedure->runtime || (at_leaf && call->pointer != CB_GLOBAL_POINTER);
	struct cb_procedure *likely = NULL;
	if (*ret && (at_leaf || inner->runtime))
		CB_TRY(cb_code_likely_callee(&recovery->code, outer, &likely));
	*ret &= !likely || !(likely->runtime || cb_same_name(likely, inner));
	return NULL;
}

bool cb_stands_for(const struct cb_procedure *callee, const struct cb_procedure *inner)
{
	bool by_name = cb_procedure_is_stub(callee) || inner->name_only ||
		       cb_stage_is_piece(inner->name->stage);
	return cb_same_code(callee, inner) || (by_name && cb_same_name(callee, inner));
}

/* Whether `callee`, which the inner function returns for, is another that left by a tail call. */
static bool made_tail_call(const struct cb_procedure *callee, const struct cb_procedure *inner)
{
	if (cb_stands_for(callee, inner))
		return false;
	if (callee->name->unknown)
		return callee->dso->path && !callee->runtime && !inner->name->unknown;
	/* libc has several names for one function. */
	bool alias = cb_procedure_is_stub(callee) && !callee->name->scoped && callee->runtime &&
		     inner->runtime;
	return !alias || cb_delegation(callee->info, inner->info) != CB_NEVER;
}

static struct cb_error *find_missing(struct cb_recovery *recovery,
				     const struct cb_module_site *outer,
				     const struct cb_procedure *inner, unsigned flags,
				     struct cb_missing *ret)
{
	bool own_return = flags & CB_EDGE_OWN_RETURN;
	if (!outer->procedure->dso->path)
		return NULL;
	struct cb_decoded_call call;
	CB_TRY(cb_code_call(&recovery->code, outer, &call));
	const struct cb_procedure *callee = call.callee;
	if (own_return && !callee)
		return call.pointer ? pointer_may_hide(recovery, outer, &call, inner,
						       flags & CB_EDGE_AT_LEAF, &ret->indirect)
				    : NULL;
	if (own_return && !made_tail_call(callee, inner))
		return NULL;
	/* A tail call hides functions that have returned, in effect. A frame-pointer chain skips
	 * ones that have not. */
	bool *hidden = own_return ? &ret->indirect : &ret->gap;
	/* Code that calls through the GOT has no direct branches, by which to rule out helpers. */
	*hidden = !callee || callee->name->unknown || (call.pointer && !own_return);
	if (*hidden)
		return NULL;
	/* The frame is another call's of the same function, or one set up in an unusual way. */
	if (cb_stands_for(callee, inner)) {
		struct cb_prologue prologue;
		CB_TRY(cb_code_prologue(&recovery->code, inner, &prologue));
		ret->callee = prologue.framed_from ? inner : NULL;
		return NULL;
	}
	CB_TRY(cb_code_definition(&recovery->code, &callee));
	ret->callee = callee;
	return inner->name->unknown ? NULL
				    : helper_may_hide(recovery, callee, inner, own_return, hidden);
}

/* If only one of the callee's branches leads to `inner`, the frame gets that branch's address, and
 * so its line and its inlined functions. */
static struct cb_error *find_frame(struct cb_recovery *recovery, const struct cb_procedure *inner,
				   bool only_jumps, struct cb_missing *missing)
{
	const struct cb_procedure *callee = missing->callee;
	missing->frame = callee->called;
	if (missing->gap || missing->indirect || callee == inner)
		return NULL;
	struct cb_branches branches;
	CB_TRY(cb_code_branches(&recovery->code, callee, &branches));
	size_t count = 0;
	uint64_t end = 0;
	CB_EACH (branch, &branches) {
		if (!(branch->call && only_jumps) && leads_to(branch->to, inner)) {
			end = branch->end;
			count++;
		}
	}
	CB_EACH (jump, &branches.got_jumps) {
		if (leads_to(jump->to, inner)) {
			end = jump->end;
			count++;
		}
	}
	struct cb_module_site *site = NULL;
	if (count == 1)
		CB_TRY(cb_symbolise(recovery->code.symboliser, callee->dso, end, CB_RETURN_ADDRESS,
				    &site));
	if (site && site->procedure == callee)
		missing->frame = site->frame;
	return NULL;
}

static struct cb_error *mark_indirect(struct cb_profile *profile, cb_frame *frame)
{
	struct cb_frame_info info = *cb_profile_info(profile, *frame);
	/* An allocator stays one frame, so that the calls within it nest. */
	info.flags |= info.function.name->allocator ? 0 : CB_INDIRECT;
	return cb_profile_frame(profile, &info, frame);
}

struct cb_error *cb_recover_uncached(struct cb_recovery *recovery,
				     const struct cb_module_site *outer,
				     const struct cb_procedure *inner, unsigned flags)
{
	struct cb_missing missing = { .outer = outer->frame };
	CB_TRY(find_missing(recovery, outer, inner, flags, &missing));
	if (missing.callee)
		CB_TRY(find_frame(recovery, inner, flags & CB_EDGE_OWN_RETURN, &missing));
	if (missing.indirect)
		CB_TRY(mark_indirect(recovery->code.symboliser->profile,
				     missing.callee ? &missing.frame : &missing.outer));
	CB_TRY(CB_RESERVE(&recovery->latest, outer->id + (size_t)1));
	recovery->latest.items[outer->id] = (struct cb_edge_memo){ inner, flags, missing };
	return NULL;
}

void cb_recovery_deinit(struct cb_recovery *recovery)
{
	cb_code_index_deinit(&recovery->code);
	cb_map_deinit(&recovery->searches);
	free(recovery->latest.items);
	free(recovery->results.items);
	free(recovery->visits.items);
}
