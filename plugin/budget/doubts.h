/* Stacks can hide a function: they may be cut, lack their inlined frames, or name one function for
 * several that were folded. If that could keep a call from counting, the input must not pass. */
#ifndef CALLBLAME_BUDGET_DOUBTS_H
#define CALLBLAME_BUDGET_DOUBTS_H

#include "budget/beneath.h"

/* As the reports spell it. */
const char *cb_name_at(const struct cb_views *views, const struct cb_view *view, cb_node node);

/* Why a call that is not known to be beneath `pattern` may be. */
struct cb_error *cb_explain_doubt(const struct cb_views *views, const char *pattern,
				  const struct cb_call_beneath *call);

/* If only a folded function decides whether `patterns` match the stack of a call, sets *ret to an
 * error that says so. Otherwise it sets it to NULL. */
struct cb_error *cb_doubt_match(const struct cb_views *views, const struct cb_view *view,
				cb_node call, const struct cb_patterns *patterns,
				struct cb_error **ret);

/* Each sets *doubt, if that is NULL, to why the input must not pass. `views` have no filter. */

/* `calls` are those of the FOCUS. Unless `strict` is set, a cut stack counts only if its functions
 * are seen beneath the focus elsewhere. */
struct cb_error *cb_doubt_focus(const struct cb_views *views, const struct cb_settings *settings,
				const struct cb_calls_beneath *calls, bool strict,
				struct cb_error **doubt);

/* `excludes` says that a match of `patterns` keeps a call from counting. */
struct cb_error *cb_doubt_twins(const struct cb_views *views, const struct cb_patterns *patterns,
				bool excludes, struct cb_error **doubt);

#endif
