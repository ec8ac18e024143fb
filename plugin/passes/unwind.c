#include "passes/unwind.h"

#include "binary/functions.h"

struct cb_site_rules {
	enum { NOT_LOOKED_UP, FOUND, ASSUMED, MISSING, OUTERMOST } state;
	struct cb_unwind_rules rules;
};

struct stack_reader {
	const struct cb_stack_copy *copy;
	bool overran;
};

static bool read_word(void *context, uint64_t address, uint64_t *ret)
{
	struct stack_reader *reader = context;
	const struct cb_stack_copy *copy = reader->copy;
	uint64_t bottom = copy->registers.values[CB_REG_SP], at = address - bottom;
	if (at >= copy->size || copy->size - at < sizeof(*ret)) {
		reader->overran |= address >= bottom;
		return false;
	}
	memcpy(ret, copy->bytes + at, sizeof(*ret));
	return true;
}

static struct cb_error *find_rules(struct cb_unwinder *unwinder,
				   const struct cb_stack_sample *sample,
				   const struct cb_module_site *site,
				   const struct cb_site_rules **ret)
{
	CB_TRY(CB_RESERVE(&unwinder->rules, site->id + (size_t)1));
	struct cb_site_rules *entry = &unwinder->rules.items[site->id];
	const struct cb_dso *dso = site->procedure->dso;
	*ret = entry;
	if (entry->state != NOT_LOOKED_UP)
		return NULL;
	if (dso->binary)
		CB_TRY(cb_binary_load_unwind(dso->binary));
	uint64_t address = site->address - (site->kind == CB_RETURN_ADDRESS);
	if (dso->binary && cb_unwind_rules_at(&dso->binary->unwind, address, &entry->rules))
		entry->state = FOUND;
	else if (dso->binary && dso->module->loader)
		entry->state = OUTERMOST; /* the loader's entry point has no rules */
	else
		entry->state = dso->binary || dso->symbolised ? ASSUMED : MISSING;
	/* Code from a JIT or from Go has no rules in .eh_frame, but keeps frame pointers. */
	if (entry->state == ASSUMED)
		cb_unwind_assume_frame(sample->arch->unwind, &entry->rules);
	return NULL;
}

struct cb_error *cb_unwind(struct cb_unwinder *unwinder, const struct cb_stack_sample *sample)
{
	const struct cb_stack_copy *copy = sample->copy;
	struct cb_registers registers = copy->registers;
	const struct cb_callchain *given = sample->chain;
	struct cb_stack_address next = given->items[given->count - 1];
	unwinder->end = CB_UNWINDING_STUCK;
	/* Each frame but a leaf holds a return address, which bounds the steps on a damaged stack.
	 */
	uint64_t most = given->count + 1 + (copy->bytes ? copy->size / sizeof(uint64_t) : 0);
	CB_TRY(CB_RESERVE(&unwinder->chain, most + 1));
	unwinder->chain.count = given->count - 1;
	memcpy(unwinder->chain.items, given->items, unwinder->chain.count * sizeof(next));
	/* An assumed frame pointer may skip a frame, which would blame a call on the wrong
	 * function. */
	const bool may_assume = sample->event->kind == CB_EVENT_SAMPLED;
	for (;;) {
		unwinder->chain.items[unwinder->chain.count++] = next;
		if (!copy->bytes || unwinder->chain.count > most)
			return NULL;
		struct cb_pc pc;
		const struct cb_site_rules *found;
		CB_TRY(cb_symbolise_address(unwinder->process, next.address, next.kind, &pc));
		CB_TRY(find_rules(unwinder, sample, pc.site, &found));
		struct stack_reader reader = { copy, false };
		enum cb_unwind_result result =
			found->state == FOUND || (found->state == ASSUMED && may_assume)
				? cb_unwind_step(&found->rules, &registers, read_word, &reader)
				: CB_UNWIND_STUCK;
		if (result == CB_UNWIND_OUTERMOST || found->state == OUTERMOST)
			unwinder->end = CB_REACHED_ROOT;
		else if (result != CB_UNWOUND && reader.overran && copy->full)
			unwinder->end = CB_COPY_TOO_SHORT;
		next.address = registers.values[CB_REG_IP];
		next.kind = found->rules.signal ? CB_EXACT_ADDRESS : CB_RETURN_ADDRESS;
		if (result != CB_UNWOUND || !next.address)
			return NULL;
	}
}

struct cb_error *cb_unwind_link(struct cb_unwinder *unwinder, struct cb_stack_sample *sample)
{
	const struct cb_callchain *given = sample->chain;
	const struct cb_site_rules *found;
	struct cb_pc pc;
	CB_TRY(cb_symbolise_address(unwinder->process, given->items->address, CB_EXACT_ADDRESS,
				    &pc));
	CB_TRY(find_rules(unwinder, sample, pc.site, &found));
	if (found->state != FOUND || !cb_unwind_is_leaf(&found->rules)) {
		sample->link = 0;
		return NULL;
	}
	struct cb_callchain *chain = &unwinder->chain;
	CB_TRY(CB_RESERVE(chain, given->count + 1));
	chain->count = given->count + 1;
	memcpy(chain->items + 1, given->items, given->count * sizeof(*given->items));
	chain->items[0] = given->items[0];
	chain->items[1] = (struct cb_stack_address){ sample->link, CB_RETURN_ADDRESS };
	sample->chain = chain;
	return NULL;
}

void cb_unwinder_deinit(struct cb_unwinder *unwinder)
{
	free(unwinder->rules.items);
	free(unwinder->chain.items);
}
