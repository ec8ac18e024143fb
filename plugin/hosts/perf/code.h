/* What a recorded program's machine code says about who can have called whom. */
#ifndef CALLBLAME_PERF_CODE_H
#define CALLBLAME_PERF_CODE_H

#include "hosts/perf/symbols.h"

/* Zero, given symbols, is ready. Without an architecture, all code counts as unreadable. */
struct cb_code {
	struct cb_symbols *symbols;
	const struct cb_arch *arch;
	struct cb_map verdict_keys;
	CB_ARRAY(bool) verdicts;
	uint64_t searches;
};

/* Reads the bytes at a spot. False if they cannot be read. */
bool cb_code_glance(const struct cb_code *code, struct cb_spot spot, int offset,
		    uint8_t bytes[CB_GLANCE]);

/* Fills in a function's shape and edges, once. */
struct cb_error *cb_code_study(struct cb_code *code, struct cb_function *function, uint64_t bias);

/* Sets *ret to the function that the call before a return address went to. That is NULL if the
 * call cannot be read, or goes through a pointer that is not in the GOT. */
struct cb_error *cb_code_callee(struct cb_code *code, struct cb_spot spot,
				struct cb_function **ret);

/* For a site that has no callee: sets *ret to whether its call may have gone through a pointer
 * to a function of the program's own, which then jumped to `to`. */
struct cb_error *cb_code_pointer_may_hide(struct cb_code *code, const struct cb_code_site *site,
					  const struct cb_function *to, bool probed, bool *ret);

/* Whether a studied function has a direct branch to one of this name. */
bool cb_code_branches_to(const struct cb_function *from, const struct cb_function *to);

/* Sets *ret to whether a function of the program's own that left no frame may have stood between
 * `from` and `to`. With `jumped`, `from` is known to have left by a tail call. */
struct cb_error *cb_code_may_hide(struct cb_code *code, struct cb_function *from, uint64_t bias,
				  const struct cb_function *to, bool jumped, bool *ret);

void cb_code_deinit(struct cb_code *code);

#endif
