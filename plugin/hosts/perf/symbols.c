/* An address means another function after dlclose or exec, and perf reports neither. So what is
 * remembered about an address holds only once perf has found the same module in the same place,
 * for this very sample. */
#include "hosts/perf/symbols.h"

#include <dlfcn.h>
#include <errno.h>

#include "callblame/elf.h"

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static struct cb_error *intern(struct cb_profile *profile, const char *text, const char **ret)
{
	*ret = NULL;
	return text ? cb_profile_text(profile, text, strlen(text), ret) : NULL;
}

/* The copy in perf's cache comes first: the file itself may have been rebuilt since. */
static struct cb_error *find_file(struct cb_profile *profile, const struct cb_perf_place *place,
				  const char **ret)
{
	const char *cache = getenv("PERF_BUILDID_DIR");
	if (!cache || !place->build_id_length)
		return intern(profile, place->module, ret);
	CB_SCOPED(cb_buf, path);
	cb_buf_printf(&path, "%s/.build-id/", cache);
	for (uint32_t i = 0; i < place->build_id_length; i++)
		cb_buf_printf(&path, i ? "%02x" : "%02x/", place->build_id[i]);
	cb_buf_puts(&path, "/elf");
	CB_TRY(cb_buf_check(&path));
	return intern(profile, access(path.data, R_OK) ? place->module : path.data, ret);
}

/* perf may print no parameters, and then placement new looks like the one that allocates, and
 * sized delete like the one that it calls. */
static struct cb_error *tell_forms_apart(struct cb_profile *profile, const char *file,
					 const struct cb_perf_place *place, const char **ret)
{
	static const char *const ambiguous[] = { "operator new", "operator new[]",
						 "operator delete", "operator delete[]", NULL };
	*ret = place->symbol;
	if (!place->symbol || !file || !cb_is_one_of(place->symbol, ambiguous))
		return NULL;
	CB_SCOPED(cb_elf, elf);
	struct cb_error *err = cb_elf_open(&elf, file);
	if (err && err->os_code == ENOMEM)
		return err;
	const struct cb_symbol *symbol = err ? NULL : cb_elf_function_at(&elf, place->symbol_start);
	cb_error_free(err);
	const char *prefix = strstr(place->symbol, "new") ? "_Zn" : "_Zd";
	if (!symbol || symbol->offset != place->symbol_start ||
	    !cb_starts_with(symbol->name, prefix))
		return NULL;
	return intern(profile, symbol->name, ret);
}

/* A stub does not say where it leads, but the C library in this process has the same names. */
static const char *c_library_of(const struct cb_name *name)
{
	void *address = dlsym(RTLD_DEFAULT, name->form[CB_FORM_SIMPLE]);
	Dl_info info;
	bool found = address && dladdr(address, &info) && cb_module_is_runtime(info.dli_fname);
	return found ? cb_basename(info.dli_fname) : NULL;
}

/* A stub is in its caller's module, and the function that ran is in another. That one goes
 * unnamed, unless only it can show that blame should pass through. */
static struct cb_error *describe_stub(struct cb_profile *profile, struct cb_function *stub)
{
	struct cb_frame_info target = { .name = stub->name };
	if (!cb_frame_is_runtime(&target))
		CB_TRY(intern(profile, c_library_of(stub->name), &target.module));
	stub->runtime |= target.module != NULL;
	return cb_profile_frame(profile, &target, &stub->recovered);
}

static struct cb_error *describe(struct cb_profile *profile, const struct cb_perf_place *place,
				 struct cb_function *function)
{
	const char *symbol;
	CB_TRY(find_file(profile, place, &function->file));
	CB_TRY(tell_forms_apart(profile, function->file, place, &symbol));
	struct cb_frame_info where = { .start = place->symbol_start,
				       .flags = symbol ? CB_HAS_START : 0 };
	CB_TRY(cb_profile_function(profile, symbol, place->module, &where, &function->frame));
	const struct cb_frame_info *info = cb_profile_info(profile, function->frame);
	function->info = info;
	function->name = info->name;
	function->module = info->module;
	function->start = place->symbol_start;
	function->length = place->symbol_end - place->symbol_start;
	function->foreign_isa = !place->is_64_bit || place->in_kernel;
	function->jitted = place->module && cb_ends_with(place->module, ".map");
	function->runtime = cb_frame_is_runtime(info);
	function->recovered = function->frame;
	return cb_function_is_stub(function) ? describe_stub(profile, function) : NULL;
}

struct cb_error *cb_symbols_function(struct cb_symbols *symbols, const struct cb_perf_place *place,
				     struct cb_function **ret)
{
	struct {
		const char *symbol, *module;
		uint64_t start;
	} key = { .start = place->symbol_start };
	uint32_t id;
	CB_TRY(intern(symbols->profile, place->symbol, &key.symbol));
	CB_TRY(intern(symbols->profile, place->module, &key.module));
	CB_TRY(CB_RESERVE(&symbols->functions, symbols->functions.count + 1));
	CB_TRY(cb_map_add(&symbols->function_keys, &key, sizeof(key), &id));
	struct cb_function **slot = &symbols->functions.items[id];
	if (id == symbols->functions.count) {
		symbols->functions.count++;
		*slot = calloc(1, sizeof(**slot));
		if (!*slot)
			return &cb_no_memory;
		CB_TRY(describe(symbols->profile, place, *slot));
	}
	*ret = *slot;
	return NULL;
}

struct cb_perf_place cb_symbols_place(const struct cb_symbols *symbols, uint64_t address)
{
	struct cb_perf_place place = { .size = sizeof(place) };
	if (symbols->perf.calls->resolve(symbols->perf.context, address, &place) || !place.module)
		return (struct cb_perf_place){ 0 };
	if (!place.symbol)
		place.symbol_start = place.symbol_end = place.symbol_offset = 0;
	return place;
}

static struct cb_error *add_site(struct cb_symbols *symbols, const struct cb_perf_place *place,
				 enum cb_address_kind kind, struct cb_code_site **list)
{
	struct cb_code_site site = { .next = *list };
	CB_TRY(cb_symbols_function(symbols, place, &site.function));
	CB_TRY(intern(symbols->profile, place->symbol, &site.symbol));
	site.address = place->address + (kind == CB_RETURN_ADDRESS);
	site.offset = place->symbol_offset + (kind == CB_RETURN_ADDRESS);
	struct cb_frame_info info = *site.function->info;
	if (place->symbol) {
		info.offset = site.offset;
		info.flags |= CB_HAS_OFFSET;
	}
	CB_TRY(cb_profile_frame(symbols->profile, &info, &site.frame));
	struct cb_code_site *copy = malloc(sizeof(*copy));
	if (!copy)
		return &cb_no_memory;
	*copy = site;
	*list = copy;
	return NULL;
}

static bool is_at(const struct cb_code_site *site, const struct cb_perf_place *place,
		  enum cb_address_kind kind)
{
	return site->address == place->address + (kind == CB_RETURN_ADDRESS) &&
	       site->function->start == place->symbol_start &&
	       same_text(site->function->module, place->module) &&
	       same_text(site->symbol, place->symbol);
}

static struct cb_error *find_site(struct cb_symbols *symbols, const struct cb_perf_place *place,
				  enum cb_address_kind kind, struct cb_code_site **ret)
{
	const uint64_t key[] = { place->address, kind };
	uint32_t id;
	CB_TRY(CB_RESERVE(&symbols->sites, symbols->sites.count + 1));
	CB_TRY(cb_map_add(&symbols->site_keys, key, sizeof(key), &id));
	symbols->sites.count = symbols->site_keys.count;
	struct cb_code_site **list = &symbols->sites.items[id];
	for (*ret = *list; *ret; *ret = (*ret)->next)
		if (is_at(*ret, place, kind))
			return NULL;
	CB_TRY(add_site(symbols, place, kind, list));
	*ret = *list;
	return NULL;
}

static bool is_anchored(const struct cb_symbols *symbols, struct cb_spot spot)
{
	for (size_t i = 0; i < symbols->anchor_count; i++) {
		struct cb_spot anchor = symbols->anchors[i];
		if (anchor.site->function->module == spot.site->function->module &&
		    cb_spot_bias(anchor) == cb_spot_bias(spot))
			return true;
	}
	return false;
}

/* A JIT's symbol map names scattered pieces of memory, which come and go one by one. */
static void add_anchor(struct cb_symbols *symbols, struct cb_spot spot)
{
	if (symbols->anchor_count < CB_COUNT(symbols->anchors) && spot.site->symbol &&
	    !spot.site->function->jitted && !is_anchored(symbols, spot))
		symbols->anchors[symbols->anchor_count++] = spot;
}

struct cb_error *cb_symbols_spot(struct cb_symbols *symbols, uint64_t address,
				 enum cb_address_kind kind, struct cb_spot *ret)
{
	struct cb_spot *recent =
		&symbols->recent[kind][cb_mix(address) % CB_COUNT(symbols->recent[kind])];
	*ret = (struct cb_spot){ recent->address == address ? recent->site : NULL, address };
	if (ret->site && is_anchored(symbols, *ret))
		return NULL;
	struct cb_perf_place place =
		cb_symbols_place(symbols, address - (kind == CB_RETURN_ADDRESS));
	if (!ret->site || !is_at(ret->site, &place, kind))
		CB_TRY(find_site(symbols, &place, kind, &ret->site));
	*recent = *ret;
	add_anchor(symbols, *ret);
	return NULL;
}

void cb_symbols_deinit(struct cb_symbols *symbols)
{
	CB_EACH (list, &symbols->sites) {
		while (*list) {
			struct cb_code_site *site = *list;
			*list = site->next;
			free(site);
		}
	}
	CB_EACH (function, &symbols->functions) {
		if (*function)
			free((*function)->edges.items);
		free(*function);
	}
	cb_binaries_deinit(&symbols->binaries);
	free(symbols->sites.items);
	free(symbols->functions.items);
	cb_map_deinit(&symbols->site_keys);
	cb_map_deinit(&symbols->function_keys);
}
