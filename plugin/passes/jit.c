#include "passes/jit.h"

#include <inttypes.h>

#include "callblame/location.h"
#include "sources/perf/symbol_list.h"

struct cb_error *cb_jit_module(struct cb_profile *profile, uint32_t pid, time_t since,
			       const struct cb_module **ret)
{
	char path[32];
	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu32 ".map", pid);
	CB_TRY(cb_profile_module(profile, path, NULL, ret));
	struct cb_module *entry = (struct cb_module *)*ret; /* the table owns it */
	entry->jit_since = entry->jit_since ? entry->jit_since : since;
	entry->searched = true;
	return NULL;
}

/* A frame keeps its address, so that distinct frames stay distinct. */
static struct cb_error *name_module(struct cb_profile *profile, const struct cb_module *module,
				    size_t frames, struct cb_chain *chain_of)
{
	struct stat status;
	if (stat(module->path, &status) || !S_ISREG(status.st_mode) ||
	    status.st_mtime < module->jit_since)
		return NULL;
	CB_SCOPED(cb_symbol_list, symbols);
	CB_TRY(cb_symbol_list_read_jit(&symbols, module->path));
	for (cb_frame frame = 0, named; frame < frames; frame++) {
		struct cb_frame_info info = *cb_profile_info(profile, frame);
		struct cb_place place = { 0 };
		if (info.function.module == module && info.function.name->unknown)
			cb_symbol_list_name(&symbols, info.address, &place);
		if (!place.symbol)
			continue;
		CB_TRY(cb_profile_function(profile, place.symbol, NULL, &info, &named));
		chain_of[frame] = (struct cb_chain){ (uint32_t)profile->chains.count, 1 };
		CB_TRY(CB_PUSH(&profile->chains, named));
	}
	return NULL;
}

struct cb_error *cb_name_jitted(struct cb_profile *profile)
{
	const size_t frames = profile->frames.count, chains = profile->chains.count;
	CB_AUTO_FREE struct cb_chain *chain_of = NULL;
	CB_EACH (module, &profile->modules) {
		if (!(*module)->jit_since)
			continue;
		if (!chain_of && !(chain_of = calloc(frames + 1, sizeof(*chain_of))))
			return &cb_no_memory;
		CB_TRY(name_module(profile, *module, frames, chain_of));
	}
	if (chain_of && profile->chains.count > chains)
		CB_EACH (event, &profile->events)
			CB_TRY(cb_event_relocate(profile, *event, chain_of));
	return NULL;
}
