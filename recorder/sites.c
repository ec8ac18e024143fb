#include "recorder/sites.h"

#include "recorder/modules.h"

#define FIRST_CAPACITY 16
#define LARGEST_FRAME (1 << 23)

static struct cb_site *slot_for(const struct cb_stack *stack, uintptr_t address)
{
	size_t at = cb_site_hash(address), mask = stack->sites.capacity - 1;
	while (stack->sites.items[at & mask].address)
		at++;
	return &stack->sites.items[at & mask];
}

static bool resize(struct cb_stack *stack, size_t capacity, bool keep)
{
	struct cb_site *old = stack->sites.items;
	struct cb_site *sites = cb_pool_take(stack->pool, capacity * sizeof(*sites));
	if (!sites)
		return false;
	size_t old_capacity = stack->sites.capacity;
	stack->sites.items = sites;
	stack->sites.capacity = capacity;
	for (size_t at = 0; at < old_capacity; at++) {
		if (!keep)
			cb_pool_give(stack->pool, old[at].rules, sizeof(*old[at].rules));
		else if (old[at].address)
			*slot_for(stack, old[at].address) = old[at];
	}
	cb_pool_give(stack->pool, old, old_capacity * sizeof(*old));
	return true;
}

bool cb_sites_reset(struct cb_stack *stack)
{
	stack->sites.count = 0;
	return resize(stack, FIRST_CAPACITY, false);
}

static bool is(struct cb_unwind_rule rule, enum cb_register base, bool load)
{
	return rule.base == base && rule.load == load && !rule.addend;
}

/* Whether a register's place is in the frame, and near enough for a site to keep. */
static bool is_within(struct cb_unwind_rule saved, struct cb_unwind_rule cfa)
{
	return saved.offset <= -8 && saved.offset >= INT16_MIN &&
	       (cfa.load || saved.offset >= -(int64_t)cfa.offset);
}

/* A shape promises that all it reads lies between the frame's SP and its CFA. */
static enum cb_frame_shape shape_of(const struct cb_unwind_rules *rules, struct cb_site *site)
{
	struct cb_unwind_rule cfa = rules->cfa, bp = rules->registers[CB_REG_BP];
	struct cb_unwind_rule ip = rules->registers[CB_REG_IP], sp = rules->registers[CB_REG_SP];
	if (ip.base == CB_REG_UNDEFINED)
		return CB_OUTERMOST;
	if (rules->signal || !is(ip, CB_REG_CFA, true) || !is_within(ip, cfa) ||
	    (!CB_LINKS && ip.offset != -8) || cfa.offset >= LARGEST_FRAME ||
	    cfa.offset < -LARGEST_FRAME || !is(sp, CB_REG_CFA, false) || sp.offset)
		return CB_UNUSUAL;
	site->cfa_offset = cfa.offset;
	site->ip_offset = (int16_t)ip.offset;
	if (!CB_LINKS && is(cfa, CB_REG_BP, true) && cfa.offset < 0 && is(bp, CB_REG_BP, true) &&
	    !bp.offset)
		return CB_REALIGNED;
	if (is(bp, CB_REG_CFA, true) && is_within(bp, cfa))
		site->bp_offset = (int16_t)bp.offset;
	else if (!is(bp, CB_REG_BP, false) || bp.offset)
		return CB_UNUSUAL;
	if (cfa.offset < 8)
		return CB_UNUSUAL;
	if (is(cfa, CB_REG_SP, false))
		return CB_FROM_SP;
	return is(cfa, CB_REG_BP, false) ? CB_FROM_BP : CB_UNUSUAL;
}

static void describe(struct cb_site *site)
{
	const struct cb_loaded *module = cb_modules_find(site->address - 1);
	struct cb_unwind_rules rules;
	uint64_t start, end;
	site->key = cb_loaded_key(module, CB_KEY_RETURN, site->address);
	site->shape = CB_UNUSUAL;
	site->ip_offset = -8;
	if ((site->has_no_file = !module)) {
		if (cb_key_kind(site->key) != CB_KEY_GAP)
			cb_machine_describe_jitted(site);
		return;
	}
	if (module->is_recorder) {
		site->key = 0;
		site->shape = CB_IN_RECORDER;
	} else if (cb_loaded_rules(module, site->address - 1, &rules)) {
		if (rules.signal)
			site->key = cb_loaded_key(module, CB_KEY_EXACT, site->address);
		site->shape = shape_of(&rules, site);
	} else if (cb_unwind_function(&module->tables, site->address, &start, &end)) {
		/* No call ends here. This is how makecontext leaves the base of a stack. */
		site->key = cb_loaded_key(module, CB_KEY_EXACT, site->address);
		site->shape = CB_OUTERMOST;
	} else if (module->is_loader) {
		/* Its entry point has no tables. */
		site->shape = CB_OUTERMOST;
	}
}

CB_COLD struct cb_site *cb_site_add(struct cb_stack *stack, uintptr_t address)
{
	if (3 * stack->sites.count >= stack->sites.capacity &&
	    !resize(stack, 2 * stack->sites.capacity, true))
		return NULL;
	struct cb_site *site = slot_for(stack, address);
	site->address = address;
	describe(site);
	stack->sites.count++;
	return site;
}

const struct cb_unwind_rules *cb_site_rules(struct cb_stack *stack, struct cb_site *site)
{
	const struct cb_loaded *module =
		site->rules || site->has_no_file ? NULL : cb_modules_find(site->address - 1);
	if (module && (site->rules = cb_pool_take(stack->pool, sizeof(*site->rules))) &&
	    !cb_loaded_rules(module, site->address - 1, site->rules))
		site->rules->cfa.base = CB_REG_UNDEFINED;
	return site->rules && site->rules->cfa.base != CB_REG_UNDEFINED ? site->rules : NULL;
}
