/* uftrace's own patterns, which it matches against its own spelling of names. */
#ifndef CALLBLAME_UFTRACE_MATCH_H
#define CALLBLAME_UFTRACE_MATCH_H

#include "callblame/regex.h"
#include "readers/uftrace/info.h"

/* Appends a name as uftrace's "simple" demangler spells it. */
void cb_uf_spell(struct cb_buf *out, const struct cb_name *name);

/* The same from a symbol. Text that is not mangled stays as it is. */
struct cb_error *cb_uf_spell_symbol(struct cb_buf *out, const char *symbol);

struct cb_uf_pattern {
	enum { CB_UF_EXACT, CB_UF_REGEX, CB_UF_GLOB } kind;
	struct cb_buf text;
	regex_t regex;
};

/* On failure there is nothing to release. */
struct cb_error *cb_uf_pattern_init(struct cb_uf_pattern *pattern, const char *text,
				    const struct cb_uf_info *info);
bool cb_uf_pattern_matches(const struct cb_uf_pattern *pattern, const char *spelling);
void cb_uf_pattern_deinit(struct cb_uf_pattern *pattern);

#endif
