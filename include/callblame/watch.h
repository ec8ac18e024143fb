/* The WATCH list. */
#ifndef CALLBLAME_WATCH_H
#define CALLBLAME_WATCH_H

#include "callblame/pattern.h"

/* The title of the table that counts each heap allocation once. */
#define CB_ALLOCATIONS "allocations"

struct cb_watch {
	char *title;
	struct cb_pattern *pattern; /* NULL watches every allocator, for CB_ALLOCATIONS */
	uint8_t size_argument;	    /* from @argN, or 0 */
	bool frees;		    /* it has @freeN, which makes its title a pool */
	uint8_t free_argument;	    /* that N, which is 0 for an arena */
	bool optional; /* it only shows whether a function ran, so one that it misses is no loss */
	bool saved;    /* an input was recorded with it, and WATCH is not set */
};

struct cb_watches {
	struct cb_watch *items;
	size_t count, capacity;
};

/* Adds each [TITLE=]PATTERN[@argN][@freeN] of a list. */
struct cb_error *cb_watches_parse(struct cb_watches *watches, const char *list);

/* The same for a list that an input has saved. It leaves out the watches that are there already. */
struct cb_error *cb_watches_add_saved(struct cb_watches *watches, const char *list);
void cb_watches_deinit(struct cb_watches *watches);

/* Placement new allocates nothing, so only a pattern that spells out its parameters watches it. */
bool cb_watch_matches(const struct cb_watch *watch, const struct cb_function *function);

bool cb_watches_match(const struct cb_watches *watches, const struct cb_function *function);

/* Sets *ret to whether a watch matches any function that is an allocator by its name. */
struct cb_error *cb_watches_match_allocator(const struct cb_watches *watches, bool *ret);

/* Whether its table counts its calls. Those that only free a pool's blocks are not counted. */
static inline bool cb_watch_counts(const struct cb_watch *watch)
{
	return !watch->frees || watch->size_argument;
}

/* The title of a pool, by its number from 1, or NULL past the last. */
const char *cb_watches_pool(const struct cb_watches *watches, unsigned number);

/* `title` may be NULL. */
bool cb_watches_have_pool(const struct cb_watches *watches, const char *title);

/* What a function does for a pool. Arguments count from 1, and 0 is none. */
struct cb_pool_rule {
	uint8_t pool; /* its number, or 0 if the function is no pool's */
	uint8_t size, frees;
};

struct cb_pool_rule cb_watches_pool_rule(const struct cb_watches *watches,
					 const struct cb_function *function);

/* Its pattern as it was typed. */
const char *cb_watch_text(const struct cb_watch *watch);

/* Sets *ret to whether a list of patterns is sure to match whatever the watch does. */
struct cb_error *cb_watch_within(const struct cb_watch *watch, const char *list, bool *ret);

/* Where a function's size is: by a watch's @argN, else by what is known of the allocators. */
struct cb_size_rule cb_watches_size_rule(const struct cb_watches *watches,
					 const struct cb_function *function);

#endif
