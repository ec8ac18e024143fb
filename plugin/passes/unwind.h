/* Unwinds a copy of the stack, such as `--call-graph dwarf` records, by the modules' own rules.
 * perf's own unwinder runs only for printing, is many times slower, and cannot restore tail calls.
 */
#ifndef CALLBLAME_PASSES_UNWIND_H
#define CALLBLAME_PASSES_UNWIND_H

#include "passes/symbolise_process.h"
#include "sources/stack_sample.h"

enum cb_unwind_end {
	CB_REACHED_ROOT,
	CB_COPY_TOO_SHORT,
	CB_UNWINDING_STUCK, /* in code with no unwind tables, or at a hole in the stack */
};

struct cb_site_rules;

/* Zero, given a process, is ready. */
struct cb_unwinder {
	struct cb_process_symboliser *process;
	CB_ARRAY(struct cb_site_rules) rules; /* by the site's id */
	struct cb_callchain chain;	      /* the latest stack; never empty */
	enum cb_unwind_end end;
};

struct cb_error *cb_unwind(struct cb_unwinder *unwinder, const struct cb_stack_sample *sample);

/* Puts the sample's `link` into its chain if the leaf has not saved it, and else clears it. */
struct cb_error *cb_unwind_link(struct cb_unwinder *unwinder, struct cb_stack_sample *sample);

void cb_unwinder_deinit(struct cb_unwinder *unwinder);

#endif
