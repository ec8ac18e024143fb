#include "budget/doubts.h"

#include "binary/symbols.h"

const char *cb_name_at(const struct cb_views *views, const struct cb_view *view, cb_node node)
{
	const struct cb_name *name = cb_view_info(views, view, node)->function.name;
	return name ? name->form[views->settings->names] : CB_UNKNOWN;
}

struct cb_error *cb_explain_doubt(const struct cb_views *views, const char *pattern,
				  const struct cb_call_beneath *call)
{
	const struct cb_view *view = call->view;
	if (call->evidence == CB_MAYBE_TAIL_CALLED)
		return cb_error_new("%s may have reached %s by a tail call, which leaves no "
				    "frame; " CB_TAIL_CALL_ADVICE,
				    pattern, cb_name_at(views, view, call->place));
	if (call->evidence == CB_INLINES_LOST)
		return cb_error_new("%s may be inlined in %s, whose debug information could not be "
				    "read; restore that, or do without it by INLINE=no",
				    pattern, cb_name_at(views, view, call->place));
	cb_node inner = call->node;
	while (inner != call->place && view->tree.links[inner].parent != call->place)
		inner = view->tree.links[inner].parent;
	return cb_error_new("a stack has lost the callers of %s, and %s may be among them; if it "
			    "cannot be, EXCLUDE that stack",
			    cb_name_at(views, view, inner), pattern);
}

static bool is_excluded(const struct cb_views *views, const struct cb_patterns *exclude,
			const struct cb_call_beneath *call)
{
	for (cb_node node = call->node; node != CB_ROOT;
	     node = call->view->tree.links[node].parent) {
		const struct cb_function *function =
			&cb_view_info(views, call->view, node)->function;
		if (function->name && cb_patterns_match(exclude, function))
			return true;
	}
	return false;
}

/* Adds the program's functions between a call and its evidence to `names` if it is known to be in
 * the focus. Otherwise it sets *ret if any of them is there. */
static struct cb_error *compare_functions(const struct cb_views *views,
					  const struct cb_call_beneath *call, struct cb_map *names,
					  bool *ret)
{
	uint32_t id;
	for (cb_node node = call->node; node != call->place;
	     node = call->view->tree.links[node].parent) {
		const struct cb_frame_info *info = cb_view_info(views, call->view, node);
		const char *name = cb_name_at(views, call->view, node);
		if (info->kind != CB_FRAME_FUNCTION || node == call->node ||
		    cb_frame_is_runtime(info))
			continue;
		if (call->evidence == CB_ON_STACK)
			CB_TRY(cb_map_add(names, name, strlen(name), &id));
		else
			*ret |= cb_map_find(names, name, strlen(name), &id);
	}
	return NULL;
}

/* The calls that are known to be in the focus come first. */
struct cb_error *cb_doubt_focus(const struct cb_views *views, const struct cb_settings *settings,
				const struct cb_calls_beneath *calls, bool strict,
				struct cb_error **doubt)
{
	CB_SCOPED(cb_map, beneath);
	CB_EACH (call, calls) {
		bool counts = strict && call->evidence != CB_ON_STACK;
		if (!strict && (call->evidence == CB_ON_STACK || call->evidence == CB_FRAMES_LOST))
			CB_TRY(compare_functions(views, call, &beneath, &counts));
		if (counts && !*doubt && !is_excluded(views, &settings->exclude, call))
			*doubt = cb_explain_doubt(views, "the focus", call);
	}
	return NULL;
}

/* Sets *ret to a name of the frame's code that `patterns` treat otherwise than the frame's own, or
 * to NULL. If the file is gone, the other names could be any. */
static struct cb_error *find_other_name(struct cb_profile *profile, const struct cb_event *event,
					const struct cb_frame_info *info,
					const struct cb_patterns *patterns, const char **ret)
{
	struct cb_function function = info->function;
	bool matches = cb_patterns_match(patterns, &function);
	uint64_t address;
	*ret = NULL;
	if (function.module)
		CB_TRY(cb_module_open(profile, function.module));
	if (!function.module || !cb_frame_address(event, info, &address)) {
		CB_TRY(cb_profile_name(profile, CB_UNKNOWN, strlen(CB_UNKNOWN), &function.name));
		*ret = matches && !cb_patterns_match(patterns, &function) ? "another" : NULL;
		return NULL;
	}
	struct cb_binary *binary = function.module->binary;
	CB_TRY(cb_binary_load_symbols(binary));
	for (const struct cb_symbol *alias = cb_binary_symbol_at(binary, address); alias && !*ret;
	     alias = cb_binary_next_alias(binary, alias)) {
		CB_TRY(cb_profile_name(profile, alias->name, strlen(alias->name), &function.name));
		if (cb_patterns_match(patterns, &function) != matches)
			*ret = function.name->form[CB_FORM_SIMPLE];
	}
	return NULL;
}

static bool is_twin(const struct cb_frame_info *info)
{
	return (info->flags & (CB_HAS_TWIN | CB_INLINED)) == CB_HAS_TWIN;
}

static struct cb_error *explain_twin(const char *name, const char *other)
{
	return cb_error_new("%s and %s are one function, so a pattern cannot tell their calls "
			    "apart; build with -fno-ipa-icf, and link without --icf",
			    name, other);
}

struct cb_error *cb_doubt_match(const struct cb_views *views, const struct cb_view *view,
				cb_node call, const struct cb_patterns *patterns,
				struct cb_error **ret)
{
	const char *name = NULL, *other = NULL;
	bool has_twin = false;
	*ret = NULL;
	for (cb_node node = call; patterns->count && node != CB_ROOT;
	     node = view->tree.links[node].parent)
		has_twin |= is_twin(cb_view_info(views, view, node));
	for (cb_node node = call; has_twin && node != CB_ROOT;
	     node = view->tree.links[node].parent) {
		const struct cb_frame_info *info = cb_view_info(views, view, node);
		const char *found = NULL;
		if (info->kind != CB_FRAME_FUNCTION)
			continue;
		if (is_twin(info))
			CB_TRY(find_other_name(views->profile, view->event, info, patterns,
					       &found));
		if (!found && cb_patterns_match(patterns, &info->function))
			return NULL;
		name = found ? cb_name_at(views, view, node) : name;
		other = found ? found : other;
	}
	*ret = other ? explain_twin(name, other) : NULL;
	return NULL;
}

struct cb_error *cb_doubt_twins(const struct cb_views *views, const struct cb_patterns *patterns,
				bool excludes, struct cb_error **doubt)
{
	CB_EACH (view, views) {
		for (cb_node node = 1; node < view->tree.count && !*doubt; node++) {
			const struct cb_frame_info *info = cb_view_info(views, view, node);
			const char *other;
			if (!is_twin(info) ||
			    cb_patterns_match(patterns, &info->function) != excludes)
				continue;
			CB_TRY(find_other_name(views->profile, view->event, info, patterns,
					       &other));
			if (other)
				*doubt = explain_twin(cb_name_at(views, view, node), other);
		}
	}
	return NULL;
}
