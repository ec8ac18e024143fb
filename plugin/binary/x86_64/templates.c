#include "binary/x86_64/templates.h"

#include <stdatomic.h>

#define SLOT_BITS 13
#define LONGEST_HEAD sizeof(uint32_t)

struct entry {
	uint32_t head;
	struct cb_template known;
};

/* An entry is one word, so threads need no lock, and a collision only replaces it. */
static _Atomic struct entry entries[1 << SLOT_BITS];

static uint32_t head_of(const uint8_t *bytes, size_t size)
{
	uint32_t head;
	memcpy(&head, bytes, sizeof(head));
	return le32toh(head) & UINT32_MAX >> (32 - 8 * size);
}

static _Atomic struct entry *slot_for(uint32_t head)
{
	return &entries[head * 0x9e3779b1u >> (32 - SLOT_BITS)];
}

struct cb_template cb_template_recall(struct cb_code code)
{
	struct cb_template found = { 0 };
	if (code.size < LONGEST_HEAD)
		return found;
#pragma GCC unroll 4
	/* Nothing predicts a head's size, so all are tried. */
	for (size_t size = 1; size <= LONGEST_HEAD; size++) {
		uint32_t head = head_of(code.bytes, size);
		struct entry entry = atomic_load_explicit(slot_for(head), memory_order_relaxed);
		bool fits = (entry.head == head) & (entry.known.head_size == size);
		found = fits ? entry.known : found;
	}
	return found.length <= code.size ? found : (struct cb_template){ 0 };
}

void cb_template_remember(struct cb_code code, struct cb_template known)
{
	if (code.size < LONGEST_HEAD || known.head_size > LONGEST_HEAD)
		return;
	struct entry entry = { head_of(code.bytes, known.head_size), known };
	atomic_store_explicit(slot_for(entry.head), entry, memory_order_relaxed);
}
