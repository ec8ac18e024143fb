/* Lists of "leak:PATTERN" lines, as LeakSanitizer and heaptrack read them. */
#ifndef CALLBLAME_SUPPRESSIONS_H
#define CALLBLAME_SUPPRESSIONS_H

#include "callblame/function.h"
#include "callblame/util.h"

struct cb_suppression {
	char *text;	/* the pattern as it was written */
	char *wildcard; /* for cb_wildcard_matches() */
	bool few;	/* from a "few:" line, which only the built-in list has */
};

/* Zero is empty. */
struct cb_suppressions {
	struct cb_suppression *items;
	size_t count, capacity;
};

struct cb_error *cb_suppressions_read(struct cb_suppressions *rules, const char *path);

/* What the runtimes set up once, as docs/runtime.supp lists it. */
struct cb_error *cb_suppressions_of_runtime(struct cb_suppressions *rules);

/* A pattern may match a part of the function's name, of its source file's or of its module's. */
bool cb_suppression_matches(const struct cb_suppression *rule, const struct cb_function *function);

void cb_suppressions_deinit(struct cb_suppressions *rules);

#endif
