#include "binary/unwind_entries.h"

#define NO CB_REG_UNSUPPORTED

/* clang-format off */
const struct cb_unwind_abi cb_x86_64_unwind = {
	{ 0, 1, 2, 3, 4, 5, CB_REG_BP, CB_REG_SP, 8, 9, 10, 11, 12, 13, 14, 15,
	  CB_REG_IP, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO },
	.preserved = 1 << CB_REG_BX | 1 << CB_REG_BP | 0xf << CB_REG_R12,
};

/* A few of libc's functions keep their return address in x15. */
const struct cb_unwind_abi cb_arm64_unwind = {
	{ NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, 15,
	  NO, NO, NO, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, CB_REG_BP, CB_REG_LINK, CB_REG_SP },
	.preserved = 0x1f7e,
	.links = true,
};
/* clang-format on */

static bool read_common(struct cb_cursor cursor, struct cb_description *description)
{
	cursor = take_block(&cursor, take(&cursor, 4));
	uint64_t id = take(&cursor, 4), version = take(&cursor, 1);
	struct cb_cursor letters = cursor;
	while (take(&cursor, 1))
		;
	description->code_factor = take_leb(&cursor, false);
	description->data_factor = take_leb(&cursor, true);
	description->return_register =
		version == 1 ? register_for(&cursor, take(&cursor, 1)) : take_register(&cursor);
	uint64_t letter = take(&letters, 1);
	description->encoding = DW_EH_PE_absptr;
	description->signal = false;
	description->augmented = letter == 'z';
	if (id || description->return_register >= CB_REGISTERS ||
	    (letter && !description->augmented))
		return false;
	struct cb_cursor data = take_block(&cursor, letter ? take_leb(&cursor, false) : 0);
	while (letter && (letter = take(&letters, 1))) {
		if (letter == 'R')
			description->encoding = (unsigned)take(&data, 1);
		else if (letter == 'P')
			take_pointer(&data, (unsigned)take(&data, 1));
		else if (letter == 'L')
			take(&data, 1);
		description->signal |= letter == 'S';
	}
	description->initial = cursor;
	return !data.failed;
}

/* False for a common entry too. */
static bool read_description(struct cb_cursor *from, struct cb_description *description)
{
	struct cb_cursor cursor = take_block(from, take(from, 4));
	uint64_t here = cursor.at, back = take(&cursor, 4);
	if (!back || !read_common(cursor_at(cursor.tables, here - back), description))
		return false;
	description->start = take_pointer(&cursor, description->encoding);
	description->end = description->start + take_pointer(&cursor, description->encoding & 0x0f);
	if (description->augmented)
		take_block(&cursor, take_leb(&cursor, false));
	description->instructions = cursor;
	return !cursor.failed;
}

bool cb_unwind_use_header(struct cb_unwind_tables *tables, uint64_t header)
{
	struct cb_cursor cursor = cursor_at(tables, header);
	uint64_t version = take(&cursor, 1);
	unsigned frames = (unsigned)take(&cursor, 1), counter = (unsigned)take(&cursor, 1);
	if (version != 1 || take(&cursor, 1) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	take_pointer(&cursor, frames);
	uint64_t count = take_pointer(&cursor, counter);
	if (cursor.failed || count > (cursor.end - cursor.at) / sizeof(struct cb_unwind_entry))
		return false;
	tables->index = tables->bytes + (cursor.at - tables->address);
	tables->index_base = header;
	tables->index_count = count;
	return true;
}

size_t cb_unwind_list(const struct cb_unwind_tables *tables, uint64_t start, uint64_t end,
		      struct cb_unwind_entry *entries, size_t capacity)
{
	size_t count = 0;
	for (struct cb_cursor cursor = cursor_at(tables, start);
	     !cursor.failed && cursor.at < end;) {
		uint64_t here = cursor.at;
		struct cb_description description;
		if (read_description(&cursor, &description) && count++ < capacity)
			entries[count - 1] =
				(struct cb_unwind_entry){ (int32_t)(description.start - start),
							  (int32_t)(here - start) };
	}
	return count;
}

bool cb_unwind_find_description(const struct cb_unwind_tables *tables, uint64_t address,
				struct cb_description *ret)
{
	/* A damaged file may leave the index unaligned. */
	const struct __attribute__((packed, may_alias)) {
		int32_t function, description;
	} *index = tables->index;
	size_t low = 0, high = tables->index_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (tables->index_base + (uint64_t)index[middle].function <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	struct cb_cursor cursor =
		cursor_at(tables, tables->index_base + (uint64_t)index[low - 1].description);
	return read_description(&cursor, ret) && ret->start <= address && address < ret->end;
}

bool cb_unwind_function(const struct cb_unwind_tables *tables, uint64_t address, uint64_t *start,
			uint64_t *end)
{
	struct cb_description description;
	if (!cb_unwind_find_description(tables, address, &description))
		return false;
	*start = description.start;
	*end = description.end;
	return true;
}
