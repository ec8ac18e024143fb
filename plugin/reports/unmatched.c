#include "callblame/unmatched.h"

#include "callblame/advice.h"
#include "reports/inlined_watches.h"

static bool has_title(const struct cb_map *titles, const char *title)
{
	uint32_t id;
	return cb_map_find(titles, title, strlen(title), &id);
}

/* The default list names more than most programs have, so few of its misses are news. */
static bool misses_matter(const struct cb_views *views, const struct cb_map *matched)
{
	return !matched->count || cb_settings_name_watches(views->settings);
}

/* Watches may share a title, which a message names once. */
static bool repeats_title(const struct cb_watches *watches, const struct cb_watch *watch)
{
	const struct cb_watch *first = watches->items;
	while (strcmp(first->title, watch->title))
		first++;
	return first != watch;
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

bool cb_watch_has_frame(const struct cb_views *views, const struct cb_watch *watch)
{
	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(views->profile, frame);
		if (info->function.name && cb_watch_matches(watch, &info->function))
			return true;
	}
	return false;
}

/* Appends what the input's names show about one watch. */
static void add_hint(struct cb_buf *line, const struct cb_views *views,
		     const struct cb_watch *watch)
{
	const struct cb_settings *settings = views->settings;
	const char *text = watch->pattern ? cb_pattern_text(watch->pattern) : "";
	const char *near = NULL, *cause = cb_advice_for_function(views->profile, text);
	if (strlen(text) >= strlen("alloc") && cb_starts_with(CB_ALLOCATIONS, text))
		near = CB_ALLOCATIONS;
	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		const struct cb_function *function =
			&cb_profile_info(views->profile, frame)->function;
		const struct cb_name *name = function->name;
		if (!name)
			continue;
		if (cb_watch_matches(watch, function) &&
		    (settings->focus.count || settings->exclude.count))
			cause = "filtered out";
		else if (cb_watch_matches(watch, function) && has_kind(views, CB_EVENT_PROBE))
			cause = "on the stacks, but it has no probe";
		else if (!cause && name->placement && watch->pattern &&
			 cb_pattern_matches(watch->pattern, function))
			cause = "only placement new, which allocates nothing";
		else if (*text && is_near(text, name->form[CB_FORM_SIMPLE]))
			near = name->form[CB_FORM_SIMPLE];
	}
	if (cause)
		cb_buf_printf(line, " (%s)", cause);
	else if (near)
		cb_buf_printf(line, " (did you mean %s?)", near);
}

/* Whether the user has named a function whose inlined calls go uncounted. Allocators and the inline
 * functions of libc's headers lead to real ones, which count. */
static bool is_own_choice(const struct cb_views *views, const struct cb_watch *watch)
{
	const struct cb_name *name = cb_pattern_name(watch->pattern);
	return (watch->saved || cb_settings_name_watches(views->settings)) &&
	       !(name && (name->allocator || name->libc));
}

/* A low count of these is no verdict. INLINE=no asks for the calls that are left. */
static bool must_be_whole(const struct cb_views *views, const struct cb_watch *watch)
{
	return views->settings->inlined && (!watch->pattern || is_own_choice(views, watch));
}

/* Whether the debug information is worth reading for calls to a watch that no stack shows. */
static bool wants_search(const struct cb_views *views, const struct cb_watch *watch, bool matched)
{
	if (matched || !watch->pattern)
		return must_be_whole(views, watch);
	return (watch->saved || cb_settings_name_watches(views->settings)) &&
	       !cb_watch_has_frame(views, watch);
}

/* Sets *ret to a new array that is true for the watches that it has noted. */
static struct cb_error *note_inlined(const struct cb_views *views, const struct cb_map *matched,
				     bool **ret)
{
	const struct cb_watches *watches = &views->settings->watch;
	/* Samples find an inlined function like any other, but a count of calls misses it. */
	bool sampled = has_kind(views, CB_EVENT_SAMPLED);
	CB_AUTO_FREE bool *search = calloc(watches->count + 1, sizeof(*search));
	if (!search)
		return &cb_no_memory;
	for (size_t i = 0; i < watches->count; i++)
		search[i] = !(sampled && views->settings->inlined) &&
			    wants_search(views, &watches->items[i],
					 has_title(matched, watches->items[i].title));
	CB_TRY(cb_find_inlined_watches(views, search, ret));
	for (size_t i = 0; i < watches->count; i++) {
		const struct cb_watch *watch = &watches->items[i];
		bool found = has_title(matched, watch->title);
		if (sampled && (found || views->settings->inlined))
			(*ret)[i] = false;
		if (!(*ret)[i])
			continue;
		enum cb_note_kind kind = must_be_whole(views, watch) ? CB_LOSS : CB_NOTE;
		CB_TRY(cb_profile_note(
			views->profile, kind,
			found ? "some calls to %s were inlined, and are not counted; %s%s"
			      : "nothing matched %s, because it was inlined; %s%s",
			watch->pattern ? cb_watch_text(watch) : "operator new",
			sampled ? "set INLINE=yes"
				: "build with -finstrument-functions or -fno-inline",
			kind == CB_LOSS ? ", or do without them by INLINE=no" : ""));
	}
	return NULL;
}

struct cb_error *cb_note_inlined(const struct cb_views *views, const struct cb_map *matched)
{
	CB_AUTO_FREE bool *inlined = NULL;
	return note_inlined(views, matched, &inlined);
}

/* What the recording as a whole shows about a missing malloc, or NULL. */
static const char *malloc_hint(const struct cb_views *views)
{
	bool library_calls = false, allocators = false;
	CB_EACH (name, &views->profile->names.parsed) {
		library_calls |= (*name)->stage == CB_STAGE_STUB;
		allocators |= (*name)->allocator && !(*name)->scoped;
	}
	return allocators ? NULL
			  : cb_advice(views->profile, library_calls ? CB_ADVICE_NO_MALLOC
								    : CB_ADVICE_NO_LIBRARY_CALLS);
}

static struct cb_error *note_unmatched_own(const struct cb_views *views)
{
	const struct cb_patterns *own = &views->settings->own;
	for (cb_frame frame = 0; own->count && frame < views->profile->frames.count; frame++) {
		const struct cb_function *function =
			&cb_profile_info(views->profile, frame)->function;
		if (function->name && cb_patterns_match(own, function))
			return NULL;
	}
	return own->count ? cb_profile_note(views->profile, CB_NOTE, "nothing matched OWN") : NULL;
}

/* The command records every allocator, so where it lost nothing, no call means that there was none.
 * Returns NULL if the names of the watches say more. */
static const char *explain_no_match(const struct cb_views *views)
{
	const struct cb_profile *profile = views->profile;
	if (!profile->programs.count || cb_settings_name_watches(views->settings) ||
	    cb_settings_filter(views->settings) || views->settings->event)
		return NULL;
	bool whole = !profile->sampling_period && !profile->watches.count;
	CB_EACH (note, &profile->notes)
		whole &= note->kind != CB_LOSS;
	if (!whole)
		return "no allocation was recorded";
	return profile->is_window ? "the program allocated nothing in this time"
				  : "the program allocated nothing";
}

struct cb_error *cb_note_unmatched_titles(const struct cb_views *views,
					  const struct cb_map *matched)
{
	CB_AUTO_FREE bool *inlined = NULL;
	CB_TRY(note_inlined(views, matched, &inlined));
	const char *nothing = matched->count ? NULL : explain_no_match(views);
	if (nothing)
		CB_TRY(cb_profile_note(views->profile, CB_NOTE, "%s", nothing));
	CB_SCOPED(cb_buf, line);
	const char *hint = NULL;
	CB_EACH (watch, &views->settings->watch) {
		if (has_title(matched, watch->title) ||
		    inlined[watch - views->settings->watch.items] ||
		    !(watch->saved || (!nothing && misses_matter(views, matched))) ||
		    repeats_title(&views->settings->watch, watch))
			continue;
		cb_buf_printf(&line, "%s%s", line.length ? ", " : "", watch->title);
		add_hint(&line, views, watch);
		if (watch->pattern && !strcmp(cb_pattern_text(watch->pattern), "malloc"))
			hint = malloc_hint(views);
	}
	CB_TRY(cb_buf_check(&line));
	if (!line.length)
		return NULL;
	return cb_profile_note(views->profile, CB_NOTE, "nothing matched %s%s%s", line.data,
			       hint ? "; " : "", hint ? hint : "");
}

struct cb_error *cb_matched_titles(const struct cb_views *views, const struct cb_tables *tables,
				   struct cb_map *matched)
{
	uint32_t id;
	CB_EACH (table, tables)
		CB_EACH (watch, &views->settings->watch)
			if (!strcmp((*table)->title, watch->title))
				CB_TRY(cb_map_add(matched, watch->title, strlen(watch->title),
						  &id));
	return NULL;
}

struct cb_error *cb_note_unmatched(const struct cb_views *views, const struct cb_tables *tables)
{
	CB_TRY(note_unmatched_own(views));
	CB_SCOPED(cb_map, matched);
	CB_TRY(cb_matched_titles(views, tables, &matched));
	return cb_note_unmatched_titles(views, &matched);
}

struct cb_error *cb_title_recorded(const struct cb_views *views, const char *title, bool *ret)
{
	const struct cb_map *scopes = &views->profile->scopes;
	*ret = true;
	CB_EACH (watch, &views->settings->watch) {
		if (strcmp(watch->title, title))
			continue;
		for (uint32_t id = 0; *ret && id < scopes->count; id++)
			CB_TRY(cb_watch_within(watch, cb_map_key(scopes, id), ret));
		/* An earlier default list had only the first of each title's names. */
		if (!cb_settings_given(views->settings, "watch"))
			break;
	}
	return NULL;
}

struct cb_error *cb_note_unrecorded(const struct cb_views *views, const struct cb_map *matched)
{
	CB_SCOPED(cb_buf, titles);
	CB_EACH (watch, &views->settings->watch) {
		bool recorded;
		CB_TRY(cb_title_recorded(views, watch->title, &recorded));
		if (!recorded && !repeats_title(&views->settings->watch, watch) &&
		    (watch->saved || misses_matter(views, matched) ||
		     has_title(matched, watch->title)))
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
