#include "callblame/budget_patterns.h"

#include <inttypes.h>

#include "binary/debug_info.h"
#include "budget/doubts.h"
#include "budget/symbols.h"
#include "budget/tail_calls.h"
#include "callblame/project.h"
#include "callblame/suggest.h"
#include "reports/hits.h"
#include "reports/inlined_watches.h"

/* What a pattern must match. */
enum demand { EXISTS, HAS_RUN, SHOWS_ALL_CALLS };

struct vetting {
	struct cb_profile *profile;
	struct cb_settings settings; /* a shallow copy, with no filter */
	struct cb_views views;	     /* made when they are first needed */
	bool *on_stack;		     /* by frame */
	size_t frames;
	bool traced;
};

static void vetting_deinit(struct vetting *job)
{
	cb_views_deinit(&job->views);
	free(job->on_stack);
}

static struct cb_error *need_views(struct vetting *job)
{
	if (job->on_stack)
		return NULL;
	CB_TRY(cb_views_init(&job->views, job->profile, &job->settings));
	job->frames = job->profile->frames.count;
	if (!(job->on_stack = calloc(job->frames + 1, sizeof(*job->on_stack))))
		return &cb_no_memory;
	/* The events' trees, since a view has no inlined frames under INLINE=no. */
	CB_EACH (event, &job->profile->events) {
		job->traced |= (*event)->kind == CB_EVENT_TRACE;
		for (cb_node node = 1; node < (*event)->tree.count; node++)
			job->on_stack[(*event)->tree.links[node].frame] = true;
	}
	return NULL;
}

static bool is_on_stack(const struct vetting *job, const struct cb_pattern *pattern,
			struct cb_suggestion *nearest)
{
	for (cb_frame frame = 0; frame < job->frames; frame++) {
		const struct cb_frame_info *info = cb_profile_info(job->profile, frame);
		if (!job->on_stack[frame] || info->kind != CB_FRAME_FUNCTION)
			continue;
		if (cb_pattern_matches(pattern, &info->function))
			return true;
		cb_suggest(nearest, cb_pattern_text(pattern),
			   info->function.name->form[CB_FORM_SIMPLE]);
	}
	return false;
}

static struct cb_error *is_inlined(const struct vetting *job, struct cb_pattern *pattern, bool *ret)
{
	struct cb_settings settings = job->settings;
	settings.watch =
		(struct cb_watches){ &(struct cb_watch){ .pattern = pattern }, .count = 1 };
	struct cb_views views = job->views;
	views.settings = &settings;
	views.inlined = (uint8_t[]){ CB_NOT_SEARCHED };
	CB_AUTO_FREE bool *found = NULL;
	CB_TRY(cb_find_inlined_watches(&views, (bool[]){ true }, &found));
	*ret = *found;
	return NULL;
}

static struct cb_error *note_no_debug_info(const struct vetting *job, const char *text,
					   const struct cb_named_symbols *symbols)
{
	CB_EACH (symbol, symbols) {
		struct cb_dwarf *dwarf;
		if (symbol->module->runtime)
			continue;
		CB_TRY(cb_binary_load_dwarf(symbol->module->binary, &dwarf));
		if (!dwarf->units.count)
			return cb_profile_note(job->profile, CB_NOTE,
					       "%s has no debug information, so an inlined copy of "
					       "%s would not be seen; build with -g",
					       cb_basename(symbol->module->path), text);
	}
	return NULL;
}

static struct cb_error *vet(struct vetting *job, struct cb_pattern *pattern, enum demand demand)
{
	const char *text = cb_pattern_text(pattern);
	struct cb_suggestion nearest = { 0 };
	CB_TRY(need_views(job));
	bool seen = is_on_stack(job, pattern, &nearest), inlined = false, counted;
	if (seen && demand != SHOWS_ALL_CALLS)
		return NULL;
	CB_SCOPED(cb_named_symbols, symbols);
	CB_TRY(cb_named_symbols_add(&symbols, job->profile, pattern));
	if (symbols.count && demand == EXISTS)
		return NULL;
	if (demand == SHOWS_ALL_CALLS)
		CB_TRY(note_no_debug_info(job, text, &symbols));
	if (!seen || job->traced)
		CB_TRY(is_inlined(job, pattern, &inlined));
	if (inlined && job->traced && demand != EXISTS)
		return cb_error_new("%s was inlined, which a trace does not show; build with "
				    "-finstrument-functions, or record with `callblame run`",
				    text);
	if (seen || (inlined && demand == EXISTS))
		return NULL;
	if (!symbols.count && !inlined)
		return nearest.word && nearest.edits <= strlen(text) / 3
			       ? cb_error_new("%s names no function; did you mean %s?", text,
					      nearest.word)
			       : cb_error_new("%s names no function", text);
	CB_TRY(cb_entries_counted(job->profile, pattern, &counted));
	if (!inlined && (counted || job->traced))
		return cb_error_new("%s was never called", text);
	return cb_profile_note(job->profile, CB_NOTE, "%s may never have run: %s", text,
			       inlined ? "it was inlined, so its calls cannot be counted"
				       : "the input does not count its calls");
}

/* Unless `each` is set, one pattern that passes is enough. */
static struct cb_error *vet_list(struct vetting *job, const char *name,
				 const struct cb_patterns *patterns, enum demand demand, bool each)
{
	struct cb_error *err = NULL;
	CB_EACH (pattern, patterns) {
		cb_error_free(err);
		err = vet(job, *pattern, demand);
		if (each ? err != NULL : err == NULL)
			break;
	}
	return cb_error_wrap(err, "%s", name);
}

/* The default list and the allocators name more than any one program has. */
static struct cb_error *vet_watches(struct vetting *job)
{
	const struct cb_watches *watches = &job->settings.watch;
	CB_EACH (watch, watches) {
		const struct cb_name *name =
			watch->pattern ? cb_pattern_name(watch->pattern) : NULL;
		if (!watch->pattern || (name && name->allocator))
			continue;
		CB_SCOPED(cb_watches, usual);
		CB_TRY(cb_watches_parse(&usual, cb_setting_find("watch")->initial));
		bool is_usual = false;
		CB_EACH (other, &usual)
			is_usual |= !strcmp(cb_watch_text(other), cb_watch_text(watch));
		if (!is_usual)
			CB_TRY(cb_error_wrap(vet(job, watch->pattern, EXISTS), "watch"));
	}
	return NULL;
}

/* --update writes no line of zero calls. If one is misspelt, [others] takes that caller's calls. */
static struct cb_error *vet_zero_lines(struct vetting *job, const struct cb_budget_table *table)
{
	CB_EACH (line, &table->callers) {
		struct cb_cell calls = line->amounts[CB_CALLS];
		if (!table->others.name || !calls.present || calls.number ||
		    strpbrk(line->name, "[(\\") || strstr(line->name, " <- "))
			continue;
		CB_SCOPED(cb_patterns, patterns);
		CB_TRY(cb_patterns_add(&patterns, line->name));
		CB_TRY(cb_error_wrap(vet(job, patterns.items[0], EXISTS), "%s:%" PRIu32, line->file,
				     line->line));
	}
	return NULL;
}

static struct cb_error *vet_focus_frames(struct vetting *job, const struct cb_settings *settings,
					 bool strict, struct cb_error **doubt)
{
	CB_SCOPED(cb_calls_beneath, calls);
	CB_TRY(cb_calls_beneath_init(&calls, &job->views, &settings->focus));
	CB_EACH (call, &calls)
		if (strict && call->evidence == CB_TAIL_CALLED)
			return cb_error_new(
				"focus: a tail call to %s leaves no frame of the focus, so its "
				"calls would not count; " CB_TAIL_CALL_ADVICE,
				cb_view_info(&job->views, call->view, call->place)
					->function.name->form[CB_FORM_SIMPLE]);
	return cb_doubt_focus(&job->views, settings, &calls, strict, doubt);
}

static struct cb_error *vet_twins(struct vetting *job, const struct cb_patterns *patterns,
				  bool excludes, struct cb_error **doubt)
{
	if (!patterns->count)
		return NULL;
	CB_TRY(need_views(job));
	return cb_doubt_twins(&job->views, patterns, excludes, doubt);
}

/* No call is made beneath anything in an input that has none of the watches. */
static struct cb_error *vet_recorded(struct vetting *job)
{
	CB_SCOPED(cb_hit_sets, sets);
	bool recorded = job->profile->scopes.count;
	CB_TRY(need_views(job));
	CB_TRY(cb_hit_sets_init(&sets, &job->views, CB_ALL_HITS));
	CB_EACH (set, &sets)
		if (set->allocations || cb_settings_name_watches(&job->settings))
			return NULL;
	CB_EACH (watch, &job->settings.watch)
		for (uint32_t id = 0;
		     recorded && !watch->pattern && id < job->profile->scopes.count; id++)
			CB_TRY(cb_watch_within(watch, cb_map_key(&job->profile->scopes, id),
					       &recorded));
	return recorded
		       ? NULL
		       : cb_error_new("forbid: the input has no watched call at all, so it may not "
				      "have been recorded for them");
}

struct cb_error *cb_vet_patterns(struct cb_profile *profile, const struct cb_settings *settings,
				 const struct cb_patterns *forbid, const struct cb_budget *limits,
				 struct cb_error **doubt)
{
	CB_SCOPED(vetting, job);
	job = (struct vetting){ profile, .settings = *settings };
	job.settings.focus = job.settings.exclude = (struct cb_patterns){ 0 };
	/* An earlier format keeps its verdict, unless a whole list is void and so checks nothing.
	 */
	bool strict = !limits->version || limits->version >= 3;
	if (forbid->count)
		CB_TRY(vet_recorded(&job));
	CB_TRY(vet_list(&job, "forbid", forbid, SHOWS_ALL_CALLS, true));
	CB_TRY(vet_list(&job, "focus", &settings->focus, HAS_RUN, strict));
	CB_TRY(vet_list(&job, "own", &settings->own, EXISTS, strict));
	if (strict) {
		CB_TRY(vet_list(&job, "skip", &settings->skip, EXISTS, true));
		CB_TRY(vet_list(&job, "exclude", &settings->exclude, EXISTS, true));
		if (cb_settings_name_watches(settings))
			CB_TRY(vet_watches(&job));
		CB_EACH (table, &limits->tables)
			CB_TRY(vet_zero_lines(&job, table));
	}
	CB_TRY(vet_twins(&job, forbid, false, doubt));
	CB_TRY(vet_twins(&job, &settings->focus, false, doubt));
	CB_TRY(vet_twins(&job, &settings->exclude, true, doubt));
	return settings->focus.count ? vet_focus_frames(&job, settings, strict, doubt) : NULL;
}
