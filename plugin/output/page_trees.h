/* The page's stacks. Each view is one item, with its nodes in preorder (page_nodes.h):
 *
 *   { old, event, task, probe, pool, value,
 *     functions: [[name, library, runtime]], files: [path],
 *     frames: [function, file, line, inlined...], parent: [by node], frame: [by node],
 *     self: { VALUE: [by node] },
 *     timeline: { table, time: [], live: [], resident: [],
 *                 callers: [{ name, grows, live: [] }] },
 *     memory: { command, recorder, time: [], parts: [{ name, resident, over: [by time] }] } }
 *
 * A list by node is a column (page_data.h). `parent` counts the steps up from the node before
 * to this one's parent. Ids of functions, files and frames count from 1, and 0 is none. */
#ifndef CALLBLAME_OUTPUT_PAGE_TREES_H
#define CALLBLAME_OUTPUT_PAGE_TREES_H

#include "output/page_data.h"
#include "output/page_nodes.h"

enum cb_page_side { CB_PAGE_ALONE, CB_PAGE_NEW, CB_PAGE_OLD };

/* Fills in one of `nodes` for each view. A side of a comparison has no timeline. */
struct cb_error *cb_page_trees(struct cb_page_data *data, const struct cb_views *views,
			       enum cb_page_side side, struct cb_page_nodes *nodes);

#endif
