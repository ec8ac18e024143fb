/* Writes commands for the user to paste into a shell. */
#ifndef CALLBLAME_RUN_QUOTE_H
#define CALLBLAME_RUN_QUOTE_H

#include "callblame/util.h"

/* Appends a word as a shell needs it to be typed. */
void cb_quote(struct cb_buf *buf, const char *word);

/* The same for a list that a NULL ends, with spaces between the words. */
void cb_quote_all(struct cb_buf *buf, const char *const *words);

#endif
