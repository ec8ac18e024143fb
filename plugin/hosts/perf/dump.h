/* Unwinds the copy of the stack that `--call-graph dwarf` records with a probe's hit, on x86-64.
 * perf does that only to print it: many times slower, and with no way to restore tail calls. */
#ifndef CALLBLAME_PERF_DUMP_H
#define CALLBLAME_PERF_DUMP_H

#include "hosts/perf/symbols.h"

struct cb_recipe;

/* Zero, given symbols, is ready. */
struct cb_dumps {
	struct cb_symbols *symbols;
	CB_ARRAY(struct cb_recipe) recipes;
	/* The latest stack: where the CPU was, and then each return address. */
	CB_ARRAY(uint64_t) chain;
	enum {
		CB_REACHED_ROOT,
		CB_RAN_OUT, /* the copy is too short */
		CB_STUCK,   /* in code with no unwind tables, or at a hole in the stack */
	} end;
};

/* Replaces the chain. It has at least one address. */
struct cb_error *cb_dumps_unwind(struct cb_dumps *dumps, const struct cb_perf_sample *sample,
				 const struct perf_event_attr *attr);

void cb_dumps_deinit(struct cb_dumps *dumps);

#endif
