/* Rules out most symbols before they are demangled, which is what takes the time. */
#ifndef CALLBLAME_RECORDER_SIEVE_H
#define CALLBLAME_RECORDER_SIEVE_H

#include "callblame/watch.h"

/* Text that a symbol must hold. */
struct cb_needle {
	const char *text;
	size_t length;
	bool whole; /* it is a whole identifier, so a mangled name has its length before it */
};

/* Zero passes nothing. It borrows its texts. */
struct cb_sieve {
	bool passes_all;
	CB_ARRAY(struct cb_needle) needles;
	/* By the hash of three bytes: a bit for each needle that starts so, by its index modulo 8.
	 */
	uint8_t starts[1 << 14];
};

struct cb_error *cb_sieve_add_text(struct cb_sieve *sieve, const char *text);
struct cb_error *cb_sieve_add_pattern(struct cb_sieve *sieve, const struct cb_pattern *pattern);

/* False only if the symbol can match nothing that was added. */
bool cb_sieve_passes(const struct cb_sieve *sieve, const char *symbol);

void cb_sieve_deinit(struct cb_sieve *sieve);

#endif
