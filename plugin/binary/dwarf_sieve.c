#include "binary/dwarf_sieve.h"

#include <ctype.h>
#include <dwarf.h>
#include <gelf.h>

/* No more bytes than this come before the name in a function's DIE, unless a string does. */
#define FARTHEST_NAME 64

bool cb_dwarf_name_is(const char *text, const char *name)
{
	size_t length = strlen(name);
	return !length || (!strncmp(text, name, length) && text[length] != '_' &&
			   !isalnum((unsigned char)text[length]));
}

/* libdw has inflated it by now. */
static Elf_Data *section_named(Elf *elf, const char *wanted)
{
	size_t names;
	GElf_Shdr header;
	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		Elf_Data *data = name && !strcmp(name, wanted) ? elf_getdata(section, NULL) : NULL;
		if (data && data->d_buf)
			return data;
	}
	return NULL;
}

/* memmem(), but several times as fast for a short needle: in DWARF, high bytes are the rare ones.
 */
static const char *find(const char *from, const char *end, const void *needle, size_t size)
{
	const unsigned char *bytes = needle;
	size_t rare = 0;
	for (size_t i = 1; i < size; i++)
		rare = bytes[i] > bytes[rare] ? i : rare;
	for (; end - from >= (ptrdiff_t)size; from++) {
		if (!(from = memchr(from + rare, bytes[rare], (size_t)(end - from) - size + 1)))
			break;
		if (!memcmp(from -= rare, needle, size))
			return from;
	}
	return NULL;
}

void cb_dwarf_sieve_init(struct cb_dwarf_sieve *sieve, Dwarf *dwarf, const char *const *names)
{
	Elf *elf = dwarf_getelf(dwarf);
	const char *identity = elf_getident(elf, NULL);
	Elf_Data *strings = section_named(elf, ".debug_str");
	*sieve = (struct cb_dwarf_sieve){ NULL, names, section_named(elf, ".debug_info"),
					  .string_offsets =
						  section_named(elf, ".debug_str_offsets") };
	if (!identity || identity[EI_DATA] != ELFDATA2LSB || !sieve->units || !strings ||
	    !strings->d_size)
		return;
	const char *start = strings->d_buf, *last = start + strings->d_size - 1;
	/* Linkers let a string be the tail of another, so one may start anywhere. */
	for (; *names; names++) {
		size_t length = strlen(*names);
		if (!length)
			return;
		for (const char *at = start; (at = find(at, last, *names, length)); at++) {
			if (!cb_dwarf_name_is(at, *names))
				continue;
			if (sieve->count == CB_MOST_SIEVED_OFFSETS)
				return;
			sieve->offsets[sieve->count++] = (uint32_t)(at - start);
		}
	}
	sieve->dwarf = dwarf;
}

/* What a unit's abbreviations allow. */
enum { HAS_CALLS = 1, HAS_INDEXES = 2, MUST_BE_WALKED = 4 };

static int examine_attribute(unsigned attribute, unsigned form)
{
	if (attribute == DW_AT_abstract_origin || attribute == DW_AT_specification)
		return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata ? 0 : MUST_BE_WALKED;
	if (attribute != DW_AT_name || form == DW_FORM_string || form == DW_FORM_strp)
		return 0;
	return form == DW_FORM_strx || (form >= DW_FORM_strx1 && form <= DW_FORM_strx4)
		       ? HAS_INDEXES
		       : MUST_BE_WALKED;
}

static int examine_abbreviations(Dwarf_Die *unit)
{
	int found = 0;
	size_t length;
	Dwarf_Abbrev *abbreviation;
	for (Dwarf_Off at = 0;
	     (abbreviation = dwarf_getabbrev(unit, at, &length)) != DWARF_END_ABBREV;
	     at += length) {
		if (!abbreviation)
			return HAS_CALLS | MUST_BE_WALKED;
		unsigned tag = dwarf_getabbrevtag(abbreviation), attribute, form;
		if (tag == DW_TAG_inlined_subroutine)
			found |= HAS_CALLS;
		else if (tag != DW_TAG_subprogram)
			continue;
		bool after_string = false;
		for (size_t i = 0; !dwarf_getabbrevattr(abbreviation, i, &attribute, &form, NULL);
		     i++) {
			found |= examine_attribute(attribute, form);
			found |= attribute == DW_AT_name && after_string ? MUST_BE_WALKED : 0;
			after_string |= form == DW_FORM_string;
		}
	}
	return found;
}

/* A unit's part of .debug_str_offsets follows its length, and four bytes that this counts. */
static bool may_index_offset(const struct cb_dwarf_sieve *sieve, Dwarf_Die *unit)
{
	const Elf_Data *table = sieve->string_offsets;
	Dwarf_Attribute attribute;
	Dwarf_Word base;
	uint32_t length;
	if (!table ||
	    dwarf_formudata(dwarf_attr(unit, DW_AT_str_offsets_base, &attribute), &base) ||
	    base < 8 || base > table->d_size)
		return true;
	const char *start = (const char *)table->d_buf + base;
	memcpy(&length, start - 8, sizeof(length));
	bool may = length < 4 || length - 4 > table->d_size - base;
	for (size_t i = 0; !may && i < sieve->count; i++)
		may = find(start, start + length - 4, &sieve->offsets[i], sizeof(uint32_t));
	return may;
}

/* Whether these bytes are a function's name somewhere between two offsets. Other numbers can look
 * the same, so this tries each place where that DIE could start. */
static bool names_function(const struct cb_dwarf_sieve *sieve, Dwarf_Off first, Dwarf_Off end,
			   const void *bytes, size_t size)
{
	const char *section = sieve->units->d_buf;
	for (const char *at = section + first; (at = find(at, section + end, bytes, size)); at++) {
		Dwarf_Off offset = (Dwarf_Off)(at - section);
		Dwarf_Die die;
		Dwarf_Attribute name;
		for (Dwarf_Off back = 1; back <= MIN(FARTHEST_NAME, offset - first); back++)
			if (dwarf_offdie(sieve->dwarf, offset - back, &die) &&
			    dwarf_tag(&die) == DW_TAG_subprogram &&
			    dwarf_attr(&die, DW_AT_name, &name) && (const char *)name.valp == at)
				return true;
	}
	return false;
}

bool cb_dwarf_sieve_rules_out(const struct cb_dwarf_sieve *sieve, Dwarf_Die *unit)
{
	Dwarf_Off offset = dwarf_dieoffset(unit), next;
	uint8_t offset_size;
	if (!sieve->dwarf || dwarf_cu_getdwarf(unit->cu) != sieve->dwarf ||
	    dwarf_nextcu(sieve->dwarf, offset - dwarf_cuoffset(unit), &next, NULL, NULL, NULL,
			 &offset_size) ||
	    next > sieve->units->d_size || next < offset)
		return false;
	int found = examine_abbreviations(unit);
	if (!(found & HAS_CALLS))
		return true;
	if (found & MUST_BE_WALKED ||
	    (found & HAS_INDEXES && (offset_size != 4 || may_index_offset(sieve, unit))))
		return false;
	for (const char *const *name = sieve->names; *name; name++)
		if (names_function(sieve, offset, next, *name, strlen(*name)))
			return false;
	for (size_t i = 0; i < sieve->count; i++)
		if (names_function(sieve, offset, next, &sieve->offsets[i], sizeof(uint32_t)))
			return false;
	return true;
}
