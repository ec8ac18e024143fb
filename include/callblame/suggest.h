/* Words as people type them. */
#ifndef CALLBLAME_SUGGEST_H
#define CALLBLAME_SUGGEST_H

#include "callblame/util.h"

/* Equal but for letter case, and - for _. */
bool cb_same_word(const char *a, const char *b);

/* The nearest word so far; zero is none. */
struct cb_suggestion {
	const char *word;
	unsigned edits;
};

void cb_suggest(struct cb_suggestion *suggestion, const char *typed, const char *candidate);

#endif
