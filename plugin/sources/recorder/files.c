#include "sources/recorder/files.h"

#include <errno.h>

#include "binary/patch.h"
#include "binary/provenance.h"

/* Paths under these resolve differently in each process. */
static const char *const own_paths[] = { "/proc/self/", "/dev/", NULL };

struct cb_error *cb_recorded_files_init(struct cb_recorded_files *files,
					const struct cb_watches *watches)
{
	struct cb_recorded_file *none;
	CB_TRY(CB_KEYED_GET(&files->by_number, "", 0, &none));
	cb_binary_cache_start_copying(&files->profile->files);
	return cb_chooser_init(&files->chooser, watches);
}

static bool is_loaded_build(const struct cb_binary *binary, const struct cb_module_request *request)
{
	char id[2 * CB_BUILD_ID_SIZE + 1] = "";
	for (size_t i = 0; i < MIN(request->build_id_size, CB_BUILD_ID_SIZE); i++)
		snprintf(id + 2 * i, 3, "%02x", request->build_id[i]);
	return !strcmp(id, binary->build_id);
}

/* Tries the path, then /proc/PID/root and /proc/PID/exe: the process may have another root, or
 * the file may be deleted. */
static struct cb_error *open_loaded(struct cb_recorded_files *files, uint32_t pid, const char *path,
				    const struct cb_module_request *request, struct cb_binary **ret)
{
	size_t prefix = cb_prefix_among(path, own_paths);
	*ret = NULL;
	for (int way = 0; way < 3 && *path == '/' && !*ret; way++) {
		CB_SCOPED(cb_buf, name);
		if (prefix && !way)
			cb_buf_printf(&name, "/proc/%u/%s", pid, path + prefix);
		else if (!way)
			cb_buf_puts(&name, path);
		else
			cb_buf_printf(&name, way == 1 ? "/proc/%u/root%s" : "/proc/%u/exe", pid,
				      path);
		CB_TRY(cb_buf_check(&name));
		struct cb_error *err = cb_binary_cache_open(&files->profile->files, name.data, ret);
		if (err && err->os_code == ENOMEM)
			return err;
		if (err || !is_loaded_build(*ret, request) ||
		    (way == 2 && !cb_ends_with(path, "(deleted)")))
			*ret = NULL;
		cb_error_free(err);
	}
	return NULL;
}

static bool is_optional(const struct cb_recorded_files *files, const struct cb_recorded_file *file,
			const struct cb_target *target)
{
	const struct cb_function function = { target->name, .module = file->module };
	bool optional = false;
	CB_EACH (watch, files->chooser.watches) {
		bool matches = cb_watch_matches(watch, &function);
		if (!watch->optional &&
		    (matches || (watch->pattern && cb_pattern_needs_file(watch->pattern))))
			return false;
		optional |= matches;
	}
	return optional && !cb_target_is_needed(target);
}

static struct cb_error *note_folding(struct cb_recorded_files *files,
				     const struct cb_recorded_file *file,
				     const struct cb_target *target)
{
	const struct cb_name *twin;
	if (cb_target_is_needed(target) || target->symbol->indirect || file->module->runtime)
		return NULL;
	CB_TRY(cb_find_twin(file->module->binary, &files->chooser.names, target->symbol, &twin));
	return twin ? cb_profile_note(files->profile, CB_LOSS,
				      "%s and %s are one function in %s, so their calls cannot be "
				      "told apart; build with -fno-ipa-icf, and link without --icf",
				      target->name->form[CB_FORM_SIMPLE],
				      twin->form[CB_FORM_SIMPLE], cb_basename(file->module->path))
		    : NULL;
}

static struct cb_error *note_unpatched(const struct cb_recorded_files *files,
				       const struct cb_recorded_file *file,
				       const struct cb_target *target)
{
	const char *name = target->name->form[CB_FORM_SIMPLE],
		   *module = cb_basename(file->module->path);
	const struct cb_heap_rule *rule = &target->hook.rule;
	file->module->binary->heap.misses_frees |= rule->frees && !rule->forwards;
	if (target->hook.counted || rule->frees)
		return cb_profile_note(files->profile, CB_LOSS,
				       "cannot patch %s in %s, so its calls are not %s; %s", name,
				       module, target->hook.counted ? "counted" : "seen",
				       target->symbol->indirect
					       ? "record it with uftrace"
					       : "`callblame run --perf` needs no patch");
	return cb_profile_note(files->profile, CB_LOSS,
			       "cannot patch %s in %s, which the recorder needs to follow", name,
			       module);
}

/* -finstrument-functions reports a function's calls, so it needs a patch only for its size. */
static bool needs_patch(const struct cb_target *target)
{
	return !target->instrumented || target->hook.rule.size;
}

/* The shortest come last, since they may borrow room from a neighbour that has no patch. */
static struct cb_error *patch_targets(struct cb_recorded_files *files,
				      const struct cb_recorded_file *file,
				      struct cb_patcher *patcher, bool shortest)
{
	CB_EACH (target, &file->targets) {
		if ((target->function.size < 16) != shortest)
			continue;
		struct cb_hook hook = target->hook;
		hook.key = cb_location_key(CB_KEY_ENTRY, file->number, target->function.start);
		hook.function_size = (uint16_t)MIN(target->function.size, UINT16_MAX);
		bool patched = !needs_patch(target);
		if (target->is_unusable) {
			CB_TRY(cb_profile_note(
				files->profile, CB_LOSS,
				"the optimiser changed the arguments of %s, so its pool is "
				"miscounted; declare it __attribute__((noipa))",
				target->name->form[CB_FORM_SIMPLE]));
			continue;
		}
		if (!patched)
			CB_TRY(cb_patch_function(patcher, target->function, &hook, &patched));
		if (!is_optional(files, file, target))
			CB_TRY(patched ? note_folding(files, file, target)
				       : note_unpatched(files, file, target));
	}
	return NULL;
}

static struct cb_error *make_plan(struct cb_recorded_files *files, struct cb_recorded_file *file)
{
	struct cb_plan plan = { 0 };
	if (!file->module->binary || cb_same_file(file->module->path, files->recorder))
		return NULL;
	CB_SCOPED(cb_patcher, patcher);
	patcher.binary = file->module->binary;
	CB_TRY(cb_targets_choose(&file->targets, &files->chooser, file->module->path,
				 file->module->binary));
	/* cb_binary_touch() may free the file's own symbols. */
	CB_EACH (target, &file->targets) {
		struct cb_symbol *symbol = cb_arena_take(&files->by_number.arena, sizeof(*symbol));
		if (!symbol)
			return &cb_no_memory;
		target->symbol = memcpy(symbol, target->symbol, sizeof(*symbol));
	}
	for (int shortest = 0; shortest < 2; shortest++)
		CB_TRY(patch_targets(files, file, &patcher, shortest));
	CB_EACH (target, &file->targets) {
		struct cb_hook hook = { cb_location_key(CB_KEY_INLINED, file->number,
							target->function.start),
					.counted = true };
		uint32_t offset = target->instrumented ? cb_patch_add_hook(&patcher, &hook) : 0;
		if (offset && !plan.inlined_count++)
			plan.inlined = offset;
	}
	CB_TRY(cb_buf_check(&patcher.code));
	plan.edit_count = (uint32_t)patcher.edits.count;
	plan.fixup_count = (uint32_t)patcher.fixups.count;
	plan.code_size = (uint32_t)patcher.code.length;
	plan.instrumenter = file->targets.instrumenter;
	if (!plan.code_size && !plan.instrumenter)
		return NULL;
	cb_buf_add(&file->plan, (const char *)&plan, sizeof(plan));
	if (plan.edit_count) {
		cb_buf_add(&file->plan, (const char *)patcher.edits.items,
			   plan.edit_count * sizeof(struct cb_edit));
		cb_buf_add(&file->plan, (const char *)patcher.fixups.items,
			   plan.fixup_count * sizeof(struct cb_fixup));
	}
	cb_buf_add(&file->plan, cb_buf_text(&patcher.code), plan.code_size);
	return cb_buf_check(&file->plan);
}

/* The path to name a file by. One through /proc would soon mean another file, or none. */
static const char *lasting_path(const char *given, const struct cb_binary *binary,
				char room[static PATH_MAX])
{
	if (!binary)
		return given;
	if (!cb_prefix_among(given, own_paths))
		return !cb_starts_with(given, "/proc/") && realpath(given, room) ? room : given;
	ssize_t length = readlink(binary->path, room, PATH_MAX - 1);
	room[MAX(length, 0)] = '\0';
	return length > 0 ? room : binary->path;
}

static struct cb_error *get_file(struct cb_recorded_files *files, const char *given,
				 struct cb_binary *binary, bool is_program,
				 struct cb_recorded_file **ret)
{
	bool is_vdso = cb_starts_with(given, "linux-");
	char room[PATH_MAX];
	const char *path = is_vdso ? "[vdso]" : lasting_path(given, binary, room);
	CB_TRY(cb_profile_text(files->profile, path, strlen(path), &path));
	const void *key[] = { path, binary };
	CB_TRY(CB_KEYED_GET(&files->by_number, key, sizeof(key), ret));
	if ((*ret)->module)
		return NULL;
	/* No file has the id "unknown", so whatever is at that path later names nothing. */
	CB_TRY(binary ? cb_profile_loaded_module(files->profile, path, binary, &(*ret)->module)
		      : cb_profile_module(files->profile, path, "unknown", &(*ret)->module));
	(*ret)->number = (uint32_t)files->by_number.count - 1;
	(*ret)->is_program = is_program;
	if (!binary && !is_vdso)
		CB_TRY(cb_profile_note(
			files->profile, CB_LOSS,
			"cannot read %s as it was loaded, so nothing in it is watched or named",
			*path ? path : "a program"));
	return make_plan(files, *ret);
}

struct cb_error *cb_recorded_files_get(struct cb_recorded_files *files, uint32_t pid,
				       const struct cb_module_request *request,
				       struct cb_recorded_file **ret)
{
	const char *given;
	struct cb_binary *binary;
	struct cb_recorded_file **known;
	CB_TRY(cb_profile_text(files->profile, request->path,
			       strnlen(request->path, sizeof(request->path)), &given));
	CB_TRY(open_loaded(files, pid, given, request, &binary));
	const void *key[] = { given, binary };
	CB_TRY(CB_KEYED_GET(&files->by_given_path, key, sizeof(key), &known));
	if (!*known)
		CB_TRY(get_file(files, given, binary, request->is_program, known));
	*ret = *known;
	return NULL;
}

/* The program can write to its keys, so the number may be anything. */
static const struct cb_recorded_file *file_of(const struct cb_recorded_files *files, uint64_t key)
{
	return files->by_number
		.items[cb_key_file(key) < files->by_number.count ? cb_key_file(key) : 0];
}

const struct cb_module *cb_recorded_module(const struct cb_recorded_files *files, uint64_t key)
{
	return file_of(files, key)->module;
}

uint64_t cb_recorded_address(const struct cb_recorded_files *files, uint64_t key)
{
	const struct cb_module *module = cb_recorded_module(files, key);
	const struct cb_binary *binary = module ? module->binary : NULL;
	return cb_key_address(
		key, binary && binary->segments.count ? binary->segments.items[0].address : 0);
}

struct cb_hooked_name cb_recorded_name(const struct cb_recorded_files *files, uint64_t key,
				       bool *patched)
{
	const struct cb_target *target =
		cb_targets_find(&file_of(files, key)->targets, cb_recorded_address(files, key));
	*patched = target && needs_patch(target);
	if (!target)
		return (struct cb_hooked_name){ 0 };
	return (struct cb_hooked_name){ target->name->raw, target->symbol->indirect,
					target->hook.rule.character };
}

struct cb_error *cb_recorded_files_note_unplaced(const struct cb_recorded_files *files,
						 size_t wanted)
{
	const char *stripped = NULL;
	for (size_t i = 1; !stripped && i < files->by_number.count; i++) {
		const struct cb_module *module = files->by_number.items[i]->module;
		if (module->binary && module->binary->stripped && !module->runtime &&
		    !cb_same_file(module->path, files->recorder) &&
		    (files->by_number.items[i]->is_program ||
		     !cb_starts_with(module->path, "/usr/")))
			stripped = module->path;
	}
	const struct cb_watches *watches = files->chooser.watches;
	for (size_t i = 0; i < wanted; i++)
		if (watches->items[i].free_argument && !files->chooser.matched[i])
			CB_TRY(cb_profile_note(
				files->profile, CB_LOSS,
				"no function matches %s, so nothing frees the blocks of %s",
				cb_watch_text(&watches->items[i]), watches->items[i].title));
	for (size_t i = 0; stripped && i < wanted; i++) {
		const struct cb_pattern *pattern = watches->items[i].pattern;
		const struct cb_name *name = pattern ? cb_pattern_name(pattern) : NULL;
		bool found = !pattern || (name && name->allocator);
		for (size_t other = 0; other < wanted; other++)
			found |= files->chooser.matched[other] &&
				 !strcmp(watches->items[other].title, watches->items[i].title);
		if (!found)
			CB_TRY(cb_profile_note(
				files->profile, CB_LOSS,
				"no symbol matches %s, and %s is stripped: if it has "
				"such a function, its calls are not counted",
				watches->items[i].title, stripped));
	}
	return NULL;
}

void cb_recorded_files_deinit(struct cb_recorded_files *files)
{
	CB_EACH (file, &files->by_number) {
		free((*file)->targets.items);
		cb_buf_deinit(&(*file)->plan);
	}
	CB_KEYED_DEINIT(&files->by_number);
	CB_KEYED_DEINIT(&files->by_given_path);
	cb_chooser_deinit(&files->chooser);
}
