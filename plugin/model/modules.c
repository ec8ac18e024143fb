/* The profile's table of modules, and the file of each. */
#include "binary/debug_file.h"
#include "callblame/profile.h"

static struct cb_error *intern(struct cb_profile *profile, const char *path, const char *build_id,
			       bool add, struct cb_module **ret)
{
	const char *key[2] = { 0 };
	uint32_t id;
	CB_TRY(cb_profile_text(profile, path, strlen(path), &key[0]));
	if (build_id && *build_id)
		CB_TRY(cb_profile_text(profile, build_id, strlen(build_id), &key[1]));
	*ret = NULL;
	if (!add && !cb_map_find(&profile->modules.keys, key, sizeof(key), &id))
		return NULL;
	CB_TRY(CB_KEYED_GET(&profile->modules, key, sizeof(key), ret));
	if (!(*ret)->path)
		**ret = cb_module_at(key[0]);
	(*ret)->build_id = key[1];
	return NULL;
}

struct cb_error *cb_profile_module(struct cb_profile *profile, const char *path,
				   const char *build_id, const struct cb_module **ret)
{
	*ret = NULL;
	return path ? intern(profile, path, build_id, true, (struct cb_module **)ret) : NULL;
}

struct cb_error *cb_profile_find_module(struct cb_profile *profile, const char *path,
					const char *build_id, const struct cb_module **ret)
{
	struct cb_module *module;
	struct cb_binary *binary;
	CB_TRY(intern(profile, path, build_id, false, &module));
	if (!module || !module->binary) {
		CB_TRY(cb_find_build(&profile->files, path, build_id, &binary));
		CB_TRY(intern(profile, path,
			      binary && *binary->build_id ? binary->build_id : build_id, true,
			      &module));
		module->binary = module->binary ? module->binary : binary;
		module->searched = true;
	}
	*ret = module;
	return NULL;
}

struct cb_error *cb_profile_loaded_module(struct cb_profile *profile, const char *path,
					  struct cb_binary *binary, const struct cb_module **ret)
{
	struct cb_module *module;
	CB_TRY(intern(profile, path, binary->build_id, true, &module));
	if (module->binary && module->binary != binary) {
		char made_up[17];
		snprintf(made_up, sizeof(made_up), "%016zx", profile->modules.count);
		CB_TRY(intern(profile, path, made_up, true, &module));
	}
	module->binary = binary;
	module->searched = true;
	*ret = module;
	return NULL;
}

struct cb_error *cb_module_open(struct cb_profile *profile, const struct cb_module *module)
{
	cb_binary_touch(module->binary);
	if (module->searched)
		return NULL;
	struct cb_module *entry = (struct cb_module *)module; /* the table owns it */
	struct cb_binary *binary;
	CB_TRY(cb_find_build(&profile->files, module->path,
			     module->build_id ? module->build_id : "", &binary));
	entry->binary = binary && !module->build_id && *binary->build_id ? NULL : binary;
	entry->searched = true;
	return NULL;
}

struct cb_error *cb_profile_check_modules(struct cb_profile *profile)
{
	/* A snapshot's child process shares the spool, so it must not write there. */
	profile->files.copying = false;
	CB_EACH (item, &profile->modules) {
		struct cb_module *module = *item;
		if (!module->binary || !cb_binary_was_overwritten(module->binary, module->path))
			continue;
		module->binary = NULL;
		module->searched = !module->build_id;
		CB_TRY(cb_module_open(profile, module));
		if (!module->binary)
			CB_TRY(cb_profile_note(profile, CB_LOSS,
					       "%s was overwritten during the run, so it has no "
					       "lines and its names may be wrong",
					       module->path));
	}
	return NULL;
}

/* A trace gives a function's start relative to the module's first segment. Other sources give file
 * offsets. */
bool cb_frame_address(const struct cb_event *event, const struct cb_frame_info *info, uint64_t *ret)
{
	const struct cb_binary *binary = info->function.module->binary;
	if (!binary)
		return false;
	if (info->flags & CB_HAS_ADDRESS)
		return cb_binary_address_of(binary, info->address, ret);
	if (event->kind != CB_EVENT_TRACE || !binary->segments.count)
		return cb_binary_address_of(binary, info->function.start, ret);
	*ret = info->function.start + binary->segments.items[0].address;
	return true;
}
