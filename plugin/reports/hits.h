/* Finds what each watch counts. The callers and sizes reports both start here. */
#ifndef CALLBLAME_HITS_H
#define CALLBLAME_HITS_H

#include "callblame/report.h"

struct cb_amounts {
	uint64_t of[CB_VALUES];
};

static inline void cb_amounts_add(struct cb_amounts *sum, const struct cb_amounts *more)
{
	for (size_t value = 0; value < CB_VALUES; value++)
		sum->of[value] += more->of[value];
}

/* A calling context of a watched function. No amount is in two hits of one set. */
struct cb_hit {
	uint32_t view;
	cb_node node;
	struct cb_amounts amounts;
};

struct cb_size_count {
	uint64_t size, calls;
};

/* The hits of all watches that share a title, in one view. The allocations that probes saw are one
 * set, though each allocator has an event of its own. */
struct cb_hit_set {
	const char *title;
	const struct cb_view *view; /* the first */
	bool several_events;
	bool allocations;
	CB_ARRAY(struct cb_hit) hits;
	CB_ARRAY(struct cb_size_count) sizes;
};

/* In the order of the report. None is empty. */
struct cb_hit_sets {
	struct cb_hit_set *items;
	size_t count, capacity;
};

struct cb_error *cb_hit_sets_init(struct cb_hit_sets *sets, const struct cb_views *views);
void cb_hit_sets_deinit(struct cb_hit_sets *sets);

/* Appends a table that carries the set's event and task. */
struct cb_error *cb_hit_set_table(const struct cb_hit_set *set, struct cb_tables *tables,
				  const char *report, const char *title, struct cb_table **ret);

#endif
