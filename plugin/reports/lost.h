/* The lines that allocated lost blocks. */
#ifndef CALLBLAME_REPORTS_LOST_H
#define CALLBLAME_REPORTS_LOST_H

#include "reports/hits.h"

/* Adds a table if anything is lost: in text, and in JSON where VALUE is `lost`. The heads of lost
 * structures come first, since to free those frees the rest. */
struct cb_error *cb_report_lost(const struct cb_views *views, const struct cb_hit_sets *sets,
				struct cb_tables *tables);

#endif
