/* A table's hints as sentences. */
#ifndef CALLBLAME_OUTPUT_HINTS_H
#define CALLBLAME_OUTPUT_HINTS_H

#include "callblame/table.h"

/* As JSON names it. */
const char *cb_hint_kind_name(enum cb_hint_kind kind);

/* Appends what the counts show, what to do and what that would save. Nothing is escaped. */
void cb_add_hint(struct cb_buf *out, const struct cb_hint *hint);

/* Prints each, in lines of at most `columns` where its words allow. */
struct cb_error *cb_print_hints(FILE *out, const struct cb_table *table, size_t columns);

#endif
