#include "binary/patch.h"

/* Functions that share code come from one source file, and so lie this close. */
#define NEIGHBOURHOOD 4096

struct cb_error *cb_patch_function(struct cb_patcher *patcher, struct cb_range function,
				   const struct cb_hook *hook, bool *ret)
{
	const struct cb_arch *arch = patcher->binary->arch;
	*ret = false;
	if (arch && function.size)
		CB_TRY(arch->patch(patcher, function, hook, ret));
	return cb_buf_check(&patcher->code);
}

static void align_code(struct cb_buf *code, size_t alignment)
{
	while (code->length % alignment && !code->failed)
		cb_buf_add(code, "", 1);
}

uint32_t cb_patch_add_hook(struct cb_patcher *patcher, const struct cb_hook *hook)
{
	struct cb_buf *code = &patcher->code;
	/* The code starts with room for the handler's address. */
	if (!code->length)
		cb_buf_add(code, (const char *)&(uint64_t){ 0 }, sizeof(uint64_t));
	align_code(code, sizeof(*hook));
	cb_buf_add(code, (const char *)hook, sizeof(*hook));
	return (uint32_t)(code->length - sizeof(*hook));
}

bool cb_patch_can_sample(const struct cb_patcher *patcher, const struct cb_hook *hook)
{
	const struct cb_heap_rule *rule = &hook->rule;
	return hook->service == CB_SERVICE_SAMPLE && !rule->character && !rule->condition &&
	       MAX(MAX(rule->size, rule->count), rule->frees) <=
		       patcher->binary->arch->argument_count &&
	       (rule->gives ? rule->size && !(rule->frees && rule->gives == CB_STORES_BLOCK)
			    : !hook->counted);
}

/* A jump within a frame leads to a cold part, or is a switch. */
static bool has_frame_at(const struct cb_binary *binary, uint64_t address)
{
	struct cb_unwind_rules rules;
	return cb_unwind_rules_at(&binary->unwind, address, &rules) &&
	       (rules.cfa.base != CB_REG_SP || rules.cfa.offset > (rules.links ? 0 : 8));
}

bool cb_patch_needs_keeper(const struct cb_patcher *patcher, struct cb_range function,
			   const struct cb_hook *hook)
{
	if (!hook || hook->service != CB_SERVICE_SAMPLE || !hook->rule.gives)
		return false;
	struct cb_code code = cb_binary_code(patcher->binary, function);
	for (struct cb_instruction next; cb_code_next(&code, &next);)
		if (cb_is_jump(&next) && !(next.direct && cb_range_holds(function, next.target)) &&
		    !has_frame_at(patcher->binary, code.address - next.length))
			return true;
	return false;
}

struct cb_error *cb_patch_add_keeper(struct cb_patcher *patcher, const struct cb_hook *hook)
{
	const uint64_t words[] = { 0, hook->key };
	align_code(&patcher->code, sizeof(*words));
	struct cb_fixup fixup = { (uint32_t)patcher->code.length, CB_FIX_KEEPER };
	cb_buf_add(&patcher->code, (const char *)words, sizeof(words));
	return CB_PUSH(&patcher->fixups, fixup);
}

bool cb_patch_is_free(const struct cb_patcher *patcher, struct cb_range range)
{
	CB_EACH (taken, &patcher->taken)
		if (cb_range_holds(*taken, range.start) || cb_range_holds(range, taken->start))
			return false;
	return true;
}

struct cb_error *cb_patch_take(struct cb_patcher *patcher, struct cb_range range, bool *failed)
{
	*failed |= !cb_patch_is_free(patcher, range);
	return CB_PUSH(&patcher->taken, range);
}

void cb_patch_withdraw(struct cb_patcher *patcher, const struct cb_patcher *before)
{
	cb_buf_truncate(&patcher->code, before->code.length);
	patcher->fixups.count = before->fixups.count;
	patcher->edits.count = before->edits.count;
	patcher->taken.count = before->taken.count;
}

struct cb_range cb_patch_neighbourhood(const struct cb_binary *binary, uint64_t address)
{
	uint64_t start = address;
	CB_EACH (segment, &binary->segments)
		if (address - segment->address < segment->file_size)
			start = address - MIN(address - segment->address, NEIGHBOURHOOD);
	return (struct cb_range){ start, address - start + NEIGHBOURHOOD };
}

void cb_patcher_deinit(struct cb_patcher *patcher)
{
	cb_buf_deinit(&patcher->code);
	free(patcher->fixups.items);
	free(patcher->edits.items);
	free(patcher->taken.items);
}
