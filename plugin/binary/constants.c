#include "binary/constants.h"

#include "binary/symbols.h"

#define WORD sizeof(uint64_t)

/* Linkers put the relative relocations first, by address. */
static uint64_t relocated(const struct cb_arch *arch, Elf_Data *table, uint64_t address)
{
	GElf_Rela entry;
	for (size_t low = 0, high = table->d_size / sizeof(entry); low < high;) {
		size_t middle = low + (high - low) / 2;
		bool relative = gelf_getrela(table, (int)middle, &entry) &&
				GELF_R_TYPE(entry.r_info) == arch->relocations.relative;
		if (relative && entry.r_offset == address)
			return (uint64_t)entry.r_addend;
		if (relative && entry.r_offset < address)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

struct file {
	const struct cb_binary *binary;
	Elf_Data *relocations; /* or NULL */
};

/* Some linkers leave a pointer 0, and state it only in its relocation. */
static uint64_t pointer_at(struct file file, uint64_t address)
{
	uint64_t pointer = 0;
	struct cb_code word = cb_binary_code(file.binary, (struct cb_range){ address, WORD });
	if (word.size < WORD)
		return 0;
	memcpy(&pointer, word.bytes, WORD);
	return pointer || !file.relocations
		       ? pointer
		       : relocated(file.binary->arch, file.relocations, address);
}

static unsigned texts_at(struct file file, uint64_t address, const char *const *prefixes)
{
	size_t available;
	const uint8_t *text = cb_binary_bytes(file.binary, address, &available);
	unsigned found = 0;
	for (unsigned i = 0; text && prefixes[i]; i++)
		if (strlen(prefixes[i]) <= available &&
		    !memcmp(text, prefixes[i], strlen(prefixes[i])))
			found |= 1u << i;
	return found;
}

/* A vtable's second word leads to a type_info, and the second word of that to the name. Code has
 * the address of the vtable's first word, or of its third. */
static unsigned constants_at(struct file file, uint64_t address, const char *const *prefixes)
{
	return texts_at(file, address, prefixes) |
	       texts_at(file, pointer_at(file, pointer_at(file, address + WORD) + WORD), prefixes) |
	       texts_at(file, pointer_at(file, pointer_at(file, address - WORD) + WORD), prefixes);
}

static unsigned constants_of(struct file file, const struct cb_instruction *instruction,
			     const char *const *prefixes)
{
	if (!instruction->relative_size && !(file.binary->fixed && instruction->constant))
		return 0;
	uint64_t address = instruction->relative_size ? instruction->target : instruction->constant;
	if (cb_range_holds(file.binary->got, address))
		address = pointer_at(file, address);
	return constants_at(file, address, prefixes);
}

unsigned cb_constants_among(const struct cb_binary *binary, struct cb_range code,
			    const char *const *prefixes)
{
	struct file file = { binary, cb_binary_section(binary, SHT_RELA, &(GElf_Shdr){ 0 }) };
	unsigned found = 0;
	struct cb_code rest = cb_binary_code(binary, code);
	for (struct cb_instruction next; cb_code_next(&rest, &next);) {
		if (!cb_is_branch(&next))
			found |= constants_of(file, &next, prefixes);
		if (next.kind != CB_INSN_CONDITIONAL_JUMP || cb_range_holds(code, next.target))
			continue;
		/* The message of an error may have been moved to a cold part. */
		struct cb_code cold = cb_binary_code(binary, (struct cb_range){ next.target, 64 });
		while (cb_code_next(&cold, &next) && !cb_is_branch(&next))
			found |= constants_of(file, &next, prefixes);
	}
	return found;
}
