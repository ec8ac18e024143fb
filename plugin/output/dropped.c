#include "callblame/dropped.h"

#include "callblame/project.h"
#include "output/number.h"
#include "reports/hits.h"

/* What a report totals, in all tasks together. Has no padding: its bytes are its key. */
struct subject {
	const char *watch; /* or NULL for all stacks */
	const char *event; /* or NULL */
	uint64_t value;
};

struct amounts {
	uint64_t all, kept;
};

struct totals {
	struct cb_map subjects;
	CB_ARRAY(struct amounts) amounts; /* by subject */
	bool filtered;			  /* which of the two is being added to */
	bool any_watch;			  /* matches without the filters */
};

static void totals_deinit(struct totals *totals)
{
	cb_map_deinit(&totals->subjects);
	free(totals->amounts.items);
}

static struct cb_error *add(struct totals *totals, const struct cb_views *views,
			    struct subject subject, uint64_t amount)
{
	uint32_t id;
	CB_TRY(cb_map_add(&totals->subjects, &subject, sizeof(subject), &id));
	CB_TRY(CB_RESERVE(&totals->amounts, id + 1));
	struct amounts *amounts = &totals->amounts.items[id];
	uint64_t *sum = totals->filtered ? &amounts->kept : &amounts->all;
	bool highest = cb_values[subject.value].merge == CB_MERGE_HIGHEST &&
		       views->settings->by == CB_BY_PROCESS;
	*sum = highest ? MAX(*sum, amount) : *sum + amount;
	return NULL;
}

/* What is kept has a peak of its own, which is no part of the whole one. */
static bool adds_up(enum cb_value value)
{
	return value != CB_PEAK;
}

static struct cb_error *add_watches(struct totals *totals, const struct cb_views *views,
				    enum cb_report report)
{
	CB_SCOPED(cb_hit_sets, sets);
	CB_TRY(cb_hit_sets_init(&sets, views, CB_ALL_HITS));
	CB_EACH (set, &sets) {
		struct cb_amounts total = set->total;
		enum cb_value value;
		CB_TRY(cb_view_value(views, set->view, report, &value));
		if (!cb_counts_watches(views->settings, report, value))
			continue;
		if (report == CB_REPORT_TIMELINE && !set->allocations)
			continue;
		if (report == CB_REPORT_TIMELINE || !adds_up(value) ||
		    !cb_hit_set_shows(set, &total, value))
			value = cb_event_count(set->view->event);
		bool any_probe = set->allocations && set->view->event->kind == CB_EVENT_PROBE;
		const char *event = any_probe ? NULL : set->view->event->name;
		CB_TRY(add(totals, views, (struct subject){ set->title, event, value },
			   total.of[value]));
		totals->any_watch = true;
	}
	return NULL;
}

static struct cb_error *add_report(struct totals *totals, const struct cb_views *views,
				   enum cb_report report)
{
	enum cb_value value;
	bool watched = false;
	CB_EACH (view, views) {
		CB_TRY(cb_view_value(views, view, report, &value));
		watched |= cb_counts_watches(views->settings, report, value);
	}
	if (watched)
		CB_TRY(add_watches(totals, views, report));
	CB_EACH (view, views) {
		CB_TRY(cb_view_value(views, view, report, &value));
		if (totals->any_watch && cb_counts_watches(views->settings, report, value))
			continue;
		uint64_t sum = 0;
		value = adds_up(value) ? value : cb_event_count(view->event);
		for (cb_node node = 0; node < view->tree.count; node++)
			sum += cb_view_self(view, node, value);
		CB_TRY(add(totals, views, (struct subject){ NULL, view->event->name, value }, sum));
	}
	return NULL;
}

static struct cb_error *tell(struct cb_views *views, const struct subject *subject,
			     struct amounts amounts)
{
	const struct cb_settings *settings = views->settings;
	const struct cb_value_type *type = &cb_values[subject->value];
	uint64_t dropped = amounts.all - MIN(amounts.all, amounts.kept);
	CB_SCOPED(cb_buf, text);
	cb_buf_printf(&text, "%s%s%s dropped ", settings->focus.count ? "FOCUS" : "",
		      settings->focus.count && settings->exclude.count ? " and " : "",
		      settings->exclude.count ? "EXCLUDE" : "");
	cb_add_readable(&text, type->unit, cb_cell_number(dropped));
	cb_buf_puts(&text, " of ");
	cb_add_readable(&text, type->unit, cb_cell_number(amounts.all));
	if (subject->value != CB_BYTES && subject->value != CB_TIME)
		cb_buf_printf(&text, " %s", type->name);
	cb_buf_puts(&text, " (");
	cb_add_readable(&text, CB_UNIT_PERCENT, cb_cell_percent(dropped, MAX(amounts.all, 1)));
	cb_buf_puts(&text, ")");
	if (subject->watch)
		cb_buf_printf(&text, " from %s", subject->watch);
	if (subject->event && *subject->event)
		cb_buf_printf(&text, " of %s", subject->event);
	CB_TRY(cb_buf_check(&text));
	/* What a saved profile leaves out is lost to whoever reads it. */
	bool lost = dropped && cb_settings_report(settings, CB_REPORT_PPROF);
	if (settings->format != CB_FORMAT_TEXT || cb_report_is_file(settings->reports[0]))
		return cb_profile_note(views->profile, lost ? CB_LOSS : CB_NOTE, "%s", text.data);
	uint32_t id;
	return cb_map_add(&views->dropped, text.data, text.length, &id);
}

struct reports {
	struct totals totals[CB_REPORTS]; /* in the order of REPORT */
};

static void reports_deinit(struct reports *reports)
{
	for (size_t i = 0; i < CB_REPORTS; i++)
		totals_deinit(&reports->totals[i]);
}

static struct cb_error *add_unfiltered(struct reports *reports, struct cb_profile *profile,
				       struct cb_settings settings)
{
	settings.focus = settings.exclude = (struct cb_patterns){ 0 };
	CB_SCOPED(cb_views, views);
	CB_TRY(cb_views_init(&views, profile, &settings));
	for (size_t i = 0; i < settings.report_count; i++)
		CB_TRY(add_report(&reports->totals[i], &views, settings.reports[i]));
	return NULL;
}

struct cb_error *cb_take_telling_dropped(struct cb_views *views, struct cb_profile *profile,
					 const struct cb_settings *settings)
{
	bool filters = cb_settings_filter(settings);
	CB_SCOPED(reports, reports);
	if (filters)
		CB_TRY(add_unfiltered(&reports, profile, *settings));
	CB_TRY(cb_views_take(views, profile, settings));
	for (size_t i = 0; filters && i < settings->report_count; i++) {
		struct totals *totals = &reports.totals[i];
		totals->filtered = true;
		CB_TRY(add_report(totals, views, settings->reports[i]));
		for (uint32_t id = 0; id < totals->subjects.count; id++)
			if (totals->amounts.items[id].all)
				CB_TRY(tell(views, cb_map_key(&totals->subjects, id),
					    totals->amounts.items[id]));
	}
	return NULL;
}
