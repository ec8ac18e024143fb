#include "cli/run/quote.h"

#include <ctype.h>

void cb_quote(struct cb_buf *buf, const char *word)
{
	bool plain = *word, control = false;
	for (const char *at = word; *at; at++) {
		plain &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at);
		control |= iscntrl((unsigned char)*at) != 0;
	}
	if (plain) {
		cb_buf_puts(buf, word);
		return;
	}
	/* $'...' keeps control codes off the terminal. */
	cb_buf_puts(buf, control ? "$'" : "'");
	for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
		if (control && (iscntrl(*at) || *at == '\\' || *at == '\''))
			cb_buf_printf(buf, "\\%03o", *at);
		else if (*at == '\'')
			cb_buf_puts(buf, "'\\''");
		else
			cb_buf_add(buf, (const char *)at, 1);
	}
	cb_buf_puts(buf, "'");
}

void cb_quote_all(struct cb_buf *buf, const char *const *words)
{
	for (; *words; words++) {
		cb_quote(buf, *words);
		cb_buf_puts(buf, words[1] ? " " : "");
	}
}
