/* For each watch, the callers that answer for its calls. */
#ifndef CALLBLAME_CALLERS_H
#define CALLBLAME_CALLERS_H

#include "callblame/table.h"

struct cb_error *cb_report_callers(const struct cb_views *views, struct cb_tables *tables);

/* The `mappings` table of each view that has one. */
struct cb_error *cb_report_mappings(const struct cb_views *views, struct cb_tables *tables);

/* The caller tables in the form that can be compared between builds: every row, whatever TOP and
 * INCLUSIVE say, and no clone suffixes. A value's column has that value's name as its key. */
struct cb_error *cb_all_callers(const struct cb_views *views, struct cb_tables *tables);

#endif
