/* Amounts with units on the command line. `option` is for the error, as in "--for". */
#ifndef CALLBLAME_CLI_UNITS_H
#define CALLBLAME_CLI_UNITS_H

#include "callblame/util.h"

/* Sets *ret to seconds. */
struct cb_error *cb_parse_duration(const char *option, const char *text, double *ret);

/* Sets *ret to bytes, from 1 to `most`. */
struct cb_error *cb_parse_size(const char *option, const char *text, uint64_t most, uint64_t *ret);

#endif
