/* What reports produce and the text, TSV and JSON writers consume. */
#ifndef CALLBLAME_TABLE_H
#define CALLBLAME_TABLE_H

#include "callblame/map.h"
#include "callblame/view.h"

struct cb_column {
	const char *key;     /* in JSON and TSV; NULL leaves the column out there */
	const char *heading; /* in text; NULL leaves the column out there */
	enum cb_unit unit;
	/* Neighbours of one group share a JSON object of this name; TSV says GROUP_KEY. */
	const char *group;
};

/* Zero is blank. */
struct cb_cell {
	bool present;
	int8_t sign; /* 1 or -1 in a change that is not 0 */
	union {
		uint64_t number;
		double percent;
		const char *text;
	};
};

static inline struct cb_cell cb_cell_number(uint64_t number)
{
	return (struct cb_cell){ .present = true, .number = number };
}

/* new - old */
static inline struct cb_cell cb_cell_change(uint64_t old, uint64_t new)
{
	return (struct cb_cell){ .present = true,
				 .sign = (int8_t)CB_ORDER(new, old),
				 .number = new > old ? new - old : old - new };
}

/* Blank if `text` is NULL. */
static inline struct cb_cell cb_cell_text(const char *text)
{
	return (struct cb_cell){ .present = text != NULL, .text = text };
}

/* Blank if `whole` is 0, so that nothing is ever NaN. */
static inline struct cb_cell cb_cell_percent(uint64_t part, uint64_t whole)
{
	return (struct cb_cell){ .present = whole != 0,
				 .percent = whole ? 100.0 * (double)part / (double)whole : 0 };
}

/* A source line's part of a row. */
struct cb_row_place {
	const char *file; /* or NULL */
	const char *via;  /* the outermost frame that blame passed through, or NULL */
	uint32_t line;
	uint64_t weight; /* of the value that ranks the table */
};

struct cb_row {
	const char *
		key; /* pairs it with a row of another build: it holds nothing that an edit moves */
	const char *name; /* what is shown; at first the key */
	const char *file; /* of its heaviest call site, or NULL */
	uint32_t line;
	uint32_t lines;		     /* how many it sums; 0 if call sites are not known */
	const char *via;	     /* that of its heaviest line, or NULL */
	struct cb_row_place *places; /* each of several lines, the heaviest first; or NULL */
	uint64_t rank;		     /* cb_table_sort() puts the largest first */
	bool marked;		     /* needs attention: flagged, and red on a terminal */
	bool indirect;		     /* a tail call may have hidden a nearer caller */
	struct cb_cell *cells;
};

static inline struct cb_row_place cb_heaviest_place(const struct cb_row *row)
{
	return (struct cb_row_place){ row->file, row->via, row->line, 0 };
}

/* A calling context that a caller row counts. */
struct cb_row_site {
	uint32_t view;	 /* an index into the views */
	cb_node node;	 /* the watched function's node in that view */
	const char *row; /* its key */
	uint64_t amount; /* of the table's value */
};

enum cb_hint_kind {
	CB_HINT_REGROWN,   /* a container or buffer */
	CB_HINT_TEMPORARY, /* blocks of one size */
	CB_HINT_UNTOUCHED, /* large blocks that are mostly not in RAM */
};

#define CB_MOST_HINTS 3

/* A line where a known fix applies. */
struct cb_hint {
	enum cb_hint_kind kind;
	const char *name; /* the caller's */
	struct cb_row_place place;
	uint64_t size; /* of each block, or 0 */
	enum cb_value value;
	uint64_t saving; /* the most of that value that the fix would save */
	double share;	 /* the same, as a part of the total: from 0 to 1 */
};

/* Makes a table's rows one at a time, where there can be too many to hold. */
struct cb_row_source {
	size_t count;
	/* The row lasts until the next call. */
	const struct cb_row *(*get)(struct cb_row_source *source, size_t index);
	void (*destroy)(struct cb_row_source *source);
};

/* Every text is borrowed, from a literal, the profile or the settings. */
struct cb_table {
	const char *report, *title;
	const char *event, *task; /* NULL if there is none */
	const char *watch;	  /* in a table of stacks: the watch that it counts, or NULL */
	const char *subject;	  /* in text, the heading of the names; NULL is "name" */
	const char *legend;	  /* a line under the text, or NULL */
	const char
		*summary; /* a last line, which stands for tables that text leaves out; or NULL */
	bool is_spare;	  /* made only in case the other side of a comparison has its like */
	const char *value_key; /* if set, JSON's "totals" is {value_key: value_total} */
	uint64_t value_total;
	CB_ARRAY(struct cb_column) columns;
	CB_ARRAY(struct cb_row) rows;
	struct cb_row_source *source; /* if set, stands in place of `rows`; the table owns it */
	struct cb_row total;	      /* no cells: none */
	struct cb_row rest; /* stands for the rows that were cut; its cells may all be blank */
	size_t cut;	    /* how many those were */
	CB_ARRAY(struct cb_hint) hints; /* the largest share first */
	struct cb_arena arena;		/* holds the rows' places */
	CB_ARRAY(struct cb_row_site) sites;
	/* What a sink numbered its sites as, or 0; in a comparison, the new side's and the old. */
	uint32_t site_list, old_site_list;
	enum cb_value value; /* in a table of callers or stacks: the one that ranks it */
};

struct cb_view;

/* Takes the tables' sites as they are found, where there can be too many to keep. */
struct cb_site_sink {
	struct cb_error *(*add)(struct cb_site_sink *sink, const struct cb_view *view,
				struct cb_table *table, const struct cb_row_site *site);
};

struct cb_tables {
	struct cb_table **items;
	size_t count, capacity;
	bool look_through;	   /* add a table through wrappers, where they hide the answer */
	bool spares;		   /* and where they do not, for the other side of a comparison */
	bool hints;		   /* give the first table of each set of allocations its hints */
	bool mappings;		   /* cb_all_callers() adds that table, whatever VALUE is */
	bool keep_sites;	   /* set by whoever wants the tables' sites */
	struct cb_site_sink *sink; /* or NULL */
};

static inline size_t cb_table_row_count(const struct cb_table *table)
{
	return table->source ? table->source->count : table->rows.count;
}

/* The row lasts until the next call. */
static inline const struct cb_row *cb_table_row_at(const struct cb_table *table, size_t index)
{
	return table->source ? table->source->get(table->source, index) : &table->rows.items[index];
}

/* Appends an empty table. *ret lasts as long as `tables`. */
struct cb_error *cb_tables_add(struct cb_tables *tables, const char *report, const char *title,
			       struct cb_table **ret);
void cb_tables_deinit(struct cb_tables *tables);

/* Appends a table that carries the view's event and task. */
struct cb_error *cb_view_table(const struct cb_view *view, struct cb_tables *tables,
			       const char *report, const char *title, struct cb_table **ret);

struct cb_error *cb_table_column(struct cb_table *table, const char *key, const char *heading,
				 enum cb_unit unit);

/* Appends a row of blank cells, once all columns are in. *ret lasts until the next change. */
struct cb_error *cb_table_row(struct cb_table *table, const char *key, struct cb_row **ret);

/* Gives table->total its blank cells. */
struct cb_error *cb_table_total(struct cb_table *table);

/* Gives table->rest its blank cells, to stand for `cut` rows. */
struct cb_error *cb_table_rest(struct cb_table *table, size_t cut);

/* The cell under a key, or a blank one. */
struct cb_cell cb_table_cell(const struct cb_table *table, const struct cb_row *row,
			     const char *key);

/* Whether `earlier` is of the same report and has the same rows, with every number that `table`
 * has in them. */
bool cb_table_repeats(const struct cb_table *table, const struct cb_table *earlier);

/* By falling rank, then by name. */
void cb_table_sort(struct cb_table *table);

/* Keeps the first `top` rows, or all for 0. table->rest gets the sums of the others in those
 * columns for which `adds_up` holds; NULL means that no column adds up. */
struct cb_error *cb_table_cut(struct cb_table *table, uint64_t top,
			      bool (*adds_up)(const struct cb_column *column));

/* For tables in which every number adds up. */
bool cb_column_is_number(const struct cb_column *column);

#endif
