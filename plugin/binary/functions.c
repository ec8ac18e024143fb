/* The bounds of functions, which the unwind tables give even in a stripped file. */
#include "binary/functions.h"

#include <gelf.h>

#include "binary/symbols.h"
#include "callblame/binary.h"

static int compare_entries(const void *left, const void *right)
{
	const struct cb_unwind_entry *a = left, *b = right;
	return CB_ORDER(a->function, b->function);
}

static bool use_segment_of(struct cb_binary *binary, struct cb_range range)
{
	CB_EACH (segment, &binary->segments) {
		if (range.size && range.start - segment->address < segment->file_size) {
			binary->unwind = (struct cb_unwind_tables){ binary->image + segment->offset,
								    segment->address,
								    .size = segment->file_size };
			binary->unwind.abi = binary->arch->unwind;
			return true;
		}
	}
	return false;
}

/* A static program may have no .eh_frame_hdr. */
static struct cb_error *build_index(struct cb_binary *binary)
{
	struct cb_unwind_tables *tables = &binary->unwind;
	uint64_t start = binary->eh_frame.start, end = start + binary->eh_frame.size;
	size_t count = cb_unwind_list(tables, start, end, NULL, 0);
	if (!(binary->unwind_index = calloc(count + 1, sizeof(*binary->unwind_index))))
		return &cb_no_memory;
	cb_unwind_list(tables, start, end, binary->unwind_index, count);
	qsort(binary->unwind_index, count, sizeof(*binary->unwind_index), compare_entries);
	tables->index = binary->unwind_index;
	tables->index_base = start;
	tables->index_count = count;
	return NULL;
}

struct cb_error *cb_binary_load_unwind(struct cb_binary *binary)
{
	if (binary->unwind_loaded || !binary->arch)
		return NULL;
	bool indexed = use_segment_of(binary, binary->eh_frame_hdr) &&
		       cb_unwind_use_header(&binary->unwind, binary->eh_frame_hdr.start);
	if (!indexed && use_segment_of(binary, binary->eh_frame))
		CB_TRY(build_index(binary));
	binary->unwind_loaded = true;
	return NULL;
}

bool cb_binary_function_at(const struct cb_binary *binary, uint64_t address, struct cb_range *range,
			   const struct cb_symbol **symbol)
{
	*symbol = cb_binary_symbol_at(binary, address);
	/* A function with no code, such as one that is unreachable, has the next one's address. */
	const struct cb_symbol *sized = *symbol;
	while (sized && !sized->size)
		sized = cb_binary_next_alias(binary, sized);
	*symbol = sized ? sized : *symbol;
	uint64_t start, end;
	if ((*symbol && (*symbol)->size) ||
	    !cb_unwind_function(&binary->unwind, address, &start, &end)) {
		if (*symbol)
			*range = (struct cb_range){ (*symbol)->address, (*symbol)->size };
		return *symbol;
	}
	/* Assembly often gives a symbol no size. */
	*range = (struct cb_range){ start, end - start };
	*symbol = cb_binary_symbol_at(binary, start);
	if (*symbol && (*symbol)->address != start)
		*symbol = NULL;
	return true;
}

struct cb_code cb_binary_segment_code(const struct cb_binary *binary,
				      const struct cb_segment *segment)
{
	struct cb_range whole = { segment->address, segment->executable ? segment->file_size : 0 };
	uint64_t start = UINT64_MAX, end = 0;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    !cb_range_holds(whole, header.sh_addr))
			continue;
		start = MIN(start, header.sh_addr);
		end = MAX(end, header.sh_addr + header.sh_size);
	}
	return cb_binary_code(binary,
			      start < end ? (struct cb_range){ start, end - start } : whole);
}
