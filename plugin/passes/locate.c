#include "passes/locate.h"

#include "binary/debug_info.h"
#include "binary/dwarf_prefetch.h"
#include "binary/symbols.h"
#include "callblame/location.h"
#include "passes/edited.h"
#include "passes/jit.h"

/* In bytes. A smaller file's lines are found in a few milliseconds. */
#define SMALLEST_TO_PREPARE (4 << 20)

struct locator {
	struct cb_profile *profile;
	const struct cb_settings *settings;
	struct cb_chain *chain_of; /* by frame */
	bool *tried;		   /* by frame */
	struct cb_map repeated;	   /* the signatures that more than one symbol has */
};

static void locator_deinit(struct locator *locator)
{
	free(locator->chain_of);
	free(locator->tried);
	cb_map_deinit(&locator->repeated);
}

/* Names a frame that has no symbol. Sets *ret to whether the file is the one that was recorded:
 * with no build id, its symbol at this address must have the frame's name. */
static struct cb_error *check_symbol(struct locator *locator, struct cb_binary *binary,
				     uint64_t address, struct cb_frame_info *info, bool *ret)
{
	bool nameless = cb_frame_lacks_symbol(info);
	*ret = info->function.module->build_id;
	if (*ret && !nameless)
		return NULL;
	CB_TRY(cb_binary_load_all_symbols(binary));
	const struct cb_symbol *symbol = cb_binary_symbol_at(binary, address);
	for (; symbol; symbol = cb_binary_next_alias(binary, symbol)) {
		const struct cb_name *name;
		CB_TRY(cb_profile_name(locator->profile, symbol->name, strlen(symbol->name),
				       &name));
		if (*ret) {
			info->function.name = name;
			info->function.has_start =
				cb_binary_offset_of(binary, symbol->address, &info->function.start);
			if (info->flags & CB_HAS_OFFSET && !info->offset)
				info->offset = address - symbol->address;
			break;
		}
		if ((*ret = name->form[CB_FORM_SIMPLE] ==
			    info->function.name->form[CB_FORM_SIMPLE]))
			break;
	}
	return NULL;
}

static struct cb_error *add_to_chain(struct cb_profile *profile, const struct cb_frame_info *info,
				     struct cb_chain *chain)
{
	cb_frame frame;
	if (!chain->count++)
		chain->first = (uint32_t)profile->chains.count;
	CB_TRY(cb_profile_frame(profile, info, &frame));
	return CB_PUSH(&profile->chains, frame);
}

static struct cb_error *add_source_frame(struct cb_profile *profile, struct cb_frame_info info,
					 const struct cb_source_frame *source,
					 struct cb_chain *chain)
{
	if (chain->count) {
		info = (struct cb_frame_info){ .function.module = info.function.module,
					       .address = info.address,
					       .flags =
						       CB_HAS_ADDRESS | CB_INLINED |
						       (info.flags & (CB_HAS_TWIN | CB_INDIRECT)) };
		if (source->name)
			CB_TRY(cb_profile_name(profile, source->name, strlen(source->name),
					       &info.function.name));
	}
	if (source->file)
		CB_TRY(cb_profile_text(profile, source->file, strlen(source->file),
				       &info.function.file));
	info.function.line = source->first_line;
	info.line = source->line;
	info.flags |= source->local ? CB_FILE_LOCAL : 0;
	return add_to_chain(profile, &info, chain);
}

/* With line tables alone, the symbol says if a function is static. One that is inlined has lost its
 * class and namespace too, so only its file tells it from a namesake. */
static struct cb_error *guess_local(struct cb_binary *binary, uint64_t address, bool inlined,
				    bool *ret)
{
	if (!inlined)
		CB_TRY(cb_binary_load_symbols(binary));
	const struct cb_symbol *symbol = inlined ? NULL : cb_binary_symbol_at(binary, address);
	*ret = inlined || (symbol && symbol->file);
	return NULL;
}

/* With no debug information, an STT_FILE symbol still gives a static function's file. */
static struct cb_error *name_file(struct locator *locator, struct cb_binary *binary,
				  uint64_t address, struct cb_frame_info *info)
{
	CB_TRY(cb_binary_load_symbols(binary));
	const struct cb_symbol *symbol = cb_binary_symbol_at(binary, address);
	if (!symbol || !symbol->file)
		return NULL;
	info->flags |= CB_FILE_LOCAL;
	return cb_profile_text(locator->profile, symbol->file, strlen(symbol->file),
			       &info->function.file);
}

static struct cb_error *find_repeated(struct locator *locator)
{
	CB_SCOPED(cb_map, symbols);
	CB_SCOPED(cb_map, signatures);
	for (cb_frame frame = 0; frame < locator->profile->frames.count; frame++) {
		const struct cb_function *function =
			&cb_profile_info(locator->profile, frame)->function;
		if (!function->has_start || function->file)
			continue;
		size_t known = symbols.count;
		uint32_t id;
		CB_TRY(cb_map_add(&symbols, function, sizeof(*function), &id));
		if (id < known)
			continue;
		const char *const *signature = &function->name->form[CB_FORM_SIGNATURE];
		bool seen = cb_map_find(&signatures, signature, sizeof(*signature), &id);
		CB_TRY(cb_map_add(seen ? &locator->repeated : &signatures, signature,
				  sizeof(*signature), &id));
	}
	return NULL;
}

static bool is_repeated(const struct locator *locator, const struct cb_name *name)
{
	uint32_t id;
	return cb_map_find(&locator->repeated, &name->form[CB_FORM_SIGNATURE], sizeof(char *), &id);
}

/* Whether the reports name only the frames that are blamed. */
static bool shows_only_callers(const struct cb_settings *settings)
{
	const unsigned blaming = 1 << CB_REPORT_CALLERS | 1 << CB_REPORT_SIZES |
				 1 << CB_REPORT_TIMELINE | 1 << CB_REPORT_MEMORY;
	return cb_settings_report_only(settings, blaming);
}

/* A standard library's debug information is large, and few reports show its lines. */
static bool wants_lines(const struct cb_settings *settings, const struct cb_frame_info *info)
{
	return !cb_frame_in_runtime_module(info) || !settings->skip_runtime ||
	       (settings->granularity == CB_EACH_LINE && !shows_only_callers(settings));
}

/* Blame names a runtime frame only if its whole stack is runtime. Sets *ret to a new array, by
 * frame, that is true for the frames of such stacks. */
static struct cb_error *find_blamed_runtime(const struct cb_profile *profile,
					    const struct cb_tree *tree, bool **ret)
{
	enum { OWN = 1, COUNTED = 2 };
	CB_AUTO_FREE uint8_t *marks = calloc(tree->count + 1, 1);
	if (!marks || !(*ret = calloc(profile->frames.count + 1, sizeof(**ret))))
		return &cb_no_memory;
	for (cb_node node = 1; node < tree->count; node++) {
		const struct cb_frame_info *info =
			cb_profile_info(profile, tree->links[node].frame);
		if (marks[tree->links[node].parent] ||
		    (!cb_frame_is_label(info) && !cb_frame_is_runtime(info)))
			marks[node] = OWN;
	}
	for (cb_node node = (cb_node)tree->count; node-- > 1;) {
		if (marks[node] == COUNTED || (!marks[node] && tree->sample_of[node])) {
			(*ret)[tree->links[node].frame] = true;
			marks[tree->links[node].parent] = COUNTED;
		}
	}
	return NULL;
}

/* Any function may be watched in samples, or named by a pattern. */
static bool needs_all_names(const struct cb_settings *settings, const struct cb_event *event)
{
	return !shows_only_callers(settings) || event->kind == CB_EVENT_SAMPLED ||
	       settings->own.count || settings->focus.count || settings->exclude.count;
}

static bool can_be_located(const struct cb_frame_info *info)
{
	bool placed = info->flags & CB_HAS_ADDRESS || info->function.has_start;
	return info->kind == CB_FRAME_FUNCTION && info->function.module && placed && !info->line &&
	       !(info->flags & CB_INLINED) && info->function.name->stage != CB_STAGE_STUB;
}

static struct cb_error *locate_frame(struct locator *locator, const struct cb_event *event,
				     cb_frame frame, bool shown, struct cb_chain *chain)
{
	struct cb_frame_info info = *cb_profile_info(locator->profile, frame);
	if (!can_be_located(&info))
		return NULL;
	bool lines = wants_lines(locator->settings, &info), trusted;
	if (!lines && !(shown && cb_frame_lacks_symbol(&info)))
		return NULL;

	uint64_t address;
	CB_TRY(cb_module_open(locator->profile, info.function.module));
	if (!cb_frame_address(event, &info, &address))
		return NULL;
	struct cb_binary *binary = info.function.module->binary;
	struct cb_dwarf *dwarf = &(struct cb_dwarf){ 0 };
	if (lines)
		CB_TRY(cb_binary_load_dwarf(binary, &dwarf));
	bool may_be_static = lines && is_repeated(locator, info.function.name);
	if (!dwarf->units.count && !dwarf->file.unreadable && !cb_frame_lacks_symbol(&info) &&
	    !may_be_static)
		return NULL;
	CB_TRY(check_symbol(locator, binary, address, &info, &trusted));
	if (!trusted)
		return NULL;
	CB_TRY(info.flags & CB_HAS_ADDRESS ? cb_dwarf_locate(dwarf, address)
					   : cb_dwarf_definition(dwarf, address));
	info.flags &= (uint16_t)~CB_LACKS_INLINES;
	if ((dwarf->file.unreadable || dwarf->missing_part) && dwarf->frames.count <= 1 &&
	    !cb_frame_is_runtime(&info))
		info.flags |= CB_LACKS_INLINES;
	CB_EACH (source, &dwarf->frames) {
		if (source->undeclared && source->file)
			CB_TRY(guess_local(binary, address, chain->count, &source->local));
		CB_TRY(add_source_frame(locator->profile, info, source, chain));
	}
	if (chain->count)
		return NULL;
	if (may_be_static)
		CB_TRY(name_file(locator, binary, address, &info));
	const struct cb_frame_info *given = cb_profile_info(locator->profile, frame);
	bool changed = info.function.name != given->function.name ||
		       info.function.file != given->function.file || info.flags != given->flags;
	return changed ? add_to_chain(locator->profile, &info, chain) : NULL;
}

struct cb_error *cb_locate_frame(struct cb_profile *profile, const struct cb_settings *settings,
				 const struct cb_event *event, cb_frame frame, struct cb_chain *ret)
{
	*ret = (struct cb_chain){ 0 };
	return locate_frame(&(struct locator){ profile, .settings = settings }, event, frame, true,
			    ret);
}

/* Tells the user of debug information that was wanted, and could not be used. */
static struct cb_error *note_unusable(struct cb_profile *profile, const struct cb_module *module)
{
	const struct cb_dwarf *dwarf =
		module && module->binary ? cb_binary_dwarf(module->binary) : NULL;
	if (dwarf && dwarf->file.unreadable)
		return cb_profile_note(
			profile, CB_NOTE,
			"%s has no lines, since its debug information cannot be read: %s",
			module->path, dwarf->file.unreadable);
	if (dwarf && dwarf->missing_part)
		return cb_profile_note(
			profile, CB_NOTE,
			"%s lacks inlined frames, since %s is missing or another build's",
			module->path, dwarf->missing_part);
	return NULL;
}

static struct cb_error *locate_event(struct locator *locator, struct cb_event *event)
{
	bool changes = false;
	CB_AUTO_FREE bool *shown = NULL;
	if (!needs_all_names(locator->settings, event))
		CB_TRY(find_blamed_runtime(locator->profile, &event->tree, &shown));
	for (cb_node node = 1; node < event->tree.count; node++) {
		cb_frame frame = event->tree.links[node].frame;
		if (!locator->tried[frame]) {
			CB_TRY(locate_frame(locator, event, frame, !shown || shown[frame],
					    &locator->chain_of[frame]));
			CB_TRY(note_unusable(
				locator->profile,
				cb_profile_info(locator->profile, frame)->function.module));
		}
		locator->tried[frame] = true;
		changes |= locator->chain_of[frame].count;
	}
	return changes ? cb_event_relocate(locator->profile, event, locator->chain_of) : NULL;
}

static int compare_addresses(const void *left, const void *right)
{
	return CB_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static struct cb_error *prepare_module(const struct locator *locator, struct cb_module *module)
{
	const struct cb_profile *profile = locator->profile;
	CB_AUTO_FREE uint64_t *addresses = calloc(profile->frames.count + 1, sizeof(*addresses));
	if (!addresses)
		return &cb_no_memory;
	size_t count = 0;
	for (cb_frame frame = 0; frame < profile->frames.count; frame++) {
		const struct cb_frame_info *info = cb_profile_info(profile, frame);
		if (info->function.module == module && info->flags & CB_HAS_ADDRESS &&
		    can_be_located(info) && wants_lines(locator->settings, info))
			count += cb_binary_address_of(module->binary, info->address,
						      &addresses[count]);
	}
	qsort(addresses, count, sizeof(*addresses), compare_addresses);
	return cb_dwarf_prepare_all(module->binary, addresses, count);
}

struct cb_error *cb_locate(struct cb_profile *profile, const struct cb_settings *settings)
{
	CB_TRY(cb_name_jitted(profile));
	CB_SCOPED(locator, locator);
	locator = (struct locator){
		.profile = profile,
		.settings = settings,
		.chain_of = calloc(profile->frames.count + 1, sizeof(*locator.chain_of)),
		.tried = calloc(profile->frames.count + 1, sizeof(*locator.tried)),
	};
	if (!locator.chain_of || !locator.tried)
		return &cb_no_memory;
	CB_TRY(cb_profile_check_modules(profile));
	CB_TRY(find_repeated(&locator));
	CB_EACH (module, &profile->modules)
		if ((*module)->binary && cb_dwarf_holder((*module)->binary)->has_dwarf &&
		    cb_dwarf_holder((*module)->binary)->size >= SMALLEST_TO_PREPARE)
			CB_TRY(prepare_module(&locator, *module));
	CB_EACH (event, &profile->events)
		CB_TRY(locate_event(&locator, *event));
	return settings->source ? cb_find_edited(profile) : NULL;
}
