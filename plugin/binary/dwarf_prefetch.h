/* Looks up lines and inlined frames on a second core: while the first still reads stacks, or beside
 * it once they are read. */
#ifndef CALLBLAME_BINARY_DWARF_PREFETCH_H
#define CALLBLAME_BINARY_DWARF_PREFETCH_H

#include <stdatomic.h>

#include "callblame/binary.h"
#include "callblame/keyed.h"
#include "callblame/thread.h"

struct cb_prefetch_batch {
	struct cb_prefetch_request *items;
	size_t count, capacity;
};

/* Zero is ready. It must not move. */
struct cb_dwarf_prefetch {
	struct cb_prefetch_batch waiting;
	struct cb_side_thread thread;
	atomic_bool busy, cancelled;
	/* The thread's own until it is joined. */
	struct cb_prefetch_batch taken;
	CB_KEYED(struct cb_prefetched_file) files;
	struct cb_error *err;
};

/* Says that an address will be looked up. The binary must outlast the prefetch. */
struct cb_error *cb_dwarf_prefetch_add(struct cb_dwarf_prefetch *prefetch, struct cb_binary *binary,
				       uint64_t address);

/* Stops, and gives each binary what was read, for cb_binary_load_dwarf() to find. */
struct cb_error *cb_dwarf_prefetch_finish(struct cb_dwarf_prefetch *prefetch);

void cb_dwarf_prefetch_deinit(struct cb_dwarf_prefetch *prefetch);

/* Prepares a binary's answers on two cores, if there are enough to find. The addresses ascend. */
struct cb_error *cb_dwarf_prepare_all(struct cb_binary *binary, const uint64_t *addresses,
				      size_t count);

#endif
