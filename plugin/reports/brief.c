#include "reports/brief.h"

#include <inttypes.h>

bool cb_is_brief(const struct cb_views *views)
{
	return views->settings->format == CB_FORMAT_TEXT && views->profile->programs.count &&
	       !cb_settings_name_watches(views->settings);
}

bool cb_is_single_allocator(const struct cb_views *views, const char *title)
{
	bool found = false;
	CB_EACH (watch, &views->settings->watch) {
		if (strcmp(watch->title, title))
			continue;
		const struct cb_name *name =
			watch->pattern ? cb_pattern_name(watch->pattern) : NULL;
		if (watch->saved || !name || !name->allocator)
			return false;
		found = true;
	}
	return found;
}

struct cb_error *cb_sum_up_allocators(const struct cb_views *views, struct cb_hit_sets *sets,
				      const struct cb_hit_set *allocations, struct cb_table *table)
{
	/* A column of zeros goes, and then only this tells it from one that was never filled. */
	struct cb_cell lost = cb_table_cell(table, &table->total, cb_values[CB_LOST].name);
	if (lost.present && !lost.number && allocations->total.of[CB_LEAKED])
		table->legend = "nothing is lost: a pointer reaches every leaked block";
	CB_SCOPED(cb_buf, line);
	CB_EACH (set, sets) {
		if (!set->hits.count || set->view->task != allocations->view->task ||
		    !cb_is_single_allocator(views, set->title))
			continue;
		cb_buf_printf(&line, "%s%" PRIu64 " to %s",
			      line.length ? ", " : "calls: ", set->total.of[CB_CALLS], set->title);
		cb_hit_set_deinit(set);
	}
	CB_TRY(cb_buf_check(&line));
	return line.length
		       ? cb_profile_text(views->profile, line.data, line.length, &table->summary)
		       : NULL;
}
