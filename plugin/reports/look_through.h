/* Decides which tables of callers follow another, in which blame passes through wrappers too. */
#ifndef CALLBLAME_LOOK_THROUGH_H
#define CALLBLAME_LOOK_THROUGH_H

#include "reports/blame.h"
#include "reports/hits.h"

/* Zero is off. */
struct cb_look_through {
	struct cb_views views; /* a shallow copy that passes through wrappers */
	bool has_allocations;
	const char *legend;
};

struct cb_error *cb_look_through_init(struct cb_look_through *through, const struct cb_views *views,
				      const struct cb_hit_sets *sets);

/* Sets *ret to whether wrappers hide the answer of a table: `blame` gives them a quarter of it. */
struct cb_error *cb_wrappers_hide(const struct cb_look_through *through, struct cb_blame *blame,
				  const struct cb_hit_set *set, bool *ret);

/* Sets *ret to a new array, by view: whether wrappers hide the answer in the table of its heap. */
struct cb_error *cb_find_hidden_heaps(const struct cb_views *views, bool **ret);

struct cb_error *cb_title_through_wrappers(const struct cb_views *views, const char *title,
					   const char **ret);

#endif
