/* Patterns over functions, and the lists that settings hold. */
#ifndef CALLBLAME_PATTERN_H
#define CALLBLAME_PATTERN_H

#include "callblame/function.h"
#include "callblame/name.h"

/* An exact name, a name with * wildcards, /regex/, file:GLOB or lib:GLOB. */
struct cb_pattern;

struct cb_error *cb_pattern_create(const char *text, struct cb_pattern **ret);
void cb_pattern_destroy(struct cb_pattern *pattern);

/* As the user typed it. */
const char *cb_pattern_text(const struct cb_pattern *pattern);

/* The one function that it names, or NULL if it is no exact name. */
const struct cb_name *cb_pattern_name(const struct cb_pattern *pattern);

bool cb_pattern_has_parameters(const struct cb_pattern *pattern);

/* Whether it matches by source file, which a symbol alone does not give. */
bool cb_pattern_needs_file(const struct cb_pattern *pattern);

/* Whether it matches by name, and not by file or library. */
bool cb_pattern_is_of_names(const struct cb_pattern *pattern);

bool cb_pattern_matches(const struct cb_pattern *pattern, const struct cb_function *function);

/* In a wildcard it stands for any text, so that a * can be part of a name. */
#define CB_ANY_TEXT '\1'

bool cb_wildcard_matches(const char *pattern, const char *text);

struct cb_patterns {
	struct cb_pattern **items;
	size_t count, capacity;
};

struct cb_error *cb_patterns_add(struct cb_patterns *patterns, const char *text);
bool cb_patterns_match(const struct cb_patterns *patterns, const struct cb_function *function);
void cb_patterns_deinit(struct cb_patterns *patterns);

/* Cuts the next non-empty, trimmed item from a comma-separated list, in place; NULL at the end.
 * A comma inside <>, () or /regex/ belongs to its item. */
char *cb_list_next(char **cursor);

#endif
