/* From an address in a record to a frame of the profile. */
#include "sources/uftrace/functions.h"

#include "binary/arguments.h"
#include "binary/symbols.h"
#include "sources/uftrace/recording.h"
#include "sources/uftrace/spaces.h"

static enum cb_uf_role role_of(const struct cb_uf_recording *recording, const char *spelling)
{
	static const char *const forks[] = { "fork", "vfork", "_Fork", "daemon", "forkpty", NULL };
	static const char *const sets[] = { "setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", NULL };
	static const char *const jumps[] = {
		"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "execl",	 "execlp", "execle",
		"execv",   "execve",   "execvp",     "execvpe",	      "fexecve", NULL,
	};
	if (cb_uf_patterns_match(&recording->resuming, spelling))
		return CB_UF_RESUMES;
	if (cb_is_one_of(spelling, forks))
		return CB_UF_FORKS;
	if (!strcmp(spelling, "dlopen"))
		return CB_UF_OPENS;
	if (!strcmp(spelling, "dlclose"))
		return CB_UF_CLOSES;
	if (cb_is_one_of(spelling, sets))
		return CB_UF_SETS_JUMP;
	return cb_is_one_of(spelling, jumps) ? CB_UF_JUMPS : CB_UF_PLAIN;
}

static struct cb_error *note_nameless(struct cb_uf_recording *recording,
				      const struct cb_uf_module *module)
{
	if (!module)
		return cb_profile_note(
			recording->profile, CB_LOSS,
			"%s: some calls are in no known file, and show as " CB_UNKNOWN,
			recording->directory);
	if (!strcmp(module->path, CB_UF_REOPENED))
		return cb_profile_note(
			recording->profile, CB_LOSS,
			"%s: uftrace did not say which library was opened again, so its "
			"functions show as " CB_UNKNOWN,
			recording->directory);
	return cb_profile_note(
		recording->profile, CB_LOSS,
		"%s: some functions of %s have no name, and show as " CB_UNKNOWN ": %s",
		recording->directory, module->path,
		module->symbol_file ? "is it stripped?"
				    : "its .sym file is missing, or its path has a space");
}

/* A program's valloc is an allocator only if it comes with a malloc, and its tc_malloc only if it
 * comes with the rest of tcmalloc. */
static bool is_real_allocator(const struct cb_uf_module *module, const struct cb_name *name)
{
	if (!name->family->marks)
		return name->allocator->usual || cb_uf_module_exports(module, "malloc");
	CB_EACH (symbol, &module->symbols)
		if (symbol->name && cb_contains_any(symbol->name, name->family->marks))
			return true;
	return false;
}

/* A stub is filed under the library that it calls, where its time is spent. */
static struct cb_error *add_frame(struct cb_uf_recording *recording,
				  const struct cb_uf_space *space, struct cb_uf_module *module,
				  const struct cb_uf_symbol *symbol, cb_frame *ret)
{
	CB_SCOPED(cb_buf, name);
	struct cb_frame_info place = { 0 };
	cb_buf_puts(&name, symbol->name ? symbol->name : CB_UNKNOWN);
	if (symbol->type == 'P') {
		cb_buf_puts(&name, "@plt");
		CB_TRY(cb_uf_space_bind(space, &recording->modules, symbol->name, &module));
	} else if (symbol->name) {
		place.function = (struct cb_function){ .start = symbol->start, .has_start = true };
	} else {
		CB_TRY(note_nameless(recording, module));
	}
	CB_TRY(cb_buf_check(&name));
	if (module)
		CB_TRY(cb_profile_module(recording->profile, module->path,
					 *module->build_id ? module->build_id : NULL,
					 &place.function.module));
	const struct cb_name **parsed = &place.function.name;
	CB_TRY(cb_profile_name(recording->profile, name.data, name.length, parsed));
	if (module && (*parsed)->allocator && cb_frame_in_own_module(&place) &&
	    !is_real_allocator(module, *parsed))
		CB_TRY(cb_names_own(&recording->profile->names, *parsed, parsed));
	return cb_profile_frame(recording->profile, &place, ret);
}

static struct cb_heap_rule heap_rule_of(const struct cb_name *name)
{
	const struct cb_allocator *entry = name->allocator ? name->allocator : name->deallocator;
	return entry && !cb_stage_is_piece(name->stage) ? entry->rule : (struct cb_heap_rule){ 0 };
}

/* Turns an argument's number in the source into its place, if the file that was recorded is still
 * there and has debug information. */
static struct cb_error *find_argument(struct cb_uf_recording *recording,
				      const struct cb_uf_module *module,
				      const struct cb_uf_symbol *symbol, struct cb_argument *ret)
{
	struct cb_binary *binary;
	struct cb_dwarf *dwarf = NULL;
	struct cb_error *err =
		cb_binary_cache_open(&recording->profile->files, module->path, &binary);
	if (err) {
		cb_error_free(err);
		return NULL;
	}
	if (!binary->segments.count || strcmp(binary->build_id, module->build_id))
		return NULL;
	CB_TRY(cb_binary_load_symbols(binary));
	CB_TRY(cb_binary_load_dwarf(binary, &dwarf));
	const struct cb_segment *first = binary->segments.items;
	return dwarf ? cb_argument_find(dwarf, binary,
					first->address - first->offset + symbol->start, ret)
		     : NULL;
}

static struct cb_error *find_rule(struct cb_uf_recording *recording,
				  const struct cb_uf_module *module,
				  const struct cb_uf_symbol *symbol,
				  const struct cb_function *watched)
{
	const struct cb_watches *watches = &recording->settings->watch;
	const struct cb_name *name = watched->name;
	struct cb_uf_function *function = symbol->function;
	function->rule = heap_rule_of(name);
	if (!cb_watches_pool(watches, 1) || cb_rule_uses_heap(&function->rule) ||
	    cb_stage_is_piece(name->stage))
		return NULL;
	struct cb_pool_rule pool = cb_watches_pool_rule(watches, watched);
	function->unmaps = !pool.pool && !strcmp(name->form[CB_FORM_SIMPLE], "munmap");
	struct cb_argument block = { .place = function->unmaps ? 1 : pool.frees };
	if (pool.frees && symbol->type != 'P')
		CB_TRY(find_argument(recording, module, symbol, &block));
	/* No item comes from such a place, so the trace lacks that argument. */
	if (pool.frees && cb_name_has_other_arguments(name))
		block.place = UINT8_MAX;
	function->heap = pool.pool;
	function->rule = (struct cb_heap_rule){ pool.size ? CB_RETURNS_BLOCK : CB_NO_BLOCK,
						.frees = block.place };
	return NULL;
}

/* Finds the role and the payloads of a symbol that has a name. */
static struct cb_error *describe(struct cb_uf_recording *recording, struct cb_uf_module *module,
				 const struct cb_uf_symbol *symbol, const struct cb_name *name)
{
	struct cb_uf_function *function = symbol->function;
	CB_SCOPED(cb_buf, spelling);
	cb_uf_spell(&spelling, name, &recording->info);
	CB_TRY(cb_buf_check(&spelling));
	function->role = role_of(recording, cb_buf_text(&spelling));

	CB_TRY(cb_uf_specs_apply(&recording->specs, module, symbol, cb_buf_text(&spelling),
				 function->payloads));
	const struct cb_function watched = { name, .module = &(struct cb_module){
							   .path = module->path } };
	struct cb_size_rule size = cb_watches_size_rule(&recording->settings->watch, &watched);
	struct cb_argument argument = { .place =
						cb_name_has_other_arguments(name) ? 0 : size.size };
	if (argument.place && !name->allocator && symbol->type != 'P')
		CB_TRY(find_argument(recording, module, symbol, &argument));
	size.size = argument.place;
	CB_TRY(find_rule(recording, module, symbol, &watched));
	cb_uf_payload_locate(&function->payloads[0], size, function->rule.frees,
			     function->unmaps ? 2 : 0);
	cb_uf_payload_locate(&function->payloads[1], (struct cb_size_rule){ 0 },
			     !!function->rule.gives, 0);
	if (argument.bytes)
		function->payloads[0].size_mask >>= 64 - 8 * argument.bytes;
	return NULL;
}

static struct cb_error *complete(struct cb_uf_recording *recording, const struct cb_uf_space *space,
				 struct cb_uf_module *module, struct cb_uf_symbol *symbol,
				 bool with_frame)
{
	bool is_new = !symbol->function;
	if (is_new) {
		CB_TRY(CB_RESERVE(&recording->functions, recording->functions.count + 1));
		if (!(symbol->function = calloc(1, sizeof(*symbol->function))))
			return &cb_no_memory;
		recording->functions.items[recording->functions.count++] = symbol->function;
	}
	struct cb_uf_function *function = symbol->function;
	const struct cb_name *name = NULL;
	if (with_frame) {
		CB_TRY(add_frame(recording, space, module, symbol, &function->frame));
		name = function->name =
			cb_profile_info(recording->profile, function->frame)->function.name;
	} else if (symbol->name) {
		CB_TRY(cb_names_get(&recording->peeked_names, symbol->name, strlen(symbol->name),
				    &name));
	}
	if (is_new && module && symbol->name)
		CB_TRY(describe(recording, module, symbol, name));
	/* Only a frame's name tells a program's own valloc from an allocator. */
	if (with_frame && !function->heap && !function->unmaps)
		function->rule = heap_rule_of(name);
	return NULL;
}

static inline struct cb_error *find(struct cb_uf_recording *recording,
				    const struct cb_uf_space *space, uint64_t address,
				    bool with_frame, const struct cb_uf_function **ret)
{
	struct cb_uf_mapping mapping;
	CB_TRY(cb_uf_space_find(space, &recording->modules, address, &mapping));
	struct cb_uf_symbol *symbol =
		mapping.module ? cb_uf_module_find(mapping.module, address - mapping.start)
			       : &recording->unmapped;
	if (!symbol->function || (with_frame && !symbol->function->name))
		CB_TRY(complete(recording, space, mapping.module, symbol, with_frame));
	*ret = symbol->function;
	return NULL;
}

struct cb_error *cb_uf_function_at(struct cb_uf_recording *recording,
				   const struct cb_uf_space *space, uint64_t address,
				   const struct cb_uf_function **ret)
{
	return find(recording, space, address, true, ret);
}

struct cb_error *cb_uf_function_peek(struct cb_uf_recording *recording,
				     const struct cb_uf_space *space, uint64_t address,
				     const struct cb_uf_function **ret)
{
	return find(recording, space, address, false, ret);
}
