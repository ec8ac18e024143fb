/* A budget: the most of each value that each table and each caller may have. */
#ifndef CALLBLAME_BUDGET_H
#define CALLBLAME_BUDGET_H

#include "callblame/overrides.h"
#include "callblame/table.h"

#define CB_BUDGET_MAGIC "callblame budget"
/* Format 1 has a count and bytes alone. It was made without inlined frames, and without the
 * allocations that libc makes for its callers. Format 2 names its columns. A table that a budget
 * lacks may use nothing, so a table or a kind of row that 0.2.0 did not have counts only from
 * format 3 on. */
#define CB_BUDGET_VERSION 3
/* The names of the lines that limit a whole table, and together the callers that have no line. */
#define CB_BUDGET_TOTAL "[total]"
#define CB_BUDGET_OTHERS "[others]"

/* The setting that lists the functions beneath which no watched call may be made. */
#define CB_FORBID "forbid"

/* The settings that decide what a row is. A budget keeps those that it was made with. */
extern const char *const cb_budget_settings[];

/* How far an amount may pass its limit: by the percentage or the slack, whichever is more. */
struct cb_margin {
	double percent;
	uint64_t slack[CB_USER_VALUES];
};

/* The names of the two, in a budget's settings and as flags. */
extern const char *const cb_margin_names[];

/* Sets a "tolerance" such as "5%", or a "slack" such as "10" or "calls=10, bytes=4096". */
struct cb_error *cb_margin_set(struct cb_margin *margin, const char *name, const char *text);

/* Names are as the file spells them, and belong to the budget. */
struct cb_budget_line {
	const char *name;			/* NULL if there is no such line */
	struct cb_cell amounts[CB_USER_VALUES]; /* blank is no limit, or not known */
	const char *comment; /* the comment lines above it, each with its line end, or NULL */
	/* Its place in the budget's file or, if it was measured, in the source. Or NULL. */
	const char *file;
	uint32_t line;
	/* Of one that was measured. */
	bool may_be_several;  /* its function was folded with others, or lacks its inlined frames */
	bool may_be_excluded; /* a stack has lost frames, which EXCLUDE might have matched */
	bool may_be_filtered; /* a folded function decides whether FOCUS and EXCLUDE keep a stack */
};

struct cb_budget_columns {
	enum cb_value items[CB_USER_VALUES];
	size_t count;
};

/* Appends the value that a word names, unless it is there already: that is an error. */
struct cb_error *cb_budget_add_column(struct cb_budget_columns *columns, const char *word);
bool cb_budget_has_column(const struct cb_budget_columns *columns, enum cb_value value);

struct cb_budget_table {
	const char *title, *comment;
	uint32_t line; /* of its title, in the budget's file */
	struct cb_budget_columns columns;
	struct cb_budget_line total, others;
	CB_ARRAY(struct cb_budget_line) callers;
	struct cb_map names; /* of the callers, in their order */
	/* One allocator's, which nobody asked for by name. Compilers swap one for another, as
	 * malloc and memset for calloc, so a budget for CB_ALLOCATIONS can do without it. */
	bool optional;
	/* The mappings. Alignment and the timing of a collector move them from run to run, so they
	 * always have a margin. A budget before format 3 leaves them free. */
	bool varies;
};

/* Zero is empty. */
struct cb_budget {
	unsigned version; /* of the file that was read; 0 if it did not begin as a budget does */
	const char *path; /* of that file */
	const char *preamble, *postscript; /* the comments before and after all else, or NULL */
	struct cb_overrides settings;	   /* and margins */
	CB_ARRAY(struct cb_budget_table) tables;
	struct cb_map texts, titles;
};

void cb_budget_deinit(struct cb_budget *budget);

/* Each refuses a second of the same name. *ret lasts until the next change. */
struct cb_error *cb_budget_add_table(struct cb_budget *budget, const char *title,
				     struct cb_budget_table **ret);
struct cb_error *cb_budget_add_caller(struct cb_budget_table *table, const char *name,
				      struct cb_budget_line **ret);

/* Each returns NULL if there is none. */
const struct cb_budget_table *cb_budget_table(const struct cb_budget *budget, const char *title);
const struct cb_budget_line *cb_budget_caller(const struct cb_budget_table *table,
					      const char *name);
const char *cb_budget_setting(const struct cb_budget *budget, const char *name);

/* Whether a table that was read leaves its callers free. */
static inline bool cb_budget_is_total_alone(const struct cb_budget_table *table)
{
	return !table->callers.count && !table->others.name;
}

#endif
