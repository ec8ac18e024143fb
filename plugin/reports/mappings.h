/* The hits of the `mappings` table. A tree keeps their amounts in values of their own, so that no
 * sum of calls or bytes mixes mappings with allocations. */
#ifndef CALLBLAME_REPORTS_MAPPINGS_H
#define CALLBLAME_REPORTS_MAPPINGS_H

#include "reports/hits.h"

/* Fills an empty set. It has no hits if the view has no mappings. */
struct cb_error *cb_mapping_set_init(struct cb_hit_set *set, const struct cb_views *views,
				     const struct cb_view *view);

/* Whether they hold much of a process whose memory is mostly outside its blocks. */
bool cb_mappings_matter(const struct cb_hit_set *set);

#endif
