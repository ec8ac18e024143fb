#include "passes/recover/code.h"

#include "binary/functions.h"
#include "binary/go_functions.h"
#include "binary/symbols.h"

struct cb_procedure_code {
	bool knows_prologue;
	enum known_branches { NO_BRANCHES, JUMPS, ALL_BRANCHES } known;
	struct cb_prologue prologue;
	struct cb_branches branches;
};

struct cb_site_code {
	bool knows_call, knows_likely_callee;
	struct cb_decoded_call call;
	struct cb_procedure *likely_callee;
};

static struct cb_error *procedure_entry(struct cb_code_index *index,
					const struct cb_procedure *procedure,
					struct cb_procedure_code **ret)
{
	if (procedure->id >= index->procedures.count) {
		CB_TRY(CB_RESERVE(&index->procedures, procedure->id + (size_t)1));
		index->procedures.count = procedure->id + (size_t)1;
	}
	*ret = &index->procedures.items[procedure->id];
	return NULL;
}

static struct cb_error *site_entry(struct cb_code_index *index, const struct cb_module_site *site,
				   struct cb_site_code **ret)
{
	CB_TRY(CB_RESERVE(&index->sites, site->id + (size_t)1));
	*ret = &index->sites.items[site->id];
	return NULL;
}

static struct cb_error *read_code(struct cb_code_index *index, const struct cb_procedure *procedure,
				  struct cb_code *ret)
{
	struct cb_range range = { procedure->start, procedure->size };
	return cb_dso_code(index->symboliser, procedure->dso, range, ret);
}

static struct cb_prologue decode_prologue(struct cb_code code)
{
	const uint64_t start = code.address;
	struct cb_prologue prologue = { .readable = code.size };
	struct cb_instruction instruction;
	bool pushed = false;
	if (code.size && !code.arch->may_set_frame(code))
		code.size = MIN(code.size, (size_t)2 * CB_LONGEST_INSTRUCTION);
	for (bool first = true; cb_code_next(&code, &instruction); first = false) {
		if (first)
			prologue.first = instruction.kind;
		if (first && instruction.kind == CB_INSN_LANDING_PAD)
			prologue.entry_end = instruction.length;
		if (code.address - instruction.length == start + prologue.entry_end)
			prologue.after_pad = instruction.kind;
		pushed |= instruction.kind == CB_INSN_SAVE_FRAME;
		if (pushed && instruction.kind == CB_INSN_SET_FRAME) {
			prologue.framed_from = code.address - start;
			break;
		}
	}
	return prologue;
}

struct cb_error *cb_code_prologue(struct cb_code_index *index, const struct cb_procedure *procedure,
				  struct cb_prologue *ret)
{
	struct cb_procedure_code *entry;
	CB_TRY(procedure_entry(index, procedure, &entry));
	if (!entry->knows_prologue) {
		struct cb_code code;
		CB_TRY(read_code(index, procedure, &code));
		entry->prologue = decode_prologue(code);
		entry->knows_prologue = true;
	}
	*ret = entry->prologue;
	return NULL;
}

static struct cb_error *callee_in_slot(struct cb_code_index *index, struct cb_dso *dso,
				       uint64_t address, struct cb_procedure **ret)
{
	if (!dso->binary)
		return NULL;
	CB_TRY(cb_binary_load_got(dso->binary));
	const struct cb_got_slot *slot = cb_binary_got_slot(dso->binary, address);
	return slot ? cb_symbolise_slot(index->symboliser, dso, slot, ret) : NULL;
}

struct cb_error *cb_code_definition(struct cb_code_index *index, const struct cb_procedure **callee)
{
	const struct cb_procedure *stub = *callee;
	struct cb_binary *binary = stub->dso->binary;
	if (!cb_procedure_is_stub(stub) || stub->runtime || !binary)
		return NULL;
	struct cb_code code;
	uint64_t address;
	CB_TRY(read_code(index, stub, &code));
	CB_TRY(cb_binary_load_got(binary));
	const struct cb_got_slot *slot =
		cb_code_is_stub(code, &address) ? cb_binary_got_slot(binary, address) : NULL;
	struct cb_procedure *own = NULL;
	if (slot && slot->definition)
		CB_TRY(cb_symbolise_target(index->symboliser, stub->dso, slot->definition, &own));
	if (own && cb_same_name(own, stub))
		*callee = own;
	return NULL;
}

struct exit {
	struct cb_instruction instruction;
	uint64_t end;
};

struct exits {
	struct exit *items;
	size_t count, capacity;
};

static void exits_deinit(struct exits *exits)
{
	free(exits->items);
}

static struct cb_error *find_exits(struct cb_code code, struct cb_branches *branches,
				   struct exits *exits)
{
	const struct cb_range range = { code.address, code.size };
	for (struct cb_instruction branch; cb_code_next(&code, &branch);) {
		if (!cb_is_branch(&branch))
			continue;
		branches->indirect |= !branch.direct;
		branches->via_global |= cb_is_branch_via_global(&branch);
		bool recursive = branch.kind == CB_INSN_CALL && branch.target == range.start;
		if (branch.direct ? recursive || !cb_range_holds(range, branch.target)
				  : cb_is_jump(&branch) && cb_is_branch_via_global(&branch))
			CB_TRY(CB_PUSH(exits, (struct exit){ branch, code.address }));
	}
	return NULL;
}

static struct cb_error *decode_branches(struct cb_code_index *index,
					const struct cb_procedure *procedure,
					enum known_branches wanted, struct cb_branches *branches)
{
	struct cb_code code;
	branches->count = branches->got_jumps.count = 0;
	CB_TRY(read_code(index, procedure, &code));
	branches->readable = code.size;
	if (cb_procedure_is_stub(procedure))
		return NULL;
	/* Symbolising a target reuses the buffer of cb_dso_code(), so decode everything first. */
	CB_SCOPED(exits, exits);
	CB_TRY(find_exits(code, branches, &exits));
	CB_EACH (exit, &exits) {
		struct cb_branch branch = { .end = exit->end,
					    .call = exit->instruction.kind == CB_INSN_CALL };
		if (branch.call && wanted == JUMPS)
			continue;
		if (!exit->instruction.direct) {
			CB_TRY(callee_in_slot(index, procedure->dso, exit->instruction.target,
					      &branch.to));
			if (branch.to)
				CB_TRY(CB_PUSH(&branches->got_jumps, branch));
			continue;
		}
		CB_TRY(cb_symbolise_target(index->symboliser, procedure->dso,
					   exit->instruction.target, &branch.to));
		/* A jump to code with no name is most likely to the function's own cold part. */
		if (branch.to &&
		    (branch.call || !branch.to->name->unknown || !branch.to->dso->path))
			CB_TRY(CB_PUSH(branches, branch));
	}
	return NULL;
}

static struct cb_error *get_branches(struct cb_code_index *index,
				     const struct cb_procedure *procedure,
				     enum known_branches wanted, struct cb_branches *ret)
{
	struct cb_procedure_code *entry;
	CB_TRY(procedure_entry(index, procedure, &entry));
	if (entry->known < wanted) {
		CB_TRY(decode_branches(index, procedure, wanted, &entry->branches));
		entry->known = wanted;
	}
	*ret = entry->branches;
	return NULL;
}

struct cb_error *cb_code_branches(struct cb_code_index *index, const struct cb_procedure *procedure,
				  struct cb_branches *ret)
{
	return get_branches(index, procedure, ALL_BRANCHES, ret);
}

struct cb_error *cb_code_jumps(struct cb_code_index *index, const struct cb_procedure *procedure,
			       struct cb_branches *ret)
{
	return get_branches(index, procedure, JUMPS, ret);
}

enum call_kind { DIRECT, INDIRECT, VIA_REGISTER };

static bool is_call(const struct cb_instruction *instruction, enum call_kind kind)
{
	return instruction->kind == CB_INSN_CALL && instruction->direct == (kind == DIRECT) &&
	       (kind != VIA_REGISTER || instruction->reg != CB_NO_REGISTER);
}

/* Sets *ret to the longest call of a kind that the code before a site can be read to end in. If
 * there is none, *ret is no call. */
static struct cb_error *call_before(struct cb_code_index *index, const struct cb_module_site *site,
				    enum call_kind kind, struct cb_instruction *ret)
{
	const struct cb_dso *dso = site->procedure->dso;
	size_t longest = dso->arch ? dso->arch->longest_call : 0;
	struct cb_range range = { site->address - longest, longest };
	struct cb_code code;
	CB_TRY(cb_dso_code(index->symboliser, dso, range, &code));
	bool whole = longest && code.size == longest;
	if (whole && kind == DIRECT)
		code = cb_code_after(code, longest - dso->arch->direct_call);
	for (; whole && code.size; code = cb_code_after(code, 1))
		if (code.arch->decode(code, ret) && is_call(ret, kind) && ret->length == code.size)
			return NULL;
	ret->kind = CB_INSN_OTHER;
	return NULL;
}

/* Decodes backwards, which costs the same in any function. The bytes may decode as either kind of
 * call, so a direct one counts only if it leads to a function. */
static struct cb_error *decode_call(struct cb_code_index *index, const struct cb_module_site *site,
				    struct cb_decoded_call *call)
{
	struct cb_dso *dso = site->procedure->dso;
	struct cb_instruction direct, indirect;
	CB_TRY(call_before(index, site, DIRECT, &direct));
	if (direct.kind == CB_INSN_CALL)
		CB_TRY(cb_symbolise_target(index->symboliser, dso, direct.target, &call->callee));
	if (call->callee)
		return NULL;
	CB_TRY(call_before(index, site, INDIRECT, &indirect));
	if (indirect.kind != CB_INSN_CALL)
		return NULL;
	bool global = cb_is_branch_via_global(&indirect);
	call->pointer = global ? CB_GLOBAL_POINTER : CB_ANY_POINTER;
	return global ? callee_in_slot(index, dso, indirect.target, &call->callee) : NULL;
}

struct cb_error *cb_code_call(struct cb_code_index *index, const struct cb_module_site *site,
			      struct cb_decoded_call *ret)
{
	struct cb_site_code *entry;
	CB_TRY(site_entry(index, site, &entry));
	if (!entry->knows_call)
		CB_TRY(decode_call(index, site, &entry->call));
	entry->knows_call = true;
	*ret = entry->call;
	return NULL;
}

static struct cb_error *find_likely_callee(struct cb_code_index *index,
					   const struct cb_module_site *site,
					   struct cb_procedure **ret)
{
	const struct cb_procedure *procedure = site->procedure;
	struct cb_range range = { procedure->start,
				  procedure->size ? site->address - procedure->start : 0 };
	/* Most calls through a pointer read it from memory, which spares decoding the function. */
	struct cb_instruction last;
	CB_TRY(call_before(index, site, VIA_REGISTER, &last));
	if (last.kind != CB_INSN_CALL)
		return NULL;
	struct cb_code code;
	CB_TRY(cb_dso_code(index->symboliser, procedure->dso, range, &code));
	uint64_t loaded[CB_MOST_REGISTERS] = { 0 };
	while (cb_code_next(&code, &last))
		if (last.kind == CB_INSN_LOAD)
			loaded[last.reg] = last.target;
	if (last.kind != CB_INSN_CALL || last.reg == CB_NO_REGISTER || !loaded[last.reg])
		return NULL;
	return callee_in_slot(index, procedure->dso, loaded[last.reg], ret);
}

struct cb_error *cb_code_likely_callee(struct cb_code_index *index,
				       const struct cb_module_site *site, struct cb_procedure **ret)
{
	struct cb_site_code *entry;
	CB_TRY(site_entry(index, site, &entry));
	if (!entry->knows_likely_callee)
		CB_TRY(find_likely_callee(index, site, &entry->likely_callee));
	entry->knows_likely_callee = true;
	*ret = entry->likely_callee;
	return NULL;
}

/* Go's compiler gives a frame to each function that makes a call, but before 1.21 with no push. The
 * functions that are written in assembly end in .abi0. */
static bool is_compiled_go(const struct cb_procedure *procedure)
{
	const char *name = procedure->name->form[CB_FORM_SIMPLE];
	return strchr(name, '.') && !cb_ends_with(name, ".abi0") && procedure->dso->binary &&
	       cb_binary_is_go(procedure->dso->binary);
}

static struct cb_error *has_frame(struct cb_code_index *index, const struct cb_module_site *site,
				  bool *ret)
{
	const struct cb_procedure *procedure = site->procedure;
	struct cb_prologue prologue;
	CB_TRY(cb_code_prologue(index, procedure, &prologue));
	*ret = !prologue.readable || procedure->name->stage == CB_STAGE_COLD ||
	       (site->kind == CB_RETURN_ADDRESS && !prologue.framed_from &&
		is_compiled_go(procedure));
	if (*ret || !prologue.framed_from ||
	    site->address - procedure->start < prologue.framed_from)
		return NULL;
	/* arm64's epilogues are longer, and its unwind tables follow them exactly. */
	struct cb_binary *binary = procedure->dso->binary;
	struct cb_unwind_rules rules;
	if (site->kind == CB_EXACT_ADDRESS && binary && binary->arch &&
	    binary->arch->unwind->links) {
		CB_TRY(cb_binary_load_unwind(binary));
		*ret = !cb_unwind_rules_at(&binary->unwind, site->address, &rules) ||
		       !cb_unwind_is_leaf(&rules);
		return NULL;
	}
	struct cb_code code = { 0 };
	struct cb_range range = { site->address, CB_LONGEST_INSTRUCTION };
	struct cb_instruction next;
	if (site->kind == CB_EXACT_ADDRESS)
		CB_TRY(cb_dso_code(index->symboliser, procedure->dso, range, &code));
	*ret = !cb_code_next(&code, &next) || next.kind != CB_INSN_RETURN;
	return NULL;
}

struct cb_error *cb_code_find_frame(struct cb_code_index *index, const struct cb_module_site *site)
{
	bool framed;
	CB_TRY(has_frame(index, site, &framed));
	CB_TRY(CB_RESERVE(&index->framed, site->id + (size_t)1));
	index->framed.items[site->id] = framed ? CB_YES : CB_NO;
	return NULL;
}

void cb_code_index_deinit(struct cb_code_index *index)
{
	CB_EACH (entry, &index->procedures) {
		free(entry->branches.items);
		free(entry->branches.got_jumps.items);
	}
	free(index->procedures.items);
	free(index->sites.items);
	free(index->framed.items);
}

bool cb_branches_reach(const struct cb_branches *branches, const struct cb_procedure *to)
{
	CB_EACH (branch, branches)
		if (cb_same_name(branch->to, to))
			return true;
	return false;
}
