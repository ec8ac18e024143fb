/* The builds of tests/programs/tail_calls.c, which mk/samples.mk puts in unit/samples. */
#ifndef CALLBLAME_TEST_SAMPLES_H
#define CALLBLAME_TEST_SAMPLES_H

#include <libgen.h>
#include <limits.h>

#include "tests/unit/test.h"

#include "binary/functions.h"
#include "binary/symbols.h"

#define SAMPLE_BUILD_ID "0123456789abcdef"

static const char *const sample_builds[] = { "pie", "fixed", "no-plt", "ibt", "static" };

/* It lasts until the next call. */
static inline const char *sample_path(const char *build, const char *suffix)
{
	static char path[2 * PATH_MAX];
	char self[PATH_MAX];
	assert_non_null(realpath("/proc/self/exe", self));
	snprintf(path, sizeof(path), "%s/../samples/%s%s", dirname(self), build, suffix);
	return path;
}

static inline void open_whole(struct cb_binary *binary, const char *path)
{
	assert_null(cb_binary_open(binary, path));
	assert_null(cb_binary_load_symbols(binary));
	assert_null(cb_binary_load_got(binary));
	assert_null(cb_binary_load_unwind(binary));
}

static inline const struct cb_symbol *symbol_named(const struct cb_binary *binary, const char *name)
{
	CB_EACH (symbol, &binary->functions)
		if (!strcmp(symbol->name, name))
			return symbol;
	fail_msg("no symbol %s", name);
	abort();
}

#endif
