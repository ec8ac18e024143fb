#include "passes/edited.h"

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool is_later_than_inputs(const struct cb_profile *profile, struct timespec time)
{
	for (uint32_t id = 0; id < profile->inputs.count; id++) {
		struct stat input;
		if (stat(cb_map_key(&profile->inputs, id), &input) ||
		    !is_later(time, input.st_mtim))
			return false;
	}
	return profile->inputs.count;
}

struct cb_error *cb_find_edited(struct cb_profile *profile)
{
	CB_SCOPED(cb_map, seen);
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_function *function = &cb_profile_info(profile, frame)->function;
		const void *key[] = { function->file, function->module };
		size_t known = seen.count;
		struct stat source;
		uint32_t id;
		CB_TRY(cb_map_add(&seen, key, sizeof(key), &id));
		if (id < known || !function->file || stat(function->file, &source))
			continue;
		if (function->module)
			CB_TRY(cb_module_open(profile, function->module));
		const struct cb_binary *binary = function->module ? function->module->binary : NULL;
		if (binary ? is_later(source.st_mtim, binary->version.modified)
			   : is_later_than_inputs(profile, source.st_mtim))
			CB_TRY(cb_map_add(&profile->edited, function->file, strlen(function->file),
					  &id));
	}
	return NULL;
}
