#include "passes/suppress.h"

#include <inttypes.h>

#include "binary/symbols.h"

/* runtime.supp states this too. */
#define FEW_BLOCKS 16

enum rule_match { TRIED = 1, MATCHES_FEW = 2, MATCHES = 4 };

/* `used` may be NULL. */
static uint8_t try_rules(const struct cb_suppressions *rules, const struct cb_frame_info *info,
			 bool *used)
{
	uint8_t match = TRIED;
	CB_EACH (rule, rules) {
		if (info->kind != CB_FRAME_FUNCTION ||
		    !cb_suppression_matches(rule, &info->function))
			continue;
		match |= rule->few ? MATCHES_FEW : MATCHES;
		if (used)
			used[rule - rules->items] = true;
	}
	return match;
}

struct tail_callee {
	const struct cb_module *module;
	uint64_t start, few;
};

static struct cb_error *add_tail_callees(struct cb_runtime_blocks *blocks,
					 const struct cb_procedure *from, bool few)
{
	struct cb_branches branches;
	CB_TRY(cb_code_branches(blocks->code, from, &branches));
	CB_EACH (branch, &branches) {
		const struct cb_function *to = &branch->to->info->function;
		const struct cb_symbol *symbol =
			cb_binary_symbol_at(from->dso->binary, branch->to->start);
		if (branch->call || branch->to->dso != from->dso ||
		    (symbol && symbol->binding != CB_BIND_LOCAL))
			continue;
		uint32_t id;
		CB_TRY(cb_map_add(&blocks->tail_callees,
				  &(struct tail_callee){ to->module, to->start, few },
				  sizeof(struct tail_callee), &id));
	}
	return NULL;
}

/* An export that ends in a jump, as setenv does, is not on the stack, and what it jumps to has no
 * name in a stripped libc. So that function takes the export's rule. */
static struct cb_error *search_exports(struct cb_runtime_blocks *blocks,
				       const struct cb_module *module)
{
	struct cb_symboliser *symboliser = blocks->code->symboliser;
	size_t known = blocks->searched.count;
	uint32_t id;
	struct cb_dso *dso;
	CB_TRY(cb_map_add(&blocks->searched, &module, sizeof(const struct cb_module *), &id));
	if (id < known)
		return NULL;
	CB_TRY(cb_symbolise_module(symboliser, module->path, module->build_id, &dso));
	CB_TRY(cb_binary_load_symbols(dso->binary));
	CB_EACH_NAMED (symbol, dso->binary) {
		CB_EACH (rule, &blocks->rules) {
			struct cb_procedure *export = NULL;
			if (*rule->wildcard == *symbol->name &&
			    cb_wildcard_matches(rule->wildcard, symbol->name))
				CB_TRY(cb_symbolise_target(symboliser, dso, symbol->address,
							   &export));
			if (export)
				CB_TRY(add_tail_callees(blocks, export, rule->few));
		}
	}
	return NULL;
}

static struct cb_error *match_runtime_frame(struct cb_runtime_blocks *blocks,
					    const struct cb_frame_info *info, uint8_t *ret)
{
	const struct cb_function *function = &info->function;
	*ret = try_rules(&blocks->rules, info, NULL);
	if (*ret != TRIED || !cb_frame_in_libc(info) || !function->module->binary ||
	    function->name->allocator || function->name->libc)
		return NULL;
	CB_TRY(search_exports(blocks, function->module));
	uint32_t id;
	for (struct tail_callee key = { function->module, function->start, 0 }; key.few < 2;
	     key.few++)
		if (cb_map_find(&blocks->tail_callees, &key, sizeof(key), &id))
			*ret |= key.few ? MATCHES_FEW : MATCHES;
	return NULL;
}

struct cb_error *cb_runtime_keeps(struct cb_runtime_blocks *blocks, const struct cb_tree *tree,
				  cb_node node, uint64_t live, bool *ret)
{
	if (!blocks->rules.count)
		CB_TRY(cb_suppressions_of_runtime(&blocks->rules));
	const struct cb_profile *profile = blocks->code->symboliser->profile;
	CB_TRY(CB_RESERVE(&blocks->matches, profile->frames.count));
	uint8_t found = 0;
	for (bool in_runtime = true; in_runtime && node != CB_ROOT;
	     node = tree->links[node].parent) {
		cb_frame frame = tree->links[node].frame;
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		if (info->kind != CB_FRAME_FUNCTION)
			break;
		/* A function that left by a tail call may be known by its name alone. */
		in_runtime = !info->function.module || cb_frame_is_runtime(info) ||
			     cb_frame_in_libc(info);
		/* A constructor may be that of a runtime that is linked statically. */
		if (!in_runtime && !cb_starts_with(info->function.name->raw, "_GLOBAL_"))
			break;
		uint8_t *match = &blocks->matches.items[frame];
		if (!*match)
			CB_TRY(match_runtime_frame(blocks, info, match));
		found |= *match;
	}
	*ret = found & MATCHES || (found & MATCHES_FEW && live <= FEW_BLOCKS);
	return NULL;
}

void cb_runtime_blocks_deinit(struct cb_runtime_blocks *blocks)
{
	cb_suppressions_deinit(&blocks->rules);
	cb_map_deinit(&blocks->tail_callees);
	cb_map_deinit(&blocks->searched);
	free(blocks->matches.items);
}

static struct cb_error *note_outcome(const struct cb_views *views, const uint64_t *hidden,
				     const struct cb_tree *tree, const bool *used)
{
	const struct cb_suppressions *rules = &views->settings->suppress;
	CB_SCOPED(cb_buf, text);
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++)
		if (cb_value_is_leak(value) && tree->values[value])
			cb_buf_printf(&text, "%s%" PRIu64 " B of %s",
				      text.length ? " and " : "SUPPRESS hid ", hidden[value],
				      cb_values[value].name);
	const char *separator = "; no leak matched ";
	CB_EACH (rule, rules) {
		if (!used[rule - rules->items]) {
			cb_buf_printf(&text, "%sleak:%s", separator, rule->text);
			separator = ", ";
		}
	}
	CB_TRY(cb_buf_check(&text));
	return cb_profile_note(views->profile, CB_NOTE, "%s", text.data);
}

struct cb_error *cb_suppress(const struct cb_views *views, const struct cb_event *event,
			     uint8_t *marks)
{
	const struct cb_suppressions *rules = &views->settings->suppress;
	const struct cb_tree *tree = &event->tree;
	if (!rules->count || !tree->values[CB_LEAKED])
		return NULL;
	CB_AUTO_FREE uint64_t *leaked = NULL;
	CB_AUTO_FREE uint8_t *of_frame = calloc(views->profile->frames.count + 1, 1);
	CB_AUTO_FREE bool *used = calloc(rules->count, sizeof(*used));
	CB_TRY(of_frame && used ? cb_tree_totals(tree, CB_LEAKED, &leaked) : &cb_no_memory);
	uint64_t hidden[CB_VALUES] = { 0 };
	for (cb_node node = 1; node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		if (!leaked[node])
			continue;
		if (!of_frame[link.frame])
			of_frame[link.frame] =
				try_rules(rules, cb_profile_info(views->profile, link.frame), used);
		if (!(of_frame[link.frame] & MATCHES) && !(marks[link.parent] & CB_SUPPRESSED))
			continue;
		marks[node] |= CB_SUPPRESSED;
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			hidden[value] += cb_tree_self(tree, node, value);
	}
	return note_outcome(views, hidden, tree, used);
}
