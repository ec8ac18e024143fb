#include "budget/symbols.h"

#include "binary/symbol_functions.h"
#include "binary/symbols.h"
#include "sources/recorder/sieve.h"

static struct cb_error *search_module(struct cb_named_symbols *symbols,
				      const struct cb_module *module, struct cb_pattern *pattern,
				      const struct cb_sieve *sieve)
{
	const struct cb_watches watches = { &(struct cb_watch){ .pattern = pattern }, .count = 1 };
	CB_SCOPED(cb_names, names);
	CB_SCOPED(cb_symbol_functions, functions);
	CB_TRY(cb_symbol_functions_init(&functions, module->path, module->binary, &watches));
	CB_EACH_NAMED (symbol, module->binary) {
		struct cb_function function;
		if (!cb_sieve_passes(sieve, symbol->name))
			continue;
		CB_TRY(cb_symbol_function(&functions, &names, symbol, &function));
		if (cb_pattern_matches(pattern, &function))
			CB_TRY(CB_PUSH(symbols,
				       (struct cb_named_symbol){ module, symbol->address }));
	}
	return NULL;
}

struct cb_error *cb_named_symbols_add(struct cb_named_symbols *symbols, struct cb_profile *profile,
				      struct cb_pattern *pattern)
{
	CB_SCOPED(cb_sieve, sieve);
	CB_TRY(cb_sieve_add_pattern(&sieve, pattern));
	CB_EACH (module, &profile->modules) {
		CB_TRY(cb_module_open(profile, *module));
		if ((*module)->binary)
			CB_TRY(search_module(symbols, *module, pattern, &sieve));
	}
	return NULL;
}
