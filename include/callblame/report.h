/* Reports: each turns views into tables, and none knows where the data came from. */
#ifndef CALLBLAME_REPORT_H
#define CALLBLAME_REPORT_H

#include "callblame/table.h"
#include "callblame/view.h"

/* Each appends its tables, sorted and cut to TOP, and may add notes to the profile. */
struct cb_error *cb_report_callers(const struct cb_views *views, struct cb_tables *tables);
struct cb_error *cb_report_top(const struct cb_views *views, struct cb_tables *tables);
struct cb_error *cb_report_libs(const struct cb_views *views, struct cb_tables *tables);
struct cb_error *cb_report_tree(const struct cb_views *views, struct cb_tables *tables);
struct cb_error *cb_report_numa(const struct cb_views *views, struct cb_tables *tables);
struct cb_error *cb_report_sizes(const struct cb_views *views, struct cb_tables *tables);

/* The caller tables in the form that can be compared between builds: every row, whatever TOP and
 * INCLUSIVE say, and no clone suffixes. The value that ranks them is in the second column. */
struct cb_error *cb_all_callers(const struct cb_views *views, struct cb_tables *tables);

/* Sets *ret to whether every input was recorded for the watches of this title. */
struct cb_error *cb_title_recorded(const struct cb_views *views, const char *title, bool *ret);

/* Notes the watches that some input was not recorded for. */
struct cb_error *cb_note_unrecorded(const struct cb_views *views);

/* Notes, in one line, the watches that have no table. */
struct cb_error *cb_note_unmatched(const struct cb_views *views, const struct cb_tables *tables);

/* Old, new and change for each caller that changed. Notes go to the new profile. */
struct cb_error *cb_report_diff(const struct cb_views *old, const struct cb_views *new,
				struct cb_tables *tables);

/* Appends a table that carries the view's event and task. */
struct cb_error *cb_view_table(const struct cb_view *view, struct cb_tables *tables,
			       const char *report, const char *title, struct cb_table **ret);

#endif
