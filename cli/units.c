#include "cli/units.h"

#include <inttypes.h>
#include <strings.h>

#define LONGEST_SECONDS 1e6

struct unit {
	const char *name; /* NULL ends a list */
	double factor;
};

/* Returns 0 if the text is not a number and one of the units. */
static double amount_of(const char *text, const struct unit *unit)
{
	char *name;
	double number = strtod(text, &name);
	while (unit->name && strcasecmp(name + strspn(name, " "), unit->name))
		unit++;
	return number * unit->factor;
}

struct cb_error *cb_parse_duration(const char *option, const char *text, double *ret)
{
	static const struct unit units[] = { { "", 1 },	    { "ms", 1e-3 }, { "s", 1 },
					     { "sec", 1 },  { "m", 60 },    { "min", 60 },
					     { "h", 3600 }, { NULL, 0 } };
	*ret = amount_of(text, units);
	if (*ret > 0 && *ret <= LONGEST_SECONDS)
		return NULL;
	return cb_error_new("%s takes a time such as 500ms, 5s or 2m, not \"%s\"", option, text);
}

struct cb_error *cb_parse_size(const char *option, const char *text, uint64_t most, uint64_t *ret)
{
	static const struct unit units[] = {
		{ "", 1 },	  { "B", 1 },	      { "K", 1 << 10 },	  { "KiB", 1 << 10 },
		{ "kB", 1e3 },	  { "M", 1 << 20 },   { "MiB", 1 << 20 }, { "MB", 1e6 },
		{ "G", 1 << 30 }, { "GiB", 1 << 30 }, { "GB", 1e9 },	  { NULL, 0 },
	};
	double bytes = amount_of(text, units);
	if (!(bytes >= 1 && bytes <= (double)most))
		return cb_error_new("%s takes a size such as 512KiB, up to %" PRIu64
				    "MiB, not \"%s\"",
				    option, most >> 20, text);
	*ret = (uint64_t)bytes;
	return NULL;
}
