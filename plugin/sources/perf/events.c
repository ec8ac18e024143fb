#include "sources/perf/events.h"

#include <linux/hw_breakpoint.h>

/* A recording in a pipe has no header to read. This machine may still have the same probe, under
 * the same id. */
static struct cb_error *load_live_format(struct cb_recording *header, const char *event,
					 uint64_t id)
{
	const char *colon = strchr(event, ':');
	if (!colon || strcspn(event, "/.") < (size_t)(colon - event))
		return NULL;
	char path[512];
	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/%.*s/%.*s/format",
		 (int)(colon - event), event, (int)strcspn(colon + 1, "/."), colon + 1);
	size_t known = header->formats.count;
	CB_TRY(cb_probe_formats_read(&header->formats, path));
	if (!cb_probe_formats_find(&header->formats, id))
		header->formats.count = known;
	return NULL;
}

/* With no format at all, a probe still gives itself away: its data starts with its address. */
static struct cb_probe_format guess_format(const struct cb_perf_record *record)
{
	static const struct cb_probe_format entry = { .fields[CB_FIELD_ADDRESS] = { 8, 8 } },
					    leave = { .fields[CB_FIELD_FUNCTION] = { 8, 8 },
						      .fields[CB_FIELD_ADDRESS] = { 16, 8 } };
	uint64_t address;
	if (cb_probe_value(&entry, CB_FIELD_ADDRESS, record->raw, record->raw_length, &address) &&
	    address == record->ip)
		return entry;
	if (cb_probe_value(&leave, CB_FIELD_ADDRESS, record->raw, record->raw_length, &address) &&
	    address == record->ip)
		return leave;
	return (struct cb_probe_format){ 0 };
}

static struct cb_error *find_format(struct cb_recording *header,
				    const struct cb_perf_record *record,
				    struct cb_perf_event *event)
{
	uint64_t id = event->attr.config;
	if (!cb_probe_formats_find(&header->formats, id))
		CB_TRY(load_live_format(header, event->name, id));
	const struct cb_probe_format *found = cb_probe_formats_find(&header->formats, id);
	struct cb_probe_format format = found ? *found : guess_format(record);
	event->allocates =
		cb_starts_with(event->name, "kmem:") && format.fields[CB_FIELD_SIZE].width;
	event->probe = event->allocates || format.fields[CB_FIELD_ADDRESS].width ||
		       format.fields[CB_FIELD_FUNCTION].width;
	if (event->probe)
		event->format = format;
	return NULL;
}

static bool has_branch_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

static bool names_caller(const struct cb_perf_events *events, const struct cb_perf_event *event)
{
	return event->format.fields[CB_FIELD_FUNCTION].width ||
	       (event->format.fields[CB_FIELD_CALLER].width && events->settings->recover);
}

/* Without -g, `top`, `libs` and a saved profile hold what perf does. With DWARF stacks their
 * totals would be wrong. */
static bool needs_stacks(const struct cb_settings *settings, const struct perf_event_attr *attr)
{
	for (size_t i = 0; i < settings->report_count; i++) {
		enum cb_report report = settings->reports[i];
		bool flat = report == CB_REPORT_TOP || report == CB_REPORT_LIBS ||
			    report == CB_REPORT_PPROF;
		if (flat ? cb_perf_is_dwarf(attr)
			 : report != CB_REPORT_NUMA && report != CB_REPORT_SIZES)
			return true;
	}
	return false;
}

static struct cb_error *describe(struct cb_perf_events *events, const struct cb_perf_record *record,
				 struct cb_perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		CB_TRY(find_format(events->header, record, event));
	event->probe |= attr->type == PERF_TYPE_BREAKPOINT && attr->bp_type == HW_BREAKPOINT_X;
	event->branch_stack = has_branch_stack(attr);
	event->step = cb_probe_step(&event->format);
	event->own = event->step || (event->probe && cb_starts_with(event->name, CB_OWN_GROUP));
	event->copies = cb_perf_is_dwarf(attr) && events->header->arch && record->user_state;
	event->has_stacks = event->branch_stack || event->copies ||
			    (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !cb_perf_is_dwarf(attr));
	/* These are no calls to count, and so need none. */
	event->has_stacks |= event->step == CB_STEP_FREE || event->step == CB_STEP_RETURN;
	event->numa = !event->probe && attr->sample_type & PERF_SAMPLE_PHYS_ADDR &&
		      attr->sample_type & PERF_SAMPLE_CPU;
	if (!event->has_stacks && !names_caller(events, event) &&
	    needs_stacks(events->settings, attr))
		return NULL;
	/* The probes of one run are one event to the user. */
	CB_TRY(cb_profile_event(events->profile, event->own ? "" : event->name,
				event->probe ? CB_EVENT_PROBE : CB_EVENT_SAMPLED, &event->event));
	event->event->allocates |= event->allocates;
	return NULL;
}

struct cb_error *cb_perf_events_get(struct cb_perf_events *events,
				    const struct cb_perf_record *record,
				    const struct cb_perf_event **ret)
{
	const char *name = record->event_name ? record->event_name : "";
	const struct perf_event_attr *attr = record->attr;
	CB_EACH (event, events) {
		*ret = event;
		if (event->attr.config == attr->config &&
		    event->attr.sample_type == attr->sample_type &&
		    (event->given_name == name || !strcmp(event->name, name)))
			return NULL;
	}
	/* perf's own struct may be shorter than this build's. */
	struct cb_perf_event event = { .given_name = name };
	memcpy(&event.attr, attr, PERF_ATTR_SIZE_VER5);
	CB_TRY(cb_profile_text(events->profile, name, strlen(name), &event.name));
	CB_TRY(describe(events, record, &event));
	CB_TRY(CB_PUSH(events, event));
	*ret = &events->items[events->count - 1];
	return NULL;
}

static const char *lack(const struct cb_perf_event *event)
{
	return cb_perf_is_dwarf(&event->attr)
		       ? "has DWARF stacks, which perf does not unwind for a dlfilter"
		       : "was recorded without stacks";
}

static const char *remedy(const struct cb_perf_event *event)
{
	return cb_perf_is_dwarf(&event->attr) ? "run `callblame perf.data` instead"
					      : "record again with `perf record -g`";
}

struct cb_error *cb_perf_events_finish(const struct cb_perf_events *events)
{
	struct cb_profile *profile = events->profile;
	if (!events->count)
		return cb_profile_note(profile, CB_NOTE, "no samples or calls were recorded");
	bool any = false;
	CB_EACH (event, events)
		any |= event->event != NULL;
	CB_EACH (event, events) {
		const char *name = event->name, *wanted = events->settings->event;
		if (!event->event && (!any || (wanted && !strcmp(wanted, name))))
			return cb_error_new("%s %s; %s", name, lack(event), remedy(event));
		if (!event->event)
			CB_TRY(cb_profile_note(profile, event->probe ? CB_LOSS : CB_NOTE,
					       "%s is left out, as it %s; %s", name, lack(event),
					       remedy(event)));
		else if (!event->has_stacks && needs_stacks(events->settings, &event->attr))
			CB_TRY(cb_profile_note(profile, CB_NOTE,
					       "only direct callers are known for a probe that %s; "
					       "for more, %s",
					       lack(event), remedy(event)));
	}
	return NULL;
}
