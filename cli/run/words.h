/* A command under construction. */
#ifndef CALLBLAME_RUN_WORDS_H
#define CALLBLAME_RUN_WORDS_H

#include "callblame/util.h"

/* Zero is empty. A NULL follows the last word. Adding cannot fail: a lack of memory is kept,
 * and cb_words_quote() passes it on. */
struct cb_words {
	char **items;
	size_t count, capacity;
	bool failed;
};

void cb_words_add(struct cb_words *words, const char *format, ...) CB_PRINTF(2, 3);

/* Adds a NULL-terminated list. */
void cb_words_extend(struct cb_words *words, const char *const *list);
#define CB_WORDS(words, ...) cb_words_extend(words, (const char *const[]){ __VA_ARGS__, NULL })

/* Appends the words as a shell needs them to be typed. */
void cb_words_quote(const struct cb_words *words, struct cb_buf *buf);

void cb_words_deinit(struct cb_words *words);

#endif
