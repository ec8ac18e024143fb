#include "passes/wrapper_code.h"

#include "binary/functions.h"
#include "binary/symbols.h"

/* In bytes. No wrapper is longer, and the dataflow analysis takes more than linear time. */
#define LONGEST_WRAPPER 2048
/* A function that only returns its argument has fewer bytes, even at -O0. */
#define SHORTEST_WORK 32
/* How many tail calls from one wrapper to the next are followed. */
#define LONGEST_CHAIN 3

struct place {
	struct cb_binary *binary;
	uint64_t address;
};

static uint8_t argument_bit(unsigned number)
{
	return number && number <= 6 ? (uint8_t)(1u << (number - 1)) : 0;
}

uint8_t cb_size_arguments(const struct cb_watches *watches, const struct cb_function *function)
{
	static const char *const copiers[] = { "strdup", "strndup", "wcsdup", NULL };
	if (cb_is_one_of(function->name->form[CB_FORM_SIMPLE], copiers))
		return argument_bit(1);
	struct cb_size_rule rule = cb_watches_size_rule(watches, function);
	return argument_bit(rule.size) | argument_bit(rule.count);
}

/* Sets *ret to the function that starts at `place`. If none does, ret->binary stays NULL. */
static struct cb_error *body_at(struct place place, struct cb_body *ret)
{
	struct cb_binary *binary = place.binary;
	if (!binary || !binary->arch)
		return NULL;
	CB_TRY(cb_binary_load_symbols(binary));
	CB_TRY(cb_binary_load_unwind(binary));
	CB_TRY(cb_binary_load_got(binary));
	const struct cb_symbol *symbol;
	if (cb_binary_function_at(binary, place.address, &ret->range, &symbol) &&
	    ret->range.start == place.address)
		ret->binary = binary;
	return NULL;
}

/* A name that several modules export could lead to any of them. */
static struct cb_error *exported_body(struct cb_wrapper_code *code, const struct cb_name *name,
				      struct cb_body *ret)
{
	CB_AUTO_FREE char *symbol = strndup(name->raw, strcspn(name->raw, "@"));
	if (!symbol)
		return &cb_no_memory;
	struct place found = { 0 };
	CB_EACH (module, &code->profile->modules) {
		if ((*module)->runtime)
			continue;
		CB_TRY(cb_module_open(code->profile, *module));
		struct cb_binary *binary = (*module)->binary;
		uint64_t address = binary ? cb_binary_export(binary, symbol) : 0;
		if (address && found.binary && found.binary != binary)
			return NULL;
		if (address)
			found = (struct place){ binary, address };
	}
	return body_at(found, ret);
}

struct cb_error *cb_wrapper_body(struct cb_wrapper_code *code, const struct cb_event *event,
				 const struct cb_function *function, struct cb_body *ret)
{
	*ret = (struct cb_body){ 0 };
	if (function->name->stage == CB_STAGE_STUB)
		return exported_body(code, function->name, ret);
	if (!function->module || !function->has_start)
		return NULL;
	CB_TRY(cb_module_open(code->profile, function->module));
	struct place place = { .binary = function->module->binary };
	const struct cb_frame_info start = { .function = *function };
	return cb_frame_address(event, &start, &place.address) ? body_at(place, ret) : NULL;
}

/* A function that a branch leads to. Its place or its name may be unknown. */
struct cb_branch_target {
	struct place place;
	const struct cb_name *name;
	bool found, examined;
	struct cb_callee callee; /* once it is examined, and unless it is a wrapper */
};

static struct cb_error *find_target(struct cb_wrapper_code *code, struct cb_binary *binary,
				    const struct cb_instruction *branch,
				    struct cb_branch_target **ret)
{
	bool via_global = cb_is_branch_via_global(branch);
	uint64_t address = via_global || branch->direct ? branch->target : 0;
	const uint64_t key[] = { (uintptr_t)binary, address, via_global };
	CB_TRY(CB_KEYED_GET(&code->targets, key, sizeof(key), ret));
	struct cb_branch_target *target = *ret;
	if (target->found || !address)
		return NULL;
	target->found = true;
	const char *raw = NULL;
	struct cb_range entry = { address, CB_LONGEST_STUB };
	if (via_global || (cb_binary_in_plt(binary, address) &&
			   cb_code_is_stub(cb_binary_code(binary, entry), &address))) {
		const struct cb_got_slot *slot = cb_binary_got_slot(binary, address);
		raw = slot ? slot->name : NULL;
		address = slot ? slot->target : 0;
	}
	if (address) {
		target->place = (struct place){ binary, address };
		CB_TRY(cb_binary_load_symbols(binary));
		const struct cb_symbol *symbol = cb_binary_symbol_at(binary, address);
		raw = symbol && symbol->address == address ? symbol->name : NULL;
	}
	return raw ? cb_profile_name(code->profile, raw, strlen(raw), &target->name) : NULL;
}

static bool find_name(const struct cb_wrapper_code *code, const struct cb_name *name, uint32_t *ret)
{
	const char *signature = name->form[CB_FORM_SIGNATURE];
	return cb_map_find(&code->known, signature, strlen(signature), ret);
}

static enum cb_callee_kind kind_by_name(const struct cb_name *name)
{
	static const char *const hooks[] = { "mcount", "_mcount", "__fentry__", NULL };
	static const char *const returning[] = {
		"memset",  "memcpy", "memmove",	     "strcpy",	     "strncpy", "strlen",
		"strnlen", "wcslen", "__memset_chk", "__memcpy_chk", NULL,
	};
	const char *simple = name->form[CB_FORM_SIMPLE];
	return cb_is_one_of(simple, hooks)	 ? CB_CALLEE_HOOK
	       : cb_is_one_of(simple, returning) ? CB_CALLEE_RETURNS_FIRST
						 : CB_CALLEE_OTHER;
}

struct body_reading {
	struct cb_wrapper_code *code;
	const struct cb_body *body;
	unsigned jumps; /* that led here */
};

static struct cb_error *follow(struct body_reading *reading, struct cb_block_flow *ret);

/* A function that is entered and left by tail calls is on no stack, so it is classified here. */
static struct cb_error *describe_hidden(const struct body_reading *from,
					const struct cb_branch_target *target,
					struct cb_callee *ret)
{
	struct cb_body body = { 0 };
	struct cb_block_flow flow = { 0 };
	CB_TRY(target->name && !target->place.binary
		       ? exported_body(from->code, target->name, &body)
		       : body_at(target->place, &body));
	if (body.binary)
		CB_TRY(follow(&(struct body_reading){ from->code, &body, .jumps = from->jumps + 1 },
			      &flow));
	if (flow.returns && flow.sizes && !flow.stores && !flow.by_pointer)
		*ret = (struct cb_callee){ CB_CALLEE_ALLOCATES, flow.sizes, flow.fills,
					   flow.place };
	return NULL;
}

static struct cb_callee examine(const struct cb_wrapper_code *code,
				const struct cb_branch_target *target)
{
	const struct cb_name *name = target->name;
	struct cb_binary *binary = target->place.binary;
	struct cb_callee callee = { .kind = binary ? CB_CALLEE_OTHER : CB_CALLEE_POINTER };
	if (name) {
		callee.sizes =
			cb_size_arguments(code->watches, &(struct cb_function){ .name = name });
		callee.kind = callee.sizes ? CB_CALLEE_ALLOCATES : kind_by_name(name);
		if (name->allocator && name->allocator->rule.gives == CB_STORES_BLOCK)
			callee.fills = argument_bit(1);
	}
	struct cb_range start = { target->place.address, SHORTEST_WORK };
	if (callee.kind == CB_CALLEE_OTHER && binary &&
	    cb_code_returns_first(cb_binary_code(binary, start)))
		callee.kind = CB_CALLEE_RETURNS_FIRST;
	return callee;
}

static struct cb_error *describe(void *context, const struct cb_instruction *branch,
				 struct cb_callee *ret)
{
	struct body_reading *reading = context;
	struct cb_wrapper_code *code = reading->code;
	struct cb_branch_target *target;
	CB_TRY(find_target(code, reading->body->binary, branch, &target));
	uint32_t id;
	if (target->place.binary
		    ? cb_map_find(&code->known, &target->place, sizeof(target->place), &id)
		    : target->name && find_name(code, target->name, &id)) {
		*ret = code->callees.items[id];
		return NULL;
	}
	if (!target->examined)
		target->callee = examine(code, target);
	target->examined = true;
	*ret = target->callee;
	if (!cb_is_jump(branch) || (target->name && target->name->allocator))
		return NULL;
	if (ret->kind == CB_CALLEE_OTHER && reading->jumps < LONGEST_CHAIN)
		CB_TRY(describe_hidden(reading, target, ret));
	return NULL;
}

static struct cb_error *follow(struct body_reading *reading, struct cb_block_flow *ret)
{
	const struct cb_body *body = reading->body;
	*ret = (struct cb_block_flow){ 0 };
	if (body->range.size > LONGEST_WRAPPER)
		return NULL;
	const struct cb_callees callees = { describe, reading };
	return cb_follow_blocks(cb_binary_code(body->binary, body->range), &callees, ret);
}

struct cb_error *cb_wrapper_follow(struct cb_wrapper_code *code, const struct cb_body *body,
				   struct cb_block_flow *ret)
{
	return follow(&(struct body_reading){ .code = code, .body = body }, ret);
}

struct cb_error *cb_wrapper_result_is_read(struct cb_wrapper_code *code,
					   const struct cb_body *caller,
					   const struct cb_body *callee, const struct cb_name *name,
					   bool *ret)
{
	*ret = false;
	struct cb_code rest = cb_binary_code(caller->binary, caller->range);
	for (struct cb_instruction call; !*ret && cb_code_next(&rest, &call);) {
		if (call.kind != CB_INSN_CALL)
			continue;
		struct cb_branch_target *target =
			&(struct cb_branch_target){ .place = { caller->binary, call.target } };
		if (!call.direct || cb_binary_in_plt(caller->binary, call.target))
			CB_TRY(find_target(code, caller->binary, &call, &target));
		bool leads_there = target->place.binary
					   ? target->place.binary == callee->binary &&
						     target->place.address == callee->range.start
					   : target->name && !strcmp(target->name->raw, name->raw);
		*ret = leads_there && cb_code_reads_result(rest);
	}
	return NULL;
}

static struct cb_error *add_key(struct cb_wrapper_code *code, const void *key, size_t length,
				struct cb_block_flow flow)
{
	uint32_t id;
	CB_TRY(cb_map_add(&code->known, key, length, &id));
	CB_TRY(CB_RESERVE(&code->callees, code->known.count));
	struct cb_callee *callee = &code->callees.items[id];
	*callee = (struct cb_callee){ CB_CALLEE_ALLOCATES, callee->sizes | flow.sizes,
				      callee->fills | flow.fills, flow.place };
	return NULL;
}

struct cb_error *cb_wrapper_add(struct cb_wrapper_code *code, const struct cb_body *body,
				const struct cb_name *name, struct cb_block_flow flow)
{
	const struct place place = { body->binary, body->range.start };
	if (body->binary)
		CB_TRY(add_key(code, &place, sizeof(place), flow));
	const char *signature = name->form[CB_FORM_SIGNATURE];
	return add_key(code, signature, strlen(signature), flow);
}

bool cb_wrapper_has_name(const struct cb_wrapper_code *code, const struct cb_name *name)
{
	uint32_t id;
	return find_name(code, name, &id);
}

void cb_wrapper_code_deinit(struct cb_wrapper_code *code)
{
	CB_KEYED_DEINIT(&code->targets);
	cb_map_deinit(&code->known);
	free(code->callees.items);
}
