/* The account as tables: at the highest resident size, and over time. */
#ifndef CALLBLAME_REPORTS_MEMORY_H
#define CALLBLAME_REPORTS_MEMORY_H

#include "callblame/table.h"

struct cb_error *cb_report_memory(const struct cb_views *views, struct cb_tables *tables);

/* Appends the timeline report's table of accounts, if the view has any. */
struct cb_error *cb_add_memory_timeline(const struct cb_views *views, const struct cb_view *view,
					struct cb_tables *tables);

#endif
