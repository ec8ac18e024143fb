#include "budget/tail_calls.h"

#include "binary/symbols.h"
#include "budget/symbols.h"
#include "passes/recover/code.h"

struct cb_tail_calls {
	const struct cb_views *views;
	bool counted; /* the input counts the entries of the matching functions */
	struct cb_symboliser symboliser;
	struct cb_code_index code;
	struct cb_map reached;	       /* the procedures that match, and those that they jump to */
	struct cb_map targets;	       /* the simple names of the latter */
	bool by_pointer, into_runtime; /* they also make jumps that cannot be followed */
	struct cb_map callers;	       /* the places that entered a matching function */
};

struct cb_error *cb_entries_counted(const struct cb_profile *profile, struct cb_pattern *pattern,
				    bool *ret)
{
	*ret = profile->scopes.count;
	for (uint32_t id = 0; *ret && id < profile->scopes.count; id++)
		CB_TRY(cb_watch_within(&(struct cb_watch){ .pattern = pattern },
				       cb_map_key(&profile->scopes, id), ret));
	return NULL;
}

static struct cb_error *site_at(struct cb_tail_calls *calls, const struct cb_module *module,
				uint64_t address, enum cb_address_kind kind,
				struct cb_module_site **ret)
{
	struct cb_dso *dso;
	CB_TRY(cb_symbolise_module(&calls->symboliser, module->path, module->build_id, &dso));
	return cb_symbolise(&calls->symboliser, dso, address, kind, ret);
}

static struct cb_error *add_pointer(struct cb_map *set, const void *pointer)
{
	return cb_map_add(set, &pointer, sizeof(pointer), &(uint32_t){ 0 });
}

/* Updates the registers that hold the result of arithmetic, one bit for each. */
static uint32_t track_computed(struct cb_code code, uint32_t computed)
{
	struct cb_effect effect;
	if (!code.arch->decode_effect(code, &effect))
		return computed;
	for (const struct cb_operand *operand = effect.operands;
	     operand < effect.operands + effect.count; operand++) {
		if (operand->kind != CB_OPERAND_REGISTER || !operand->written || operand->reg < 0)
			continue;
		computed &= ~(1u << operand->reg);
		computed |= (uint32_t)(effect.kind == CB_EFFECT_COMPUTE && operand->read)
			    << operand->reg;
	}
	return computed;
}

/* A switch jumps indirectly too, but it computes its target, or reads it from a fixed table. */
static bool jumps_by_pointer(const struct cb_procedure *procedure)
{
	const struct cb_binary *binary = procedure->dso->binary;
	struct cb_code code =
		cb_binary_code(binary, (struct cb_range){ procedure->start, procedure->size });
	struct cb_code before = code;
	uint32_t computed = 0;
	for (struct cb_instruction found; cb_code_next(&code, &found); before = code) {
		bool is_switch = found.reg >= 0
					 ? computed >> found.reg & 1
					 : binary->fixed && cb_binary_bytes(binary, found.constant,
									    &(size_t){ 0 });
		bool is_import =
			cb_is_branch_via_global(&found) && cb_binary_got_slot(binary, found.target);
		if (cb_is_jump(&found) && !found.direct && !is_switch && !is_import)
			return true;
		computed = track_computed(before, computed);
	}
	return false;
}

static struct cb_error *add_jump(struct cb_tail_calls *calls, const struct cb_procedure *to)
{
	CB_TRY(add_pointer(&calls->targets, to->name->form[CB_FORM_SIMPLE]));
	CB_TRY(cb_code_definition(&calls->code, &to));
	if (!cb_procedure_is_stub(to))
		return add_pointer(&calls->reached, to);
	calls->into_runtime |= to->runtime;
	return NULL;
}

static struct cb_error *follow_jumps(struct cb_tail_calls *calls)
{
	for (uint32_t id = 0; id < calls->reached.count; id++) {
		const struct cb_procedure *from =
			*(const struct cb_procedure *const *)cb_map_key(&calls->reached, id);
		struct cb_branches branches;
		CB_TRY(cb_code_branches(&calls->code, from, &branches));
		if (branches.indirect && from->dso->binary) {
			CB_TRY(cb_binary_load_got(from->dso->binary));
			calls->by_pointer |= jumps_by_pointer(from);
		}
		CB_EACH (branch, &branches)
			if (!branch->call)
				CB_TRY(add_jump(calls, branch->to));
		CB_EACH (branch, &branches.got_jumps)
			CB_TRY(add_jump(calls, branch->to));
	}
	return NULL;
}

/* A call instruction, or with no address a whole function. Has no padding. */
struct place {
	const struct cb_module *module;
	uint64_t address;
	const struct cb_name *function;
};

static struct place instruction_of(const struct cb_frame_info *info)
{
	return (struct place){ info->function.module, info->address, NULL };
}

static const struct cb_frame_info *physical_frame(const struct cb_views *views,
						  const struct cb_view *view, cb_node node)
{
	while (cb_view_info(views, view, node)->flags & CB_INLINED &&
	       view->tree.links[node].parent != CB_ROOT)
		node = view->tree.links[node].parent;
	return cb_view_info(views, view, node);
}

static struct place function_of(const struct cb_frame_info *info)
{
	return (struct place){ info->function.module, 0, info->function.name };
}

static struct cb_error *find_callers(struct cb_tail_calls *calls, const struct cb_view *view,
				     const struct cb_patterns *patterns)
{
	for (cb_node node = 1; node < view->tree.count; node++) {
		const struct cb_frame_info *info = cb_view_info(calls->views, view, node);
		cb_node parent = view->tree.links[node].parent;
		if (parent == CB_ROOT || !info->function.name ||
		    !cb_tree_self(&view->tree, node, CB_CALLS) ||
		    !cb_patterns_match(patterns, &info->function))
			continue;
		const struct place places[] = {
			instruction_of(cb_view_info(calls->views, view, parent)),
			function_of(physical_frame(calls->views, view, parent)),
		};
		for (size_t i = 0; i < CB_COUNT(places); i++)
			CB_TRY(cb_map_add(&calls->callers, &places[i], sizeof(*places),
					  &(uint32_t){ 0 }));
	}
	return NULL;
}

struct cb_error *cb_tail_calls_create(const struct cb_views *views,
				      const struct cb_patterns *patterns,
				      struct cb_tail_calls **ret)
{
	struct cb_tail_calls *calls = *ret = calloc(1, sizeof(*calls));
	if (!calls)
		return &cb_no_memory;
	calls->views = views;
	calls->symboliser.profile = views->profile;
	calls->code.symboliser = &calls->symboliser;
	calls->counted = true;
	CB_SCOPED(cb_named_symbols, symbols);
	CB_EACH (pattern, patterns) {
		if (calls->counted)
			CB_TRY(cb_entries_counted(views->profile, *pattern, &calls->counted));
		CB_TRY(cb_named_symbols_add(&symbols, views->profile, *pattern));
	}
	CB_EACH (symbol, &symbols) {
		struct cb_module_site *site;
		CB_TRY(site_at(calls, symbol->module, symbol->address, CB_EXACT_ADDRESS, &site));
		CB_TRY(add_pointer(&calls->reached, site->procedure));
	}
	CB_EACH (view, views)
		CB_TRY(find_callers(calls, view, patterns));
	return follow_jumps(calls);
}

static bool has_entered(const struct cb_tail_calls *calls, struct place place)
{
	return cb_map_find(&calls->callers, &place, sizeof(place), &(uint32_t){ 0 });
}

static struct cb_error *calls_by_pointer(struct cb_tail_calls *calls, const struct cb_event *event,
					 const struct cb_frame_info *info, bool *ret)
{
	uint64_t address;
	if (!info->function.module || !cb_frame_address(event, info, &address))
		return NULL;
	struct cb_module_site *site;
	struct cb_decoded_call call;
	CB_TRY(site_at(calls, info->function.module, address + 1, CB_RETURN_ADDRESS, &site));
	CB_TRY(cb_code_call(&calls->code, site, &call));
	*ret = call.pointer && !call.callee;
	return NULL;
}

struct cb_error *cb_tail_calls_hide(struct cb_tail_calls *calls, const struct cb_view *view,
				    cb_node node, enum cb_evidence *ret)
{
	const struct cb_frame_info *inner = cb_view_info(calls->views, view, node);
	cb_node parent = view->tree.links[node].parent;
	*ret = CB_NOT_BENEATH;
	/* A trace has a record for each call, by a jump or not. */
	if (view->event->kind == CB_EVENT_TRACE || parent == CB_ROOT ||
	    inner->kind != CB_FRAME_FUNCTION || inner->flags & CB_INLINED)
		return NULL;
	const char *const *name = &inner->function.name->form[CB_FORM_SIMPLE];
	bool is_target = cb_map_find(&calls->targets, name, sizeof(*name), &(uint32_t){ 0 });
	bool may_be_target =
		is_target || (calls->into_runtime && cb_frame_in_runtime_module(inner));
	const struct cb_frame_info *outer = cb_view_info(calls->views, view, parent);
	/* A frame that was put back after a chain of jumps has no call instruction of its own. */
	bool vague = outer->flags & CB_INDIRECT || !(outer->flags & CB_HAS_ADDRESS);
	if (!calls->counted) {
		if (may_be_target && !vague)
			CB_TRY(calls_by_pointer(calls, view->event, outer, &vague));
		*ret = may_be_target && vague ? CB_MAYBE_TAIL_CALLED : CB_NOT_BENEATH;
	} else if (outer->flags & CB_HAS_ADDRESS && has_entered(calls, instruction_of(outer))) {
		*ret = is_target			    ? CB_TAIL_CALLED
		       : may_be_target || calls->by_pointer ? CB_MAYBE_TAIL_CALLED
							    : CB_NOT_BENEATH;
	} else if (is_target && vague &&
		   has_entered(calls, function_of(physical_frame(calls->views, view, parent)))) {
		*ret = CB_MAYBE_TAIL_CALLED;
	}
	return NULL;
}

void cb_tail_calls_destroy(struct cb_tail_calls *calls)
{
	if (!calls)
		return;
	cb_map_deinit(&calls->reached);
	cb_map_deinit(&calls->targets);
	cb_map_deinit(&calls->callers);
	cb_code_index_deinit(&calls->code);
	cb_symboliser_deinit(&calls->symboliser);
	free(calls);
}
