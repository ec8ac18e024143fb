/* Finds the symbol for an address: the file's, or with no file the source's. */
#ifndef CALLBLAME_PASSES_SYMBOL_LOOKUP_H
#define CALLBLAME_PASSES_SYMBOL_LOOKUP_H

#include "passes/symbolise.h"

struct cb_found_symbol {
	const char *name; /* raw; NULL if there is none. It lasts until the next look-up. */
	struct cb_range range;
	const char *library; /* that a stub leads to, or NULL */
	bool anonymous;	     /* it has no name, but the unwind rules give its range */
	bool alias;	     /* asked for by name, and so never renamed after a probe */
	bool elsewhere;	     /* the source says that the address is not in this module */
};

struct cb_error *cb_lookup_symbol(struct cb_profile *profile, const struct cb_dso *dso,
				  uint64_t address, struct cb_found_symbol *ret);

/* Each sets *ret to one of a function's raw names, or to NULL. This finds an allocator's. */
struct cb_error *cb_lookup_allocator(struct cb_profile *profile,
				     const struct cb_procedure *procedure, const char **ret);

/* The name that a stub leads to. If the function is `indirect`, any IFUNC may lead to it. */
struct cb_error *cb_lookup_stub(const struct cb_procedure *procedure,
				const struct cb_procedure *stub, bool indirect, const char **ret);

/* The name with this cb_symbol_crc(). `run` also probes as malloc what allocates without it. */
struct cb_error *cb_lookup_crc(const struct cb_procedure *procedure, uint64_t crc,
			       const char **ret);

#endif
