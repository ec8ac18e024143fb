/* Finds what each watch counts. The callers and sizes reports both start here. */
#ifndef CALLBLAME_HITS_H
#define CALLBLAME_HITS_H

#include "callblame/table.h"

struct cb_amounts {
	uint64_t of[CB_VALUES];
};

/* A calling context of a watched function. No amount is in two hits of one set. */
struct cb_hit {
	uint32_t view;
	cb_node node;
	uint32_t id; /* its place in the set's columns */
};

struct cb_size_count {
	struct cb_size size;
	uint64_t calls, bytes;
	uint64_t blocks; /* of VALUE, if that is a value of heap blocks */
};

/* The hits of all watches that share a title, in one view. The allocations that probes saw are one
 * set, though each allocator has an event of its own. */
struct cb_hit_set {
	const char *title;
	const struct cb_view *view; /* the first */
	bool several_events;
	bool allocations, mappings;
	/* Some hits lie within another allocator, which holds the values of their heap blocks, or
	 * give blocks that were not followed. */
	bool lacks_blocks;
	bool total_alone; /* it has one hit, and no columns */
	CB_ARRAY(struct cb_hit) hits;
	uint32_t ids;			       /* how many were given out */
	CB_ARRAY(uint64_t) columns[CB_VALUES]; /* by id; 0 past the capacity */
	struct cb_amounts total;
	CB_ARRAY(struct cb_size_count) sizes; /* only when they were asked for */
};

static inline struct cb_error *cb_hit_set_add(struct cb_hit_set *set, uint32_t id,
					      enum cb_value value, uint64_t amount)
{
	set->total.of[value] += amount;
	if (set->total_alone)
		return NULL;
	CB_TRY(CB_RESERVE(&set->columns[value], id + (size_t)1));
	set->columns[value].items[id] += amount;
	return NULL;
}

static inline uint64_t cb_hit_amount(const struct cb_hit_set *set, const struct cb_hit *hit,
				     enum cb_value value)
{
	return hit->id < set->columns[value].capacity ? set->columns[value].items[hit->id] : 0;
}

static inline void cb_amounts_add_hit(struct cb_amounts *sum, const struct cb_hit_set *set,
				      const struct cb_hit *hit)
{
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		sum->of[value] += cb_hit_amount(set, hit, value);
}

/* Whether hits with this total can show a value that their view has. */
bool cb_hit_set_shows(const struct cb_hit_set *set, const struct cb_amounts *total,
		      enum cb_value value);

/* Leaves it empty. */
void cb_hit_set_deinit(struct cb_hit_set *set);

/* By view, and in each the allocations first. None is empty. */
struct cb_hit_sets {
	struct cb_hit_set *items;
	size_t count, capacity;
};

enum cb_hit_detail {
	CB_ALL_HITS,
	CB_HITS_AND_SIZES,
	CB_BRIEF_HITS, /* the sets that cb_sum_up_allocators() takes have their total alone */
};

struct cb_error *cb_hit_sets_init(struct cb_hit_sets *sets, const struct cb_views *views,
				  enum cb_hit_detail detail);
void cb_hit_sets_deinit(struct cb_hit_sets *sets);

struct cb_error *cb_hit_sets_titles(const struct cb_hit_sets *sets, struct cb_map *titles);

/* Sets *ret to whether the watches are what a reader came for. They are not in a CPU profile that
 * merely has samples in malloc, unless WATCH names them. */
struct cb_error *cb_is_about_watches(const struct cb_views *views, bool *ret);

/* Appends a table that carries the set's event and task. */
struct cb_error *cb_hit_set_table(const struct cb_hit_set *set, struct cb_tables *tables,
				  const char *report, const char *title, struct cb_table **ret);

#endif
