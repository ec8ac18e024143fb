#include "callblame/report.h"

#include "callblame/callers.h"
#include "reports/calltree.h"
#include "reports/memory.h"
#include "reports/numa.h"
#include "reports/sizes.h"
#include "reports/timeline_tables.h"
#include "reports/top.h"

static struct cb_error *(*const table_reports[CB_REPORT_FOLDED])(const struct cb_views *,
								 struct cb_tables *) = {
	[CB_REPORT_CALLERS] = cb_report_callers,   [CB_REPORT_TOP] = cb_report_top,
	[CB_REPORT_LIBS] = cb_report_libs,	   [CB_REPORT_TREE] = cb_report_tree,
	[CB_REPORT_NUMA] = cb_report_numa,	   [CB_REPORT_SIZES] = cb_report_sizes,
	[CB_REPORT_TIMELINE] = cb_report_timeline, [CB_REPORT_MEMORY] = cb_report_memory,
};

struct cb_error *cb_report_tables(enum cb_report report, const struct cb_views *views,
				  struct cb_tables *tables)
{
	return table_reports[report](views, tables);
}
