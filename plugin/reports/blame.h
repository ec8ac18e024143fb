/* Who answers for a call: the nearest caller that SKIP and OWN do not pass over. */
#ifndef CALLBLAME_BLAME_H
#define CALLBLAME_BLAME_H

#include "callblame/view.h"

struct cb_blame_steps;

/* Zero, with `views` and `form` set, is ready. */
struct cb_blame {
	const struct cb_views *views;
	enum cb_form form;
	enum cb_granularity granularity;
	uint8_t *verdicts;	      /* by frame */
	struct cb_blame_steps *steps; /* by view */
	/* A row is a path of names, so that only the rows that are shown need be spelt. */
	struct cb_tree paths;
	struct cb_map names;
	CB_ARRAY(uint32_t) row_of;   /* by frame: the row of its name alone, or 0 */
	CB_ARRAY(const char *) keys; /* by row, once asked for */
};

struct cb_blamed {
	uint32_t row;  /* a small number */
	cb_node node;  /* the frame that it names first, or CB_ROOT if there is none */
	bool indirect; /* a tail call may have hidden a nearer caller */
	/* The outermost frame that blame passed through, as an interned simple name; or NULL. */
	const char *via;
};

/* Finds who answers for the calls at `node`. */
struct cb_error *cb_blame_find(struct cb_blame *blame, uint32_t view, cb_node node,
			       struct cb_blamed *ret);

/* Sets *ret to the row that has one name alone. */
struct cb_error *cb_blame_row(struct cb_blame *blame, const char *name, uint32_t *ret);

/* Appends a row's key, such as "parse <- load". */
struct cb_error *cb_blame_spell(const struct cb_blame *blame, uint32_t row, struct cb_buf *out);

/* Sets *ret to that key. It lasts as long as the profile. */
struct cb_error *cb_blame_key(struct cb_blame *blame, uint32_t row, const char **ret);

void cb_blame_deinit(struct cb_blame *blame);

#endif
