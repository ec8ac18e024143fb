/* The values that a profile can hold. Trees, tables, budgets, pprof and the page learn of a value
 * from its entry here alone. */
#ifndef CALLBLAME_VALUE_H
#define CALLBLAME_VALUE_H

#include "callblame/util.h"

enum cb_unit {
	CB_UNIT_COUNT,
	CB_UNIT_BYTES,
	CB_UNIT_TIME,	 /* nanoseconds; scaled in text alone */
	CB_UNIT_PERCENT, /* left out of JSON, whose numbers are exact */
	CB_UNIT_ADDRESS,
	CB_UNIT_TEXT,
	CB_UNIT_LEVEL, /* text indents the name instead of showing it */
};

/* How the amounts of several processes or runs combine. */
enum cb_merge {
	CB_MERGE_SUM,
	CB_MERGE_HIGHEST, /* those of the highest heap alone: see heap.h */
};

/* What an amount describes, which decides the watched call that it counts for. */
enum cb_extent {
	CB_OF_CALL,  /* the calls at its node */
	CB_OF_SIZE,  /* the sizes of those calls */
	CB_OF_STACK, /* every function on its stack */
	CB_OF_BLOCK, /* heap blocks; stated once, at the outermost allocator */
};

/* X(constant, name, unit, merge rule, extent, whether a new budget limits it without being asked).
 * Saved files hold the names, so those are fixed. A peak varies too much among threads to budget.
 */
#define CB_USER_VALUE_LIST(X)                                                                      \
	X(CB_CALLS, "calls", COUNT, SUM, CALL, true)                                               \
	X(CB_SAMPLES, "samples", COUNT, SUM, STACK, true)                                          \
	X(CB_PERIOD, "period", COUNT, SUM, STACK, false) /* the sum of the samples' periods */     \
	X(CB_BYTES, "bytes", BYTES, SUM, SIZE, true)	 /* asked for */                           \
	X(CB_TIME, "time", TIME, SUM, STACK, false)                                                \
	X(CB_PEAK, "peak", BYTES, HIGHEST, BLOCK, false) /* live when the heap was largest */      \
	X(CB_RESIDENT, "resident", BYTES, HIGHEST, BLOCK, false) /* in RAM: see account.h */       \
	X(CB_LEAKED, "leaked", BYTES, SUM, BLOCK, true)		 /* live at the end */             \
	X(CB_TEMPORARY, "temporary", COUNT, SUM, BLOCK, false)	 /* freed before the next one */   \
	X(CB_LOST, "lost", BYTES, SUM, BLOCK, true) /* leaked, and no pointer reaches it */

/* These only qualify other values, and cannot be chosen as VALUE. */
#define CB_HELPER_VALUE_LIST(X)                                                                    \
	X(CB_SIZED, "sized", COUNT, SUM, SIZE, false) /* the calls that stand behind CB_BYTES */   \
	X(CB_DIRECT, "direct", BYTES, SUM, BLOCK, false) /* lost, and not through another block */ \
	X(CB_REGROWN, "regrown", COUNT, SUM, BLOCK, false)    /* replaced a smaller block */       \
	X(CB_MAP_CALLS, "map_calls", COUNT, SUM, CALL, false) /* see reports/mappings.h */         \
	X(CB_MAP_BYTES, "map_bytes", BYTES, SUM, CALL, false)                                      \
	X(CB_MAP_LIVE, "map_live", BYTES, SUM, CALL, false)                                        \
	X(CB_MAP_FILES, "file_backed", BYTES, HIGHEST, CALL, false) /* of CB_RESIDENT */           \
	X(CB_UNTOUCHED, "untouched", BYTES, HIGHEST, BLOCK,                                        \
	  false)					   /* of large, mostly absent blocks */    \
	X(CB_LOCATED, "located", COUNT, SUM, STACK, false) /* samples with a known memory node */

#define CB_VALUE_CONSTANT(constant, ...) constant,
#define CB_VALUE_NAME(constant, name, ...) name,

enum cb_value {
	CB_USER_VALUE_LIST(CB_VALUE_CONSTANT) CB_HELPER_VALUE_LIST(CB_VALUE_CONSTANT) CB_VALUES,
	/* How many come from the first list. */
	CB_USER_VALUES = sizeof((char[]){ CB_USER_VALUE_LIST(CB_VALUE_CONSTANT) }),
};

struct cb_value_type {
	const char *name;
	enum cb_unit unit;
	enum cb_merge merge;
	enum cb_extent extent;
	bool budgeted;
};

extern const struct cb_value_type cb_values[CB_VALUES];

/* The value of this name in any letter case, or CB_VALUES. */
enum cb_value cb_value_find(const char *name);

/* Whether it counts blocks that were never freed, which SUPPRESS can hide. */
static inline bool cb_value_is_leak(enum cb_value value)
{
	return value < CB_VALUES && cb_values[value].extent == CB_OF_BLOCK &&
	       cb_values[value].unit == CB_UNIT_BYTES && cb_values[value].merge == CB_MERGE_SUM;
}

static inline bool cb_value_is_of_blocks(enum cb_value value)
{
	return value < CB_USER_VALUES && cb_values[value].extent == CB_OF_BLOCK;
}

#endif
