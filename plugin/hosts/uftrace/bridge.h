/* Turns the calls that `uftrace script` reports into a profile. */
#ifndef CALLBLAME_BRIDGE_H
#define CALLBLAME_BRIDGE_H

#include "hosts/session.h"
#include "passes/traced_lifetimes.h"

struct cb_bridge_thread;

/* Zero is ready for cb_bridge_start(). */
struct cb_bridge {
	struct cb_session session;
	struct cb_uf_options options; /* of the `uftrace script` command */
	char *directory;
	struct cb_uf_recording recording;
	struct cb_event *event;
	struct cb_event survey; /* the same records as the reader sees them */
	bool anchored;		/* the survey's anchors hold for what uftrace reports */
	bool timed;		/* exits are reported too */
	struct cb_traced_lifetimes lifetimes;
	struct cb_bridge_thread *threads, *current;
	size_t thread_count;
};

struct cb_bridge_record {
	uint64_t tid, depth, time, address;
};

/* Loads the settings; the words after uftrace's own options are flags. */
struct cb_error *cb_bridge_start(struct cb_bridge *bridge);

/* Finds the recording, which the host has open by now. */
struct cb_error *cb_bridge_begin(struct cb_bridge *bridge, const char *version);

/* First call this for an entry, for the function's name and the place of its size... */
struct cb_error *cb_bridge_function(struct cb_bridge *bridge, const struct cb_bridge_record *record,
				    const struct cb_uf_function **ret);

/* ...then this, which sets *ret to the new call's node. */
struct cb_error *cb_bridge_entry(struct cb_bridge *bridge, const struct cb_bridge_record *record,
				 const struct cb_uf_function *function, cb_node *ret);

struct cb_error *cb_bridge_exit(struct cb_bridge *bridge, const struct cb_bridge_record *record);

/* Prints the tables, or `err`, and releases the bridge. On failure it ends the process. */
void cb_bridge_finish(struct cb_bridge *bridge, struct cb_error *err);

#endif
