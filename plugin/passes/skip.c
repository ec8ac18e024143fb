#include "passes/skip.h"

#include "passes/wrappers.h"

/* Collects the modules that hold a __libc_ function, and so are linked statically. If the file
 * could be read, the symboliser has moved libc's part of it to a module of its own already. */
static struct cb_error *find_static_programs(const struct cb_profile *profile,
					     struct cb_map *modules)
{
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_function *function = &cb_profile_info(profile, frame)->function;
		uint32_t id;
		if (function->module && function->name->stage != CB_STAGE_STUB &&
		    cb_starts_with(function->name->raw, "__libc_") &&
		    !cb_starts_with(function->name->raw, "__libc_csu_"))
			CB_TRY(cb_map_add(modules, &function->module, sizeof(void *), &id));
	}
	return NULL;
}

static bool is_runtime(const struct cb_map *static_programs, const struct cb_frame_info *info)
{
	uint32_t id;
	return cb_frame_is_runtime(info) ||
	       (info->function.name->libc &&
		cb_map_find(static_programs, &info->function.module, sizeof(void *), &id));
}

static bool may_look_through(const struct cb_settings *settings)
{
	bool blames = cb_settings_report(settings, CB_REPORT_CALLERS) ||
		      cb_settings_report(settings, CB_REPORT_TIMELINE);
	return settings->skip_runtime && (cb_settings_report(settings, CB_REPORT_HTML) ||
					  (blames && settings->format == CB_FORMAT_TEXT));
}

static struct cb_error *find_through_wrappers(struct cb_views *views)
{
	size_t frames = views->profile->frames.count;
	if (!(views->through_wrappers = malloc(frames + 1)))
		return &cb_no_memory;
	memcpy(views->through_wrappers, views->skipped, frames + 1);
	CB_TRY(cb_mark_wrappers(views->profile, &views->settings->watch, views->through_wrappers));
	if (!memcmp(views->through_wrappers, views->skipped, frames)) {
		free(views->through_wrappers);
		views->through_wrappers = NULL;
	}
	return NULL;
}

struct cb_error *cb_find_skipped(struct cb_views *views)
{
	struct cb_profile *profile = views->profile;
	const struct cb_settings *settings = views->settings;
	CB_SCOPED(cb_map, static_programs);
	CB_TRY(find_static_programs(profile, &static_programs));
	if (!(views->skipped = calloc(profile->frames.count + 1, sizeof(*views->skipped))))
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		if (info->kind != CB_FRAME_FUNCTION)
			views->skipped[frame] = cb_frame_is_label(info);
		else if (!cb_patterns_match(&settings->own, &info->function))
			views->skipped[frame] =
				(settings->skip_runtime && is_runtime(&static_programs, info)) ||
				cb_patterns_match(&settings->skip, &info->function);
	}
	if (settings->skip_wrappers)
		return cb_mark_wrappers(profile, &settings->watch, views->skipped);
	return may_look_through(settings) ? find_through_wrappers(views) : NULL;
}
