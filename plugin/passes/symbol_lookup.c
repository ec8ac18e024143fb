#include "passes/symbol_lookup.h"

#include "binary/functions.h"
#include "binary/symbols.h"

/* *ret is NULL if there is no file, or no symbol starts there. */
static struct cb_error *first_alias(struct cb_binary *binary, uint64_t start,
				    const struct cb_symbol **ret)
{
	*ret = NULL;
	if (!binary)
		return NULL;
	CB_TRY(cb_binary_load_symbols(binary));
	const struct cb_symbol *symbol = cb_binary_symbol_at(binary, start);
	*ret = symbol && symbol->address == start ? symbol : NULL;
	return NULL;
}

static void ask_source(const struct cb_dso *dso, uint64_t address, struct cb_found_symbol *ret)
{
	const struct cb_address_space *space = dso->mapped.space;
	struct cb_place place = { 0 };
	ret->elsewhere = !space->find(space->context, address + dso->mapped.bias, &place) ||
			 strcmp(place.path, dso->path);
	if (ret->elsewhere || !place.symbol)
		return;
	ret->name = place.symbol;
	ret->range = (struct cb_range){ address - place.symbol_offset, place.symbol_size };
}

/* Allocators export each function under several names, such as tc_malloc and malloc. Moves *alias
 * on to the first that is a standard allocator's, or to NULL. */
static struct cb_error *find_allocator(struct cb_profile *profile, const struct cb_binary *binary,
				       const struct cb_symbol **alias)
{
	for (; *alias; *alias = cb_binary_next_alias(binary, *alias)) {
		/* Most aliases are those of constructors, which are slow to demangle. */
		if (cb_starts_with((*alias)->name, "_ZN"))
			continue;
		const struct cb_name *name;
		CB_TRY(cb_profile_name(profile, (*alias)->name, strlen((*alias)->name), &name));
		if (name->allocator && name->family == &cb_standard_allocators)
			break;
	}
	return NULL;
}

struct cb_error *cb_lookup_allocator(struct cb_profile *profile,
				     const struct cb_procedure *procedure, const char **ret)
{
	const struct cb_symbol *alias;
	CB_TRY(first_alias(procedure->dso->binary, procedure->start, &alias));
	CB_TRY(find_allocator(profile, procedure->dso->binary, &alias));
	*ret = alias ? alias->name : NULL;
	return NULL;
}

struct cb_error *cb_lookup_stub(const struct cb_procedure *procedure,
				const struct cb_procedure *stub, bool indirect, const char **ret)
{
	struct cb_binary *binary = procedure->dso->binary;
	size_t length = strcspn(stub->name->raw, "@");
	*ret = NULL;
	if (!binary)
		return NULL;
	CB_TRY(cb_binary_load_symbols(binary));
	CB_EACH (symbol, &binary->functions)
		if ((indirect ? symbol->indirect : symbol->address == procedure->start) &&
		    !strncmp(symbol->name, stub->name->raw, length) && !symbol->name[length])
			*ret = symbol->name;
	return NULL;
}

struct cb_error *cb_lookup_crc(const struct cb_procedure *procedure, uint64_t crc, const char **ret)
{
	const struct cb_symbol *alias;
	CB_TRY(first_alias(procedure->dso->binary, procedure->start, &alias));
	while (alias && cb_symbol_crc(alias->name) != crc)
		alias = cb_binary_next_alias(procedure->dso->binary, alias);
	*ret = alias ? alias->name : NULL;
	if (!alias && crc == cb_symbol_crc("malloc"))
		*ret = "malloc";
	return NULL;
}

/* A PLT's entries are of one size, and its first 32 bytes are a header or whole entries. */
static struct cb_error *name_stub(struct cb_profile *profile, struct cb_binary *binary,
				  uint64_t address, struct cb_found_symbol *ret)
{
	CB_TRY(cb_binary_load_got(binary));
	uint64_t start = 0;
	CB_EACH (plt, &binary->plts)
		start = cb_range_holds(*plt, address) ? plt->start : start;
	start += address - start < 32 ? 0 : 32;
	for (size_t i = 0; binary->arch && i < CB_COUNT(binary->arch->stub_sizes); i++) {
		uint64_t size = binary->arch->stub_sizes[i];
		struct cb_range range = { address - (address - start) % size, size };
		struct cb_code code = cb_binary_code(binary, range);
		uint64_t at;
		const struct cb_got_slot *slot =
			cb_code_is_stub(code, &at) ? cb_binary_got_slot(binary, at) : NULL;
		if (slot && slot->name) {
			ret->range = (struct cb_range){ code.address, size };
			ret->library = slot->library;
			return cb_profile_printf(profile, &ret->name, "%s@plt", slot->name);
		}
	}
	return NULL;
}

static struct cb_error *ask_file(struct cb_profile *profile, const struct cb_dso *dso,
				 uint64_t address, struct cb_found_symbol *ret)
{
	if (cb_binary_in_plt(dso->binary, address))
		return name_stub(profile, dso->binary, address, ret);
	CB_TRY(cb_binary_load_symbols(dso->binary));
	CB_TRY(cb_binary_load_unwind(dso->binary));
	const struct cb_symbol *symbol;
	if (!cb_binary_function_at(dso->binary, address, &ret->range, &symbol))
		return NULL;
	ret->anonymous = !symbol;
	if (!symbol)
		return NULL;
	const struct cb_symbol *allocator =
		cb_binary_next_alias(dso->binary, symbol) ? symbol : NULL;
	CB_TRY(find_allocator(profile, dso->binary, &allocator));
	ret->name = (allocator ? allocator : symbol)->name;
	return NULL;
}

/* perf drops parameters, prefers other aliases, and has wrong names or none for some stubs. */
struct cb_error *cb_lookup_symbol(struct cb_profile *profile, const struct cb_dso *dso,
				  uint64_t address, struct cb_found_symbol *ret)
{
	*ret = (struct cb_found_symbol){ 0 };
	if (dso->binary)
		return ask_file(profile, dso, address, ret);
	if (dso->symbolised)
		ask_source(dso, address, ret);
	return NULL;
}
