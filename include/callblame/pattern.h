/* Patterns over function names, and the lists that settings hold. */
#ifndef CALLBLAME_PATTERN_H
#define CALLBLAME_PATTERN_H

#include "callblame/name.h"

/* An exact name, a name with * wildcards, or /regex/. */
struct cb_pattern;

struct cb_error *cb_pattern_create(const char *text, struct cb_pattern **ret);
void cb_pattern_destroy(struct cb_pattern *pattern);

/* As the user typed it. */
const char *cb_pattern_text(const struct cb_pattern *pattern);

/* The one function that it names, or NULL for a wildcard or a regex. */
const struct cb_name *cb_pattern_name(const struct cb_pattern *pattern);

bool cb_pattern_has_parameters(const struct cb_pattern *pattern);
bool cb_pattern_matches(const struct cb_pattern *pattern, const struct cb_name *name);

struct cb_patterns {
	struct cb_pattern **items;
	size_t count, capacity;
};

struct cb_error *cb_patterns_add(struct cb_patterns *patterns, const char *text);
bool cb_patterns_match(const struct cb_patterns *patterns, const struct cb_name *name);
void cb_patterns_deinit(struct cb_patterns *patterns);

/* Cuts the next non-empty, trimmed item from a comma-separated list, in place; NULL at the end.
 * A comma inside <>, () or /regex/ belongs to its item. */
char *cb_list_next(char **cursor);

/* The title of the table that counts each heap allocation once. */
#define CB_ALLOCATIONS "allocations"

struct cb_watch {
	char *title;
	struct cb_pattern *pattern; /* NULL watches every allocator, for CB_ALLOCATIONS */
	uint8_t size_argument;	    /* from @argN, or 0 */
};

struct cb_watches {
	struct cb_watch *items;
	size_t count, capacity;
};

/* Adds each [TITLE=]PATTERN[@argN] of a list. */
struct cb_error *cb_watches_parse(struct cb_watches *watches, const char *list);
void cb_watches_deinit(struct cb_watches *watches);

/* Placement new allocates nothing, so only a pattern that spells out its parameters watches it. */
bool cb_watch_matches(const struct cb_watch *watch, const struct cb_name *name);

bool cb_watches_match(const struct cb_watches *watches, const struct cb_name *name);

/* Its pattern as it was typed. */
const char *cb_watch_text(const struct cb_watch *watch);

/* Sets *ret to whether a list of patterns is sure to match whatever the watch does. */
struct cb_error *cb_watch_within(const struct cb_watch *watch, const char *list, bool *ret);

/* Where a function's size is: by a watch's @argN, else by what is known of the allocators. */
struct cb_size_rule cb_watches_size_rule(const struct cb_watches *watches,
					 const struct cb_name *name);

#endif
