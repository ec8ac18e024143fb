/* The lines about watches that matched nothing or were not recorded, with the likely cause. */
#include "callblame/report.h"

static bool has_table(const struct cb_tables *tables, const char *title)
{
	CB_EACH (table, tables)
		if (!strcmp((*table)->title, title))
			return true;
	return false;
}

/* Whether the user may have meant this name: it differs in case, or has a namespace in front. */
static bool is_near(const char *pattern, const char *name)
{
	size_t length = strlen(name), wanted = strlen(pattern);
	if (length < wanted || strcasecmp(name + length - wanted, pattern))
		return false;
	return length == wanted ? strcmp(name, pattern) != 0
				: strchr(":. ", name[length - wanted - 1]) != NULL;
}

static bool has_kind(const struct cb_views *views, enum cb_event_kind kind)
{
	CB_EACH (view, views)
		if (view->event->kind == kind)
			return true;
	return false;
}

/* Appends what the input's names show about one watch. */
static void add_hint(struct cb_buf *line, const struct cb_views *views,
		     const struct cb_watch *watch)
{
	const struct cb_settings *settings = views->settings;
	static const char *const unhooked[] = { "__cxa_throw",	     "__cxa_rethrow",
						"__cxa_begin_catch", "__cxa_end_catch",
						"_Unwind_Resume",    NULL };
	const char *near = NULL, *cause = NULL;
	const char *text = watch->pattern ? cb_pattern_text(watch->pattern) : "";
	if (has_kind(views, CB_EVENT_TRACE) && cb_is_one_of(text, unhooked))
		cause = "uftrace never records it; `callblame run --perf` does";
	if (strlen(text) >= strlen("alloc") && cb_starts_with(CB_ALLOCATIONS, text))
		near = CB_ALLOCATIONS;
	CB_EACH (item, &views->profile->names.parsed) {
		const struct cb_name *name = *item;
		if (cb_watch_matches(watch, name) &&
		    (settings->focus.count || settings->exclude.count))
			cause = "filtered out";
		else if (cb_watch_matches(watch, name) && has_kind(views, CB_EVENT_PROBE))
			cause = "on the stacks, but it has no probe";
		else if (!cause && name->placement && watch->pattern &&
			 cb_pattern_matches(watch->pattern, name))
			cause = "only placement new, which allocates nothing";
		else if (*text && is_near(text, name->form[CB_FORM_SIMPLE]))
			near = name->form[CB_FORM_SIMPLE];
	}
	if (cause)
		cb_buf_printf(line, " (%s)", cause);
	else if (near)
		cb_buf_printf(line, " (did you mean %s?)", near);
}

/* What the recording as a whole shows about a missing malloc. */
static const char *malloc_hint(const struct cb_views *views)
{
	bool library_calls = false, allocators = false;
	CB_EACH (name, &views->profile->names.parsed) {
		library_calls |= (*name)->stage == CB_STAGE_STUB;
		allocators |= (*name)->allocator && !(*name)->scoped;
	}
	if (!has_kind(views, CB_EVENT_TRACE) || allocators)
		return "";
	return library_calls
		       ? "; `uftrace record -l` also sees the calls inside libraries"
		       : "; the trace has no library calls (--no-libcall, or built with -fno-plt)";
}

static struct cb_error *note_unmatched_own(const struct cb_views *views)
{
	const struct cb_patterns *own = &views->settings->own;
	CB_EACH (name, &views->profile->names.parsed)
		if (cb_patterns_match(own, *name))
			return NULL;
	return own->count ? cb_profile_note(views->profile, CB_NOTE, "nothing matched OWN") : NULL;
}

struct cb_error *cb_note_unmatched(const struct cb_views *views, const struct cb_tables *tables)
{
	CB_TRY(note_unmatched_own(views));
	CB_SCOPED(cb_buf, line);
	const char *hint = "";
	CB_EACH (watch, &views->settings->watch) {
		if (has_table(tables, watch->title))
			continue;
		cb_buf_printf(&line, "%s%s", line.length ? ", " : "", watch->title);
		add_hint(&line, views, watch);
		if (watch->pattern && !strcmp(cb_pattern_text(watch->pattern), "malloc"))
			hint = malloc_hint(views);
	}
	CB_TRY(cb_buf_check(&line));
	if (!line.length)
		return NULL;
	return cb_profile_note(views->profile, CB_NOTE, "nothing matched %s%s", line.data, hint);
}

struct cb_error *cb_title_recorded(const struct cb_views *views, const char *title, bool *ret)
{
	const struct cb_map *scopes = &views->profile->scopes;
	*ret = true;
	CB_EACH (watch, &views->settings->watch)
		for (uint32_t id = 0; *ret && id < scopes->count && !strcmp(watch->title, title);
		     id++)
			CB_TRY(cb_watch_within(watch, cb_map_key(scopes, id), ret));
	return NULL;
}

struct cb_error *cb_note_unrecorded(const struct cb_views *views)
{
	CB_SCOPED(cb_buf, titles);
	CB_EACH (watch, &views->settings->watch) {
		bool recorded;
		CB_TRY(cb_title_recorded(views, watch->title, &recorded));
		if (!recorded)
			cb_buf_printf(&titles, "%s%s", titles.length ? ", " : "", watch->title);
	}
	CB_TRY(cb_buf_check(&titles));
	if (!titles.length)
		return NULL;
	/* The default list names more than anyone who chose what to record has asked for. */
	return cb_profile_note(
		views->profile, cb_settings_given(views->settings, "watch") ? CB_LOSS : CB_NOTE,
		"the input was not recorded for %s, so calls may be missing; record again "
		"with this WATCH",
		titles.data);
}
