#include "binary/arguments.h"

#include <dwarf.h>

#include "binary/dataflow.h"
#include "binary/functions.h"

#define LONGEST_PROLOGUE 256
/* The bytes of the return address and the caller's frame pointer. */
#define SAVED_BYTES 16

struct query {
	const struct cb_binary *binary;
	uint64_t address;
	struct cb_argument *argument;
};

/* `this` counts, but not what a compiler adds after it. */
static bool find_declared(Dwarf_Die *function, unsigned number, Dwarf_Die *ret)
{
	unsigned seen = 0;
	for (int end = dwarf_child(function, ret); !end; end = dwarf_siblingof(ret, ret)) {
		if (dwarf_tag(ret) == DW_TAG_GNU_formal_parameter_pack)
			return false;
		if (dwarf_tag(ret) == DW_TAG_formal_parameter &&
		    !(seen && dwarf_hasattr(ret, DW_AT_artificial)) && ++seen == number)
			return true;
	}
	return false;
}

/* A copy of a function may list its parameters in any order. */
static bool find_parameter(Dwarf_Die *function, unsigned number, Dwarf_Die *ret)
{
	Dwarf_Die original, declared, origin;
	if (!cb_dwarf_origin(function, &original))
		return find_declared(function, number, ret);
	if (!find_declared(&original, number, &declared))
		return false;
	for (int end = dwarf_child(function, ret); !end; end = dwarf_siblingof(ret, ret))
		if (cb_dwarf_origin(ret, &origin) && origin.addr == declared.addr)
			return true;
	return false;
}

/* NULL unless it is one operation. */
static const Dwarf_Op *location_at(Dwarf_Die *die, unsigned attribute, uint64_t address)
{
	Dwarf_Attribute found;
	Dwarf_Op *operations;
	size_t count;
	bool known = dwarf_getlocation_addr(dwarf_attr(die, attribute, &found), address,
					    &operations, &count, 1) == 1;
	return known && count == 1 ? operations : NULL;
}

/* False unless the function's body finds its frame by SP. */
static bool find_frame_size(const struct query *query, Dwarf_Die *function, int64_t *ret)
{
	CB_AUTO_FREE Dwarf_Addr *bodies = NULL;
	struct cb_unwind_rules rules;
	if (dwarf_entry_breakpoints(function, &bodies) < 1 ||
	    !cb_unwind_rules_at(&query->binary->unwind, *bodies, &rules))
		return false;
	*ret = rules.cfa.offset;
	return rules.cfa.base == CB_REG_SP;
}

/* Sets *ret to how far the frame's base lies beneath the arguments on the stack. */
static bool find_depth(const struct query *query, Dwarf_Die *function, int base, int64_t *ret)
{
	const struct cb_arch *arch = query->binary->arch;
	*ret = base == DW_OP_reg0 + arch->frame_pointer ? SAVED_BYTES : 0;
	if (base != DW_OP_reg0 + arch->stack_pointer)
		return *ret || base == DW_OP_call_frame_cfa;
	return find_frame_size(query, function, ret);
}

/* 0 if it is not known. Unoptimised code names the slot that its prologue saves the register in. */
static uint64_t place_of(const struct query *query, Dwarf_Die *function, Dwarf_Die *parameter)
{
	const struct cb_arch *arch = query->binary->arch;
	const Dwarf_Op *location = location_at(parameter, DW_AT_location, query->address);
	for (unsigned i = 0; location && i < arch->argument_count; i++)
		if (location->atom == DW_OP_reg0 + arch->arguments[i].reg)
			return i + 1;
	struct cb_code prologue = cb_binary_code(
		query->binary, (struct cb_range){ query->address, LONGEST_PROLOGUE });
	if (location && location->atom == DW_OP_breg0 + arch->stack_pointer)
		return cb_code_saved_argument(prologue, arch->stack_pointer,
					      (int64_t)location->number);
	const Dwarf_Op *base = location_at(function, DW_AT_frame_base, query->address);
	int64_t depth;
	if (!location || location->atom != DW_OP_fbreg || !base ||
	    !find_depth(query, function, base->atom, &depth))
		return 0;
	int64_t offset = (int64_t)(location->number - (uint64_t)depth);
	if (offset >= 0)
		return arch->argument_count + 1 + (uint64_t)offset / sizeof(uint64_t);
	if (base->atom == DW_OP_reg0 + arch->stack_pointer)
		return cb_code_saved_argument(prologue, arch->stack_pointer,
					      (int64_t)location->number);
	if (base->atom == DW_OP_call_frame_cfa && find_frame_size(query, function, &depth))
		return cb_code_saved_argument(prologue, arch->stack_pointer, offset + depth);
	return cb_code_saved_argument(prologue, arch->frame_pointer, offset + SAVED_BYTES);
}

static struct cb_error *find(struct cb_dwarf *dwarf, const void *context)
{
	const struct query *query = context;
	Dwarf_Die *function = dwarf->chain.items, parameter, type;
	Dwarf_Attribute link;
	Dwarf_Word bytes;
	if (!find_parameter(function, query->argument->place, &parameter))
		return NULL;
	uint64_t place = place_of(query, function, &parameter);
	if (!place || place > UINT8_MAX)
		return NULL;
	query->argument->place = (uint8_t)place;
	if (dwarf_formref_die(dwarf_attr_integrate(&parameter, DW_AT_type, &link), &type) &&
	    !dwarf_aggregate_size(&type, &bytes) && bytes <= sizeof(uint64_t))
		query->argument->bytes = (uint8_t)bytes;
	return NULL;
}

struct cb_error *cb_argument_find(struct cb_dwarf *dwarf, struct cb_binary *binary,
				  uint64_t function, struct cb_argument *ret)
{
	CB_TRY(cb_dwarf_definition(dwarf, function));
	if (!dwarf->chain.count || !binary->arch)
		return NULL;
	CB_TRY(cb_binary_load_unwind(binary));
	return cb_dwarf_guard(find, dwarf, &(struct query){ binary, function, ret });
}
