/* POSIX extended regular expressions that are safe to take from a file. */
#ifndef CALLBLAME_REGEX_H
#define CALLBLAME_REGEX_H

#include <regex.h>

#include "callblame/util.h"

/* On success regfree() releases it. The error gives the reason alone. */
struct cb_error *cb_regex_init(regex_t *regex, const char *text);

static inline bool cb_regex_matches(const regex_t *regex, const char *text)
{
	return !regexec(regex, text, 0, NULL, 0);
}

#endif
