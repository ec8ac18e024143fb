/* The notes about watches that matched nothing or were not recorded, with the likely cause. */
#ifndef CALLBLAME_UNMATCHED_H
#define CALLBLAME_UNMATCHED_H

#include "callblame/table.h"

/* Sets *ret to whether every input was recorded for the watches of this title. */
struct cb_error *cb_title_recorded(const struct cb_views *views, const char *title, bool *ret);

/* Whether the input knows a function that the watch matches, with no regard to filters. */
bool cb_watch_has_frame(const struct cb_views *views, const struct cb_watch *watch);

/* Adds to `matched` the titles of the watches that have a table. */
struct cb_error *cb_matched_titles(const struct cb_views *views, const struct cb_tables *tables,
				   struct cb_map *matched);

/* In the notes below, `matched` holds the titles that have hits. If there are any, a default watch
 * that has none goes unmentioned. */

/* Notes the watches that some input was not recorded for. */
struct cb_error *cb_note_unrecorded(const struct cb_views *views, const struct cb_map *matched);

/* Notes the watches that have calls which were inlined, and so not counted. */
struct cb_error *cb_note_inlined(const struct cb_views *views, const struct cb_map *matched);

/* The same, and in one line the other watches that matched nothing. */
struct cb_error *cb_note_unmatched_titles(const struct cb_views *views,
					  const struct cb_map *matched);

/* The same for those that have no table. */
struct cb_error *cb_note_unmatched(const struct cb_views *views, const struct cb_tables *tables);

#endif
