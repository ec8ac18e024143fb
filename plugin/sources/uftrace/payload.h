/* The arguments and return values that follow some records. They store no length, so they can be
 * stepped over only by applying the recording's specs as uftrace did. */
#ifndef CALLBLAME_UFTRACE_PAYLOAD_H
#define CALLBLAME_UFTRACE_PAYLOAD_H

#include "callblame/name.h"
#include "sources/uftrace/info.h"
#include "sources/uftrace/match.h"
#include "sources/uftrace/modules.h"

struct cb_uf_item {
	uint32_t size; /* in bytes; 0 for a string, which carries its length */
	/* Where an integer or a pointer comes from, as a cb_argument's place; or 0. */
	uint32_t place;
	bool string, integer;
	bool exact;    /* an exact name asked for it, so no wildcard replaces it */
	char slot[24]; /* where the value comes from; a later spec for it replaces this one */
};

struct cb_uf_payload {
	struct cb_uf_item *items;
	size_t count, capacity;
	/* 1 + the index of the items that multiply to the call's size, or 0. */
	size_t size_item, count_item;
	uint64_t size_mask;  /* the bits that the size's type has */
	size_t block_item;   /* likewise for the block that the call frees, or that it returns */
	size_t length_item;  /* and for munmap's length */
	size_t fixed_length; /* with padding, if it is always the same and holds no size; else 0 */
};

struct cb_uf_spec {
	struct cb_uf_pattern pattern;
	const char *items; /* after the @, or "" */
};

/* Index 0 is for arguments, 1 for return values. */
struct cb_uf_specs {
	const struct cb_uf_info *info;
	char *texts[4];
	CB_ARRAY(struct cb_uf_spec) given[2];
	struct cb_map known_names[2]; /* the library functions that uftrace has specs for */
	CB_ARRAY(const char *) known_items[2];
	bool known_read;
};

struct cb_error *cb_uf_specs_init(struct cb_uf_specs *specs, const struct cb_uf_info *info);
void cb_uf_specs_deinit(struct cb_uf_specs *specs);

/* Fills two zeroed payloads, for entries and for exits. `spelling` is from cb_uf_spell(). */
struct cb_error *cb_uf_specs_apply(struct cb_uf_specs *specs, struct cb_uf_module *module,
				   const struct cb_uf_symbol *symbol, const char *spelling,
				   struct cb_uf_payload payloads[2]);

/* Finds the items that come from these places. A result is at place 1. Call it once the items are
 * complete. */
void cb_uf_payload_locate(struct cb_uf_payload *payload, struct cb_size_rule rule, unsigned block,
			  unsigned length);

/* The value of one of those items in a payload that is all there, or 0 for none. */
uint64_t cb_uf_payload_value(const struct cb_uf_payload *payload, size_t item, const char *bytes);

/* The payload's length with its padding; more than `available` if it does not end by then.
 * Sets factors[] to the values of the size and count items, where it has them. */
static inline size_t cb_uf_payload_read(const struct cb_uf_payload *payload, const char *bytes,
					size_t available, uint64_t factors[2])
{
	if (payload->fixed_length)
		return payload->fixed_length;
	size_t length = 0;
	for (size_t i = 0; i < payload->count; i++) {
		size_t size = payload->items[i].size;
		if (payload->items[i].string) {
			uint16_t characters = 0;
			if (length + sizeof(characters) <= available)
				memcpy(&characters, bytes + length, sizeof(characters));
			size = sizeof(characters) + characters;
		} else if ((i + 1 == payload->size_item || i + 1 == payload->count_item) &&
			   length + size <= available) {
			uint64_t *factor = &factors[i + 1 == payload->count_item];
			*factor = 0;
			memcpy(factor, bytes + length, size);
		}
		length += (size + 3) & ~(size_t)3;
	}
	return (length + 7) & ~(size_t)7;
}

#endif
