/* The page's stacks. Each view is one item, and keeps its nodes' ids:
 *
 *   { old, event, task, probe, pool, value,
 *     functions: [[name, library, runtime]], files: [path],
 *     frames: [function, file, line, inlined...], parent: [by node], frame: [by node],
 *     self: { VALUE: [by node] },
 *     timeline: { table, time: [], live: [], resident: [],
 *                 callers: [{ name, grows, live: [] }] },
 *     memory: { command, recorder, time: [], parts: [{ name, resident, over: [by time] }] } }
 *
 * A list by node is a column (page_data.h). `parent` counts the nodes between a node and its
 * parent, which are mostly none. Ids of functions, files and frames count from 1, and 0 is none. */
#ifndef CALLBLAME_OUTPUT_PAGE_TREES_H
#define CALLBLAME_OUTPUT_PAGE_TREES_H

#include "callblame/view.h"
#include "output/page_data.h"

enum cb_page_side { CB_PAGE_ALONE, CB_PAGE_NEW, CB_PAGE_OLD };

/* A side of a comparison has no timeline. */
struct cb_error *cb_page_trees(struct cb_page_data *data, const struct cb_views *views,
			       enum cb_page_side side);

#endif
