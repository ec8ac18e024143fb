/* POSIX extended regular expressions that are safe to take from a file. */
#ifndef CALLBLAME_REGEX_H
#define CALLBLAME_REGEX_H

#include <regex.h>

#include "callblame/util.h"

/* On success regfree() releases it. The error gives the reason alone. */
struct cb_error *cb_regex_init(regex_t *regex, const char *text);

bool cb_regex_matches(const regex_t *regex, const char *text);

/* Matching allocates, and a lack of memory looks like a mismatch. This fails if that has ever
 * happened, so it is asked before any result is let out. */
struct cb_error *cb_regex_check(void);

#endif
