#include "binary/x86_64/inbound.h"

#include "binary/functions.h"
#include "binary/patch.h"

#define FUNCTION_ALIGNMENT 16

struct inbound_search {
	struct cb_inbound *inbound;
	const struct cb_binary *binary;
	struct cb_range function, bytes;
};

static bool function_at(const struct cb_binary *binary, uint64_t address, struct cb_range *ret)
{
	const struct cb_symbol *symbol;
	return cb_binary_function_at(binary, address, ret, &symbol);
}

static struct cb_error *add_branch(struct cb_inbound *inbound, uint64_t address,
				   const struct cb_instruction *instruction)
{
	CB_EACH (known, inbound)
		if (known->address == address)
			return NULL;
	return CB_PUSH(inbound, (struct cb_inbound_branch){ address, *instruction });
}

/* A jump to the start from elsewhere is a tail call. */
static bool lands_inside(const struct inbound_search *search, uint64_t target)
{
	return target != search->function.start && cb_range_holds(search->bytes, target);
}

static struct cb_error *decode_other(const struct inbound_search *search, struct cb_range other)
{
	struct cb_code code = cb_binary_code(search->binary, other);
	for (struct cb_instruction found; cb_code_next(&code, &found);)
		if (found.direct && lands_inside(search, found.target))
			CB_TRY(add_branch(search->inbound, code.address - found.length, &found));
	return NULL;
}

/* Decodes only the functions in which some bytes could be the distance of such a branch. */
static struct cb_error *scan_others(const struct inbound_search *search, struct cb_range range)
{
	struct cb_code code = cb_binary_code(search->binary, range);
	for (size_t at = 1; at < code.size; at++) {
		uint64_t address = code.address + at;
		uint8_t opcode = code.bytes[at - 1];
		int32_t far = code.bytes[at];
		if (code.size - at >= sizeof(far))
			memcpy(&far, code.bytes + at, sizeof(far));
		bool is_short = opcode == 0xeb || opcode >> 4 == 7;
		struct cb_range other;
		if (lands_inside(search, address + (is_short ? 1 + (uint64_t)(int8_t)far
							     : sizeof(far) + (uint64_t)far)) &&
		    (is_short || opcode == 0xe9 || opcode >> 4 == 8) &&
		    !cb_range_holds(search->function, address) &&
		    function_at(search->binary, address, &other))
			CB_TRY(decode_other(search, other));
	}
	return NULL;
}

struct cb_error *cb_inbound_find(struct cb_inbound *inbound, const struct cb_binary *binary,
				 struct cb_range function, struct cb_range bytes)
{
	const struct inbound_search search = { inbound, binary, function, bytes };
	struct cb_code code = cb_binary_code(binary, function);
	struct cb_range part = function;
	for (struct cb_instruction found; cb_code_next(&code, &found);) {
		if (!found.direct || !cb_is_jump(&found))
			continue;
		if (cb_range_holds(bytes, found.target))
			CB_TRY(add_branch(inbound, code.address - found.length, &found));
		else if (!cb_range_holds(function, found.target) &&
			 !cb_range_holds(part, found.target) &&
			 function_at(binary, found.target, &part))
			CB_TRY(scan_others(&search, part));
	}
	return scan_others(&search, cb_patch_neighbourhood(binary, function.start));
}

void cb_inbound_deinit(struct cb_inbound *inbound)
{
	free(inbound->items);
}

struct cb_range cb_padding_after(const struct cb_binary *binary, struct cb_range function)
{
	struct cb_range padding = { function.start + function.size, 0 }, other;
	struct cb_code code = cb_binary_code(binary, function);
	struct cb_instruction last = { 0 };
	for (struct cb_instruction found; cb_code_next(&code, &found);)
		last = found;
	/* Assembly may fall through the padding into the next function. */
	if (last.kind != CB_INSN_RETURN && last.kind != CB_INSN_JUMP && last.kind != CB_INSN_CALL)
		return padding;
	code = cb_binary_code(
		binary, (struct cb_range){ padding.start, -padding.start % FUNCTION_ALIGNMENT });
	while (!function_at(binary, code.address, &other) && cb_code_next(&code, &last) &&
	       last.kind == CB_INSN_PADDING)
		padding.size += last.length;
	return padding;
}
