/* The entries of .eh_frame, and a cursor over their bytes. Only unwind_*.c include this. */
#ifndef CALLBLAME_BINARY_UNWIND_ENTRIES_H
#define CALLBLAME_BINARY_UNWIND_ENTRIES_H

#include <dwarf.h>

#include "binary/unwind_rules.h"

/* After a read past the end it stays failed, and gives zeros. */
struct cb_cursor {
	const struct cb_unwind_tables *tables;
	uint64_t at, end;
	bool failed;
};

static inline struct cb_cursor cursor_at(const struct cb_unwind_tables *tables, uint64_t address)
{
	bool inside = address - tables->address < tables->size;
	return (struct cb_cursor){ tables, address, tables->address + tables->size, !inside };
}

static inline uint64_t take(struct cb_cursor *cursor, unsigned size)
{
	cursor->failed |= cursor->end - cursor->at < size;
	if (cursor->failed)
		return 0;
	const uint8_t *bytes = cursor->tables->bytes + (cursor->at - cursor->tables->address);
	uint64_t value = 0;
	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)bytes[i] << 8 * i;
	cursor->at += size;
	return value;
}

static inline uint64_t take_leb(struct cb_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;
	do {
		byte = take(cursor, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~UINT64_C(0) << shift : value;
}

/* Moves past `length` bytes, and returns a cursor for them. */
static inline struct cb_cursor take_block(struct cb_cursor *cursor, uint64_t length)
{
	cursor->failed |= cursor->end - cursor->at < length;
	struct cb_cursor block = *cursor;
	if (!cursor->failed)
		block.end = cursor->at += length;
	return block;
}

static inline uint64_t take_pointer(struct cb_cursor *cursor, unsigned encoding)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor->at : 0;
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return base + take_leb(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return base + take(cursor, 2);
	case DW_EH_PE_sdata2:
		return base + (uint64_t)(int16_t)take(cursor, 2);
	case DW_EH_PE_udata4:
		return base + take(cursor, 4);
	case DW_EH_PE_sdata4:
		return base + (uint64_t)(int32_t)take(cursor, 4);
	default:
		return base + take(cursor, 8);
	}
}

/* A frame description entry (FDE), with what its common entry (CIE) says. */
struct cb_description {
	uint64_t start, end;
	uint64_t code_factor, data_factor;
	unsigned encoding;
	unsigned return_register; /* enum cb_register */
	bool augmented, signal;
	struct cb_cursor initial, instructions;
};

static inline unsigned register_for(const struct cb_cursor *cursor, uint64_t number)
{
	const struct cb_unwind_abi *abi = cursor->tables->abi;
	return number < sizeof(abi->registers) ? abi->registers[number] : CB_REG_UNSUPPORTED;
}

static inline unsigned take_register(struct cb_cursor *cursor)
{
	return register_for(cursor, take_leb(cursor, false));
}

bool cb_unwind_find_description(const struct cb_unwind_tables *tables, uint64_t address,
				struct cb_description *ret);

#endif
