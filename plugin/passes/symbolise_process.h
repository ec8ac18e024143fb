/* Symbolises the addresses of a process, with a cache in front of the source's mappings. */
#ifndef CALLBLAME_PASSES_SYMBOLISE_PROCESS_H
#define CALLBLAME_PASSES_SYMBOLISE_PROCESS_H

#include "passes/symbolise.h"

/* A program counter: an address in the current process, and its site. */
struct cb_pc {
	struct cb_module_site *site;
	uint64_t address;
};

struct cb_recent_pc {
	struct cb_pc pc;
	struct cb_dso *dso;
};

/* Zero, given a symboliser, is ready. */
struct cb_process_symboliser {
	struct cb_symboliser *symboliser;
	struct cb_address_space space;
	/* After dlclose or exec an address may mean another function. So an entry is valid only if,
	 * in the current epoch, the source has found its module at the same bias. */
	struct cb_recent_pc recent[CB_ADDRESS_KINDS][16384];
	uint64_t epoch; /* counts the changes of version */
};

/* Call this first for each sample. */
static inline void cb_symbolise_enter(struct cb_process_symboliser *process,
				      const struct cb_address_space *space)
{
	process->epoch += !space->version || space->version != process->space.version;
	process->space = *space;
}

/* The slow path: asks the source, and replaces the cache entry. */
struct cb_error *cb_symbolise_uncached(struct cb_process_symboliser *process, uint64_t address,
				       enum cb_address_kind kind, struct cb_recent_pc *recent);

static inline struct cb_error *cb_symbolise_address(struct cb_process_symboliser *process,
						    uint64_t address, enum cb_address_kind kind,
						    struct cb_pc *ret)
{
	struct cb_recent_pc *recent =
		&process->recent[kind][cb_mix(address) % CB_COUNT(process->recent[kind])];
	const struct cb_dso *dso = recent->dso;
	if (recent->pc.address != address || !dso || dso->mapped.epoch != process->epoch ||
	    dso->mapped.bias != address - recent->pc.site->address)
		CB_TRY(cb_symbolise_uncached(process, address, kind, recent));
	*ret = recent->pc;
	return NULL;
}

#endif
