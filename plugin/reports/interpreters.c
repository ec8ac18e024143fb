#include "reports/interpreters.h"

static const struct interpreter {
	const char *name;
	const char *function; /* on the stack while a script runs */
	const char *flags;    /* that make it write perf-PID.map */
	const char *own;      /* the script's functions in that map */
} interpreters[] = {
	{ "Python", "_PyEval_EvalFrameDefault", "-X perf (from 3.12 on)", "py::*" },
	{ "node", "Builtins_JSEntry", "--perf-basic-prof --interpreted-frames-native-stack",
	  "JS:*" },
	{ "Java", "JavaCalls::call_helper",
	  "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  "*YOUR.PACKAGE.*" },
};

/* Sets *ret to whether a module's functions are the nearest callers of most calls. */
static struct cb_error *takes_most_blame(const struct cb_views *views,
					 const struct cb_module *module, bool *ret)
{
	const struct cb_view *view = views->items;
	CB_AUTO_FREE bool *blamed = calloc(view->tree.count, sizeof(*blamed));
	if (!blamed)
		return &cb_no_memory;
	uint64_t sums[2] = { 0 };
	for (cb_node node = 1; node < view->tree.count; node++) {
		blamed[node] = cb_view_skips(views, view, node)
				       ? blamed[view->tree.links[node].parent]
				       : cb_view_info(views, view, node)->function.module == module;
		sums[blamed[node]] += cb_view_self(view, node, cb_event_count(view->event));
	}
	*ret = sums[true] > sums[false];
	return NULL;
}

struct cb_error *cb_note_interpreter(const struct cb_views *views)
{
	/* A trace has no frames for code that a runtime made. */
	if (!views->count || views->items->event->kind == CB_EVENT_TRACE ||
	    views->settings->own.count)
		return NULL;
	const struct interpreter *found = NULL;
	const struct cb_module *module = NULL;
	bool has_map = false, most = false;
	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		const struct cb_function *function =
			&cb_profile_info(views->profile, frame)->function;
		if (!function->module || function->name->unknown)
			continue;
		has_map |= cb_ends_with(function->module->path, ".map");
		for (size_t i = 0; !found && i < CB_COUNT(interpreters); i++) {
			module = function->module;
			if (!strcmp(function->name->form[CB_FORM_SIMPLE], interpreters[i].function))
				found = &interpreters[i];
		}
	}
	if (found)
		CB_TRY(takes_most_blame(views, module, &most));
	if (!most)
		return NULL;
	if (has_map)
		return cb_profile_note(
			views->profile, CB_NOTE,
			"these callers are %s's own; --own '%s' blames the functions that it runs",
			found->name, found->own);
	return cb_profile_note(views->profile, CB_NOTE,
			       "these callers are %s's own; to blame the functions that it runs, "
			       "give it %s, and give callblame --own '%s'",
			       found->name, found->flags, found->own);
}
