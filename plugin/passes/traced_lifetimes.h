/* Gives a uftrace trace its lifetimes, for the reader and the plugin alike. */
#ifndef CALLBLAME_PASSES_TRACED_LIFETIMES_H
#define CALLBLAME_PASSES_TRACED_LIFETIMES_H

#include "passes/lifetimes.h"
#include "passes/recover/edge.h"
#include "sources/uftrace/recording.h"

/* Zero is ready for cb_traced_lifetimes_init(). It points into itself, and so cannot be moved. */
struct cb_traced_lifetimes {
	struct cb_symboliser symboliser;
	struct cb_recovery recovery;
	struct cb_lifetimes lifetimes;
	const struct cb_tree *step_tree;
	/* By node of that tree: the same context in each heap's event, or 0. */
	CB_ARRAY(cb_node) copies[1 + CB_MOST_POOLS];
	CB_ARRAY(cb_node) path;
	bool frees[CB_MOST_POOLS]; /* a call has freed a block of the pool */
};

/* It comes before the recording's calls are added to the event. */
void cb_traced_lifetimes_init(struct cb_traced_lifetimes *traced, struct cb_profile *profile,
			      const struct cb_settings *settings, struct cb_event *event);

/* It comes after them. `lack` is as for cb_lifetimes_finish(), if the caller knows of one. */
struct cb_error *cb_traced_lifetimes_add(struct cb_traced_lifetimes *traced,
					 struct cb_uf_recording *recording, const char *lack);

void cb_traced_lifetimes_deinit(struct cb_traced_lifetimes *traced);

#endif
