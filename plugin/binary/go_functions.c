/* The layouts are those of pcHeader and moduledata in Go's runtime, from 1.18 on. */
#include "binary/go_functions.h"

#include "binary/symbols.h"

/* Indexes of 64-bit words. */
enum { HEADER_FUNCTION_COUNT = 1, HEADER_NAMES = 4, HEADER_FUNCTIONS = 8 };
enum { MODULE_HEADER = 0, MODULE_ENTRY_COUNT = 17, MODULE_TEXT = 22 };

/* Its last four bytes say "no padding, instructions of any length, 64-bit pointers". */
#define HEADER_MAGIC UINT64_C(0x08010000fffffff0)
#define WORD sizeof(uint64_t)

bool cb_binary_is_go(const struct cb_binary *binary)
{
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(binary->elf, &names))
		return false;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(binary->elf, names, header.sh_name);
		if (name && cb_is_one_of(name, (const char *[]){ ".go.buildinfo", ".gopclntab",
								 ".note.go.buildid", NULL }))
			return true;
	}
	return false;
}

/* 0 if the file does not hold it. */
static uint64_t number_at(const struct cb_binary *binary, uint64_t address, size_t size)
{
	uint64_t number = 0;
	size_t available;
	const uint8_t *bytes = cb_binary_bytes(binary, address, &available);
	if (available >= size)
		memcpy(&number, bytes, size);
	return number;
}

/* In a PIE, a pointer's value may be only in its relocation. */
static uint64_t pointer_at(const struct cb_binary *binary, uint64_t address)
{
	GElf_Shdr header;
	GElf_Rela relocation;
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(binary->elf, section)) && gelf_getshdr(section, &header);) {
		Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
			if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
				return (uint64_t)relocation.r_addend;
	}
	return number_at(binary, address, WORD);
}

/* The linker may merge .gopclntab into another section, so moduledata is found by its contents: the
 * length and the capacity of its table of functions, and a header that agrees with them. */
static uint64_t find_module(const struct cb_binary *binary, uint64_t header)
{
	uint64_t entries = number_at(binary, header + WORD * HEADER_FUNCTION_COUNT, WORD) + 1;
	const uint64_t sizes[] = { entries, entries };
	CB_EACH (segment, &binary->segments) {
		const uint8_t *start = binary->image + segment->offset;
		const uint8_t *end = start + segment->file_size;
		for (const uint8_t *at = start;
		     segment->writable && entries > 1 &&
		     (at = memmem(at, (size_t)(end - at), sizes, sizeof(sizes)));
		     at++) {
			uint64_t module = segment->address + (uint64_t)(at - start) -
					  WORD * MODULE_ENTRY_COUNT;
			if (pointer_at(binary, module + WORD * MODULE_HEADER) == header)
				return module;
		}
	}
	return 0;
}

static bool find_table(const struct cb_binary *binary, uint64_t *header, uint64_t *text)
{
	CB_EACH (segment, &binary->segments) {
		for (uint64_t at = -segment->address % WORD, word, module;
		     at + WORD <= segment->file_size; at += WORD) {
			memcpy(&word, binary->image + segment->offset + at, WORD);
			/* Go 1.20 set the lowest bit. */
			if ((word & ~UINT64_C(1)) != HEADER_MAGIC ||
			    !(module = find_module(binary, *header = segment->address + at)))
				continue;
			*text = pointer_at(binary, module + WORD * MODULE_TEXT);
			return *text;
		}
	}
	return false;
}

/* An entry is two 32-bit offsets: of the code, and of a record whose second field is its name's. */
static bool look_up(const struct cb_binary *binary, uint64_t header, uint64_t text,
		    const char *name, struct cb_range *ret)
{
	uint64_t count = number_at(binary, header + WORD * HEADER_FUNCTION_COUNT, WORD);
	uint64_t names = header + number_at(binary, header + WORD * HEADER_NAMES, WORD);
	uint64_t table = header + number_at(binary, header + WORD * HEADER_FUNCTIONS, WORD);
	size_t size = strlen(name) + 1, available;
	for (uint64_t entry = table; entry - table < WORD * MIN(count, binary->size / WORD);
	     entry += WORD) {
		uint64_t record = table + number_at(binary, entry + 4, 4);
		const uint8_t *found = cb_binary_bytes(
			binary, names + number_at(binary, record + 4, 4), &available);
		if (available < size || memcmp(found, name, size))
			continue;
		uint64_t start = number_at(binary, entry, 4);
		uint64_t end = number_at(binary, entry + WORD, 4);
		*ret = (struct cb_range){ text + start, end > start ? end - start : 0 };
		return true;
	}
	return false;
}

bool cb_go_function(const struct cb_binary *binary, const char *name, struct cb_range *ret)
{
	CB_EACH (symbol, &binary->functions) {
		if (!strcmp(symbol->name, name)) {
			*ret = (struct cb_range){ symbol->address, symbol->size };
			return true;
		}
	}
	uint64_t header, text;
	if (find_table(binary, &header, &text))
		return look_up(binary, header, text, name, ret);
	*ret = (struct cb_range){ 0 };
	return memmem(binary->image, binary->size, name, strlen(name) + 1);
}
