#include "passes/invokers.h"

#include "callblame/location.h"

/* Collects the callables that have frames of their own. */
static struct cb_error *find_present(const struct cb_profile *profile, struct cb_map *present)
{
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_name *name = cb_profile_info(profile, frame)->function.name;
		uint32_t id;
		if (name && cb_ends_with(name->form[CB_FORM_SIMPLE], "::operator()"))
			CB_TRY(cb_map_add(present, &name->form[CB_FORM_NUMBERED], sizeof(char *),
					  &id));
	}
	return NULL;
}

const struct cb_name *cb_invoked_by(const struct cb_frame_info *info)
{
	bool has_debug_information = info->flags & CB_HAS_ADDRESS && info->line;
	return info->function.name && !has_debug_information ? info->function.name->invokes : NULL;
}

static struct cb_error *add_chain(struct cb_profile *profile, cb_frame frame, struct cb_chain *ret)
{
	const struct cb_frame_info *info = cb_profile_info(profile, frame);
	const struct cb_frame_info inlined = {
		.function = { cb_invoked_by(info), .module = info->function.module },
		.address = info->address,
		.flags = CB_INLINED | (info->flags & CB_HAS_ADDRESS),
	};
	*ret = (struct cb_chain){ .first = (uint32_t)profile->chains.count, .count = 2 };
	CB_TRY(CB_PUSH(&profile->chains, frame));
	CB_TRY(cb_profile_frame(profile, &inlined, &frame));
	return CB_PUSH(&profile->chains, frame);
}

struct cb_error *cb_restore_invoked(struct cb_profile *profile, const struct cb_settings *settings)
{
	if (!settings->inlined || cb_settings_report(settings, CB_REPORT_FOLDED) ||
	    cb_settings_report(settings, CB_REPORT_PPROF))
		return NULL;
	CB_SCOPED(cb_map, present);
	CB_TRY(find_present(profile, &present));
	size_t frames = profile->frames.count;
	CB_AUTO_FREE struct cb_chain *chain_of = calloc(frames + 1, sizeof(*chain_of));
	if (!chain_of)
		return &cb_no_memory;
	for (cb_frame frame = 0; frame < frames; frame++) {
		const struct cb_name *callable = cb_invoked_by(cb_profile_info(profile, frame));
		uint32_t id;
		if (callable &&
		    !cb_map_find(&present, &callable->form[CB_FORM_NUMBERED], sizeof(char *), &id))
			CB_TRY(add_chain(profile, frame, &chain_of[frame]));
	}
	if (profile->frames.count > frames)
		CB_EACH (event, &profile->events)
			CB_TRY(cb_event_relocate(profile, *event, chain_of));
	return NULL;
}
