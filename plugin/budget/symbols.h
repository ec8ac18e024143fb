/* The functions that a pattern names in a profile's files, whether or not they ran. */
#ifndef CALLBLAME_BUDGET_SYMBOLS_H
#define CALLBLAME_BUDGET_SYMBOLS_H

#include "callblame/profile.h"

struct cb_named_symbol {
	const struct cb_module *module;
	uint64_t address;
};

/* Zero is empty. */
struct cb_named_symbols {
	struct cb_named_symbol *items;
	size_t count, capacity;
};

/* Appends them. It skips a module whose file is gone or another build. */
struct cb_error *cb_named_symbols_add(struct cb_named_symbols *symbols, struct cb_profile *profile,
				      struct cb_pattern *pattern);

static inline void cb_named_symbols_deinit(struct cb_named_symbols *symbols)
{
	free(symbols->items);
}

#endif
