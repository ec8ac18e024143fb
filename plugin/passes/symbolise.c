#include "passes/symbolise.h"

#include <inttypes.h>

#include "binary/provenance.h"
#include "binary/symbols.h"
#include "callblame/runtime.h"
#include "passes/symbol_lookup.h"

/* A symbol with a larger size than this is unlikely to be one function, so its code is not read. */
#define LONGEST_READ (1u << 20)

static struct cb_error *intern(struct cb_profile *profile, const char *text, const char **ret)
{
	*ret = NULL;
	return text ? cb_profile_text(profile, text, strlen(text), ret) : NULL;
}

struct cb_error *cb_symbolise_module(struct cb_symboliser *symboliser, const char *path,
				     const char *build_id, struct cb_dso **ret)
{
	const char *key[2];
	CB_TRY(intern(symboliser->profile, path, &key[0]));
	CB_TRY(intern(symboliser->profile, build_id ? build_id : "", &key[1]));
	CB_TRY(CB_KEYED_GET(&symboliser->dsos, key, sizeof(key), ret));
	struct cb_dso *dso = *ret;
	if (dso->module || !path)
		return NULL;
	dso->id = (uint32_t)symboliser->dsos.count;
	CB_TRY(cb_profile_find_module(symboliser->profile, path, key[1], &dso->module));
	dso->path = dso->module->path;
	dso->binary = dso->module->binary;
	dso->arch = dso->binary ? dso->binary->arch : NULL;
	return NULL;
}

/* For a stub with no symbol version, as under musl: the C library that exports its name. */
static const char *exporting_libc(const struct cb_profile *profile, const struct cb_name *name)
{
	CB_EACH (module, &profile->modules)
		if (((*module)->libc || (*module)->loader) && (*module)->binary &&
		    cb_binary_export((*module)->binary, name->form[CB_FORM_SIMPLE]))
			return cb_basename((*module)->path);
	return NULL;
}

/* A stub is in its caller's module, and the function that ran is in another, `library` if that is
 * known. The frame names that module only if blame needs it to pass through. */
static struct cb_error *describe_stub(struct cb_profile *profile, struct cb_procedure *stub,
				      const char *library)
{
	const struct cb_frame_info target = { .function.name = stub->name };
	library = library ? library : exporting_libc(profile, stub->name);
	if (cb_frame_is_runtime(&target) || !cb_module_is_runtime(library))
		library = NULL;
	stub->runtime |= library != NULL;
	return cb_profile_function(profile, stub->name->raw, library, NULL, &stub->called);
}

/* Corrects what the name and module alone would get wrong: libc's and libgcc's parts of a static
 * program, and which functions are allocators. */
static struct cb_error *find_owner(struct cb_profile *profile, const struct cb_procedure *procedure,
				   struct cb_function *function)
{
	const struct cb_dso *dso = procedure->dso;
	struct cb_binary *binary = dso->binary;
	if (binary && !function->name->family &&
	    cb_binary_proves_allocator(binary, procedure->start))
		return cb_names_allocator(&profile->names, function->name, &function->name);
	if (!binary || dso->module->runtime || function->name->scoped)
		return NULL;
	CB_TRY(cb_binary_load_symbols(binary));
	const struct cb_symbol *symbol = cb_binary_symbol_at(binary, procedure->start);
	if (symbol && symbol->file && cb_starts_with(symbol->file, "unwind-dw2"))
		return cb_profile_module(profile, "libgcc_eh.a", NULL, &function->module);
	if (binary->interpreter && !function->name->family)
		return NULL;
	if (cb_range_holds(binary->libc, procedure->start))
		return cb_profile_module(profile, CB_STATIC_LIBC, NULL, &function->module);
	return cb_only_named_as_allocator(binary, procedure->start, function->name)
		       ? cb_names_own(&profile->names, function->name, &function->name)
		       : NULL;
}

static struct cb_error *mark_twin(struct cb_profile *profile, const struct cb_procedure *procedure,
				  struct cb_frame_info *info)
{
	struct cb_binary *binary = procedure->dso->binary;
	if (binary)
		CB_TRY(cb_binary_load_symbols(binary));
	const struct cb_symbol *symbol =
		binary ? cb_binary_symbol_at(binary, procedure->start) : NULL;
	const struct cb_name *twin = NULL;
	if (symbol && cb_binary_next_alias(binary, symbol) && !cb_frame_is_runtime(info))
		CB_TRY(cb_find_twin(binary, &profile->names, symbol, &twin));
	info->flags |= twin ? CB_HAS_TWIN : 0;
	return NULL;
}

static struct cb_error *describe(struct cb_profile *profile, const char *symbol,
				 struct cb_procedure *procedure)
{
	const struct cb_dso *dso = procedure->dso;
	struct cb_frame_info where = { .function = { .module = dso->module,
						     .start = procedure->start } };
	if (symbol && !procedure->name_only) {
		where.function.has_start = true;
		if (dso->binary)
			cb_binary_offset_of(dso->binary, procedure->start, &where.function.start);
	}
	if (symbol) {
		CB_TRY(cb_profile_name(profile, symbol, strlen(symbol), &where.function.name));
		CB_TRY(find_owner(profile, procedure, &where.function));
		CB_TRY(mark_twin(profile, procedure, &where));
	}
	CB_TRY(cb_profile_frame(profile, &where, &procedure->frame));
	procedure->info = cb_profile_info(profile, procedure->frame);
	procedure->name = procedure->info->function.name;
	procedure->runtime = cb_frame_is_runtime(procedure->info);
	procedure->called = procedure->frame;
	return NULL;
}

static struct cb_error *get_procedure(struct cb_symboliser *symboliser, struct cb_dso *dso,
				      const struct cb_found_symbol *symbol,
				      struct cb_procedure **ret)
{
	struct {
		const struct cb_dso *dso;
		const char *name;
		uint64_t start, size, alias;
	} key = { .dso = dso, .start = symbol->range.start, .alias = symbol->alias };
	/* In a file the range decides the name, which can be long to hash. */
	if (dso->binary && symbol->range.size && !symbol->alias)
		key.size = symbol->range.size;
	else
		CB_TRY(intern(symboliser->profile, symbol->name, &key.name));
	CB_TRY(CB_KEYED_GET(&symboliser->procedures, &key, sizeof(key), ret));
	if ((*ret)->dso)
		return NULL;
	**ret = (struct cb_procedure){ .dso = dso,
				       .start = key.start,
				       .size = symbol->range.size,
				       .id = (uint32_t)symboliser->procedures.count,
				       .name_only = key.name && !key.start && !symbol->range.size };
	const char *name = key.size ? symbol->name : key.name;
	if (symbol->anonymous)
		CB_TRY(cb_profile_printf(symboliser->profile, &name, "%s+0x%" PRIx64,
					 cb_basename(dso->path), key.start));
	CB_TRY(describe(symboliser->profile, name, *ret));
	return cb_procedure_is_stub(*ret)
		       ? describe_stub(symboliser->profile, *ret, symbol->library)
		       : NULL;
}

/* `owner` is the module of an address, or the procedure of a name. A new site has no procedure. */
static struct cb_error *get_site(struct cb_symboliser *symboliser, const void *owner,
				 uint64_t address, enum cb_address_kind kind,
				 struct cb_module_site **ret)
{
	const uint64_t key[] = { (uintptr_t)owner, address, kind };
	CB_TRY(CB_KEYED_GET(&symboliser->sites, key, sizeof(key), ret));
	if (!(*ret)->id)
		**ret = (struct cb_module_site){ .address = address,
						 .kind = kind,
						 .id = (uint32_t)symboliser->sites.count };
	return NULL;
}

/* Sets *ret to a site's offset in its file, if a line is wanted for it. A function's entry stands
 * for the whole call, and an allocator stays one frame, so that the calls within it nest. */
static bool find_offset(const struct cb_module_site *site, uint64_t *ret)
{
	const struct cb_procedure *procedure = site->procedure;
	const struct cb_dso *dso = procedure->dso;
	bool returning = site->kind == CB_RETURN_ADDRESS;
	bool entry = !returning && (procedure->probed || site->address == procedure->start);
	if (entry || procedure->name->allocator || cb_procedure_is_stub(procedure))
		return false;
	*ret = site->address - returning;
	return dso->binary ? cb_binary_offset_of(dso->binary, *ret, ret)
			   : dso->module && dso->module->build_id && *dso->path == '/';
}

static struct cb_error *make_frame(struct cb_profile *profile, struct cb_module_site *site)
{
	const struct cb_procedure *procedure = site->procedure;
	struct cb_frame_info info = *procedure->info;
	if (!procedure->name->unknown) {
		info.offset = site->address - procedure->start;
		info.flags |= CB_HAS_OFFSET;
	}
	uint64_t offset;
	if (find_offset(site, &offset)) {
		info.address = offset;
		info.flags |= CB_HAS_ADDRESS;
	}
	return cb_profile_frame(profile, &info, &site->frame);
}

struct cb_error *cb_symbolise(struct cb_symboliser *symboliser, struct cb_dso *dso,
			      uint64_t address, enum cb_address_kind kind,
			      struct cb_module_site **ret)
{
	CB_TRY(get_site(symboliser, dso, address, kind, ret));
	struct cb_module_site *site = *ret;
	if (site->procedure)
		return NULL;
	struct cb_found_symbol symbol;
	const uint64_t inside = address - (kind == CB_RETURN_ADDRESS);
	CB_TRY(cb_lookup_symbol(symboliser->profile, dso, inside, &symbol));
	CB_TRY(get_procedure(symboliser, dso, &symbol, &site->procedure));
	if (symboliser->prefetch && dso->binary && !dso->module->runtime)
		CB_TRY(cb_dwarf_prefetch_add(symboliser->prefetch, dso->binary, inside));
	return make_frame(symboliser->profile, site);
}

/* A probe is hit before any stack has its function as a caller, so no other site has the old name.
 */
struct cb_error *cb_symbolise_probe(struct cb_symboliser *symboliser, struct cb_module_site *site,
				    uint64_t crc)
{
	struct cb_profile *profile = symboliser->profile;
	struct cb_procedure *procedure = site->procedure;
	if (procedure->probed)
		return NULL;
	procedure->probed = true;
	const char *symbol = NULL;
	const struct cb_name *name = procedure->name;
	if (crc)
		CB_TRY(cb_lookup_crc(procedure, crc, &symbol));
	else if (!procedure->name->allocator)
		CB_TRY(cb_lookup_allocator(profile, procedure, &symbol));
	if (symbol)
		CB_TRY(cb_profile_name(profile, symbol, strlen(symbol), &name));
	if (name->form[CB_FORM_SIMPLE] != procedure->name->form[CB_FORM_SIMPLE])
		CB_TRY(describe(profile, symbol, procedure));
	return make_frame(profile, site);
}

struct cb_error *cb_symbolise_entry(struct cb_symboliser *symboliser, struct cb_module_site *site,
				    struct cb_hooked_name hooked, const struct cb_procedure *callee,
				    struct cb_entry **ret)
{
	const void *key[] = { site, callee };
	CB_TRY(CB_KEYED_GET(&symboliser->entries, key, sizeof(key), ret));
	struct cb_entry *entry = *ret;
	if (entry->site)
		return NULL;
	entry->site = site;
	struct cb_procedure *procedure = site->procedure;
	const char *called = NULL;
	if (callee && cb_procedure_is_stub(callee))
		CB_TRY(cb_lookup_stub(procedure, callee, hooked.indirect, &called));
	entry->by_name = called;
	bool standard =
		called && (callee->name->allocator || callee->name->forwards || callee->name->libc);
	const struct cb_found_symbol alias = {
		.name = called && (standard || hooked.indirect) && !hooked.fixed ? called
										 : hooked.raw,
		.range = { procedure->start, procedure->size },
		.alias = true,
	};
	const struct cb_name *name;
	CB_TRY(cb_profile_name(symboliser->profile, alias.name, strlen(alias.name), &name));
	if (name->form[CB_FORM_SIGNATURE] == procedure->name->form[CB_FORM_SIGNATURE])
		return NULL;
	CB_TRY(get_procedure(symboliser, procedure->dso, &alias, &procedure));
	CB_TRY(get_site(symboliser, procedure, site->address, site->kind, &entry->site));
	entry->site->procedure = procedure;
	return make_frame(symboliser->profile, entry->site);
}

struct cb_error *cb_symbolise_gap(struct cb_symboliser *symboliser, cb_frame *ret)
{
	if (!symboliser->has_gap)
		CB_TRY(cb_profile_gap(symboliser->profile, &symboliser->gap));
	symboliser->has_gap = true;
	*ret = symboliser->gap;
	return NULL;
}

struct cb_error *cb_symbolise_target(struct cb_symboliser *symboliser, struct cb_dso *dso,
				     uint64_t address, struct cb_procedure **ret)
{
	const struct cb_found_symbol none = { 0 };
	struct cb_found_symbol symbol;
	*ret = NULL;
	CB_TRY(cb_lookup_symbol(symboliser->profile, dso, address, &symbol));
	if (symbol.elsewhere)
		return NULL;
	const bool found = symbol.name || symbol.anonymous;
	if (found && symbol.range.start == address)
		return get_procedure(symboliser, dso, &symbol, ret);

	struct cb_code code;
	uint64_t slot;
	struct cb_range range = { address, CB_LONGEST_STUB };
	CB_TRY(cb_dso_code(symboliser, dso, range, &code));
	if (cb_code_is_stub(code, &slot))
		CB_TRY(cb_symbolise_module(symboliser, NULL, "", &dso));
	else if (found || !code.size)
		return NULL;
	return get_procedure(symboliser, dso, &none, ret);
}

struct cb_error *cb_symbolise_slot(struct cb_symboliser *symboliser, struct cb_dso *dso,
				   const struct cb_got_slot *slot, struct cb_procedure **ret)
{
	if (!slot->name)
		return cb_symbolise_target(symboliser, dso, slot->target, ret);
	struct cb_found_symbol stub = { .library = slot->library };
	CB_TRY(cb_profile_printf(symboliser->profile, &stub.name, "%s@plt", slot->name));
	return get_procedure(symboliser, dso, &stub, ret);
}

struct cb_error *cb_dso_code(struct cb_symboliser *symboliser, const struct cb_dso *dso,
			     struct cb_range range, struct cb_code *ret)
{
	*ret = (struct cb_code){ .address = range.start, .arch = dso->arch };
	if (!dso->arch || !range.size || range.size > LONGEST_READ)
		return NULL;
	if (dso->binary) {
		*ret = cb_binary_code(dso->binary, range);
		return NULL;
	}
	const struct cb_address_space *space = dso->mapped.space;
	CB_TRY(CB_RESERVE(&symboliser->code, range.size));
	ret->bytes = symboliser->code.items;
	if (space && space->read &&
	    space->read(space->context, range.start + dso->mapped.bias, symboliser->code.items,
			range.size))
		ret->size = range.size;
	return NULL;
}

void cb_symboliser_deinit(struct cb_symboliser *symboliser)
{
	CB_KEYED_DEINIT(&symboliser->entries);
	CB_KEYED_DEINIT(&symboliser->sites);
	CB_KEYED_DEINIT(&symboliser->procedures);
	CB_KEYED_DEINIT(&symboliser->dsos);
	free(symboliser->code.items);
}
