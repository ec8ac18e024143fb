#include "hosts/perf/sources.h"

#include <linux/hw_breakpoint.h>

/* A recording in a pipe has no header to read. This machine may still have the same probe, under
 * the same id. */
static struct cb_error *load_live_format(struct cb_recording *header, const char *event,
					 uint64_t id)
{
	const char *colon = strchr(event, ':');
	if (!colon || strpbrk(event, "/."))
		return NULL;
	char path[512], text[8192];
	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/%.*s/%s/format",
		 (int)(colon - event), event, colon + 1);
	CB_AUTO_CLOSE FILE *file = fopen(path, "re");
	if (!file)
		return NULL;
	size_t known = header->formats.count, length = fread(text, 1, sizeof(text), file);
	CB_TRY(cb_probe_formats_parse(&header->formats, text, length));
	if (!cb_probe_formats_find(&header->formats, id))
		header->formats.count = known;
	return NULL;
}

/* With no format at all, a probe still gives itself away: its data starts with its address. */
static struct cb_probe_format guess_format(const struct cb_perf_sample *sample)
{
	static const struct cb_probe_format entry = { .fields[CB_FIELD_ADDRESS] = { 8, 8 } },
					    leave = { .fields[CB_FIELD_FUNCTION] = { 8, 8 },
						      .fields[CB_FIELD_ADDRESS] = { 16, 8 } };
	uint64_t address;
	if (cb_probe_value(&entry, CB_FIELD_ADDRESS, sample->raw, sample->raw_length, &address) &&
	    address == sample->ip)
		return entry;
	if (cb_probe_value(&leave, CB_FIELD_ADDRESS, sample->raw, sample->raw_length, &address) &&
	    address == sample->ip)
		return leave;
	return (struct cb_probe_format){ 0 };
}

static struct cb_error *find_format(struct cb_recording *header,
				    const struct cb_perf_sample *sample,
				    struct cb_perf_source *source)
{
	uint64_t id = source->attr.config;
	if (!cb_probe_formats_find(&header->formats, id))
		CB_TRY(load_live_format(header, source->name, id));
	const struct cb_probe_format *found = cb_probe_formats_find(&header->formats, id);
	struct cb_probe_format format = found ? *found : guess_format(sample);
	source->probe =
		format.fields[CB_FIELD_ADDRESS].width || format.fields[CB_FIELD_FUNCTION].width;
	if (source->probe)
		source->format = format;
	return NULL;
}

static bool has_branch_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

static bool names_caller(const struct cb_perf_sources *sources, const struct cb_perf_source *source)
{
	return source->format.fields[CB_FIELD_FUNCTION].width ||
	       (source->format.fields[CB_FIELD_CALLER].width && sources->settings->recover);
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

static struct cb_error *describe(struct cb_perf_sources *sources,
				 const struct cb_perf_sample *sample, struct cb_perf_source *source)
{
	const struct perf_event_attr *attr = &source->attr;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		CB_TRY(find_format(sources->header, sample, source));
	source->probe |= attr->type == PERF_TYPE_BREAKPOINT && attr->bp_type == HW_BREAKPOINT_X;
	source->branch_stack = has_branch_stack(attr);
	source->own = source->probe && cb_starts_with(source->name, CB_OWN_GROUP);
	source->dumps = source->own && cb_perf_is_dwarf(attr);
	source->has_stacks = source->branch_stack || source->dumps ||
			     (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !cb_perf_is_dwarf(attr));
	source->placed = !source->probe && attr->sample_type & PERF_SAMPLE_PHYS_ADDR &&
			 attr->sample_type & PERF_SAMPLE_CPU;
	if (!source->has_stacks && !names_caller(sources, source) &&
	    needs_stacks(sources->settings, attr))
		return NULL;
	/* The probes of one run are one event to the user. */
	return cb_profile_event(sources->profile, source->own ? "" : source->name,
				source->probe ? CB_EVENT_PROBE : CB_EVENT_SAMPLED, &source->event);
}

struct cb_error *cb_perf_sources_get(struct cb_perf_sources *sources,
				     const struct cb_perf_sample *sample,
				     const struct perf_event_attr *attr,
				     const struct cb_perf_source **ret)
{
	const char *name = sample->event ? sample->event : "";
	CB_EACH (source, sources) {
		*ret = source;
		if (source->attr.config == attr->config &&
		    source->attr.sample_type == attr->sample_type && !strcmp(source->name, name))
			return NULL;
	}
	/* perf's own struct may be shorter than this build's. */
	struct cb_perf_source source = { 0 };
	memcpy(&source.attr, attr, PERF_ATTR_SIZE_VER5);
	CB_TRY(cb_profile_text(sources->profile, name, strlen(name), &source.name));
	CB_TRY(describe(sources, sample, &source));
	CB_TRY(CB_PUSH(sources, source));
	*ret = &sources->items[sources->count - 1];
	return NULL;
}

static const char *lack(const struct cb_perf_source *source)
{
	return cb_perf_is_dwarf(&source->attr)
		       ? "has DWARF stacks, which perf does not unwind for a dlfilter"
		       : "was recorded without stacks";
}

static const char *remedy(const struct cb_perf_source *source)
{
	return cb_perf_is_dwarf(&source->attr) ? "run `callblame perf.data` instead"
					       : "record again with `perf record -g`";
}

struct cb_error *cb_perf_sources_finish(const struct cb_perf_sources *sources)
{
	struct cb_profile *profile = sources->profile;
	if (!sources->count)
		return cb_profile_note(profile, CB_NOTE, "perf found no samples in the recording");
	bool any = false;
	CB_EACH (source, sources)
		any |= source->event != NULL;
	CB_EACH (source, sources) {
		const char *name = source->name, *wanted = sources->settings->event;
		if (!source->event && (!any || (wanted && !strcmp(wanted, name))))
			return cb_error_new("%s %s; %s", name, lack(source), remedy(source));
		if (!source->event)
			CB_TRY(cb_profile_note(profile, source->probe ? CB_LOSS : CB_NOTE,
					       "%s is left out, as it %s; %s", name, lack(source),
					       remedy(source)));
		else if (!source->has_stacks && needs_stacks(sources->settings, &source->attr))
			CB_TRY(cb_profile_note(profile, CB_NOTE,
					       "only direct callers are known for a probe that %s; "
					       "for more, %s",
					       lack(source), remedy(source)));
	}
	return NULL;
}
