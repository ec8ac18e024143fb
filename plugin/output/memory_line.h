/* The account in one line, for the foot of a text report. */
#ifndef CALLBLAME_OUTPUT_MEMORY_LINE_H
#define CALLBLAME_OUTPUT_MEMORY_LINE_H

#include "callblame/view.h"

/* Writes a line for each process that the views show, and more where the tables would mislead. */
struct cb_error *cb_write_memory_lines(FILE *out, const struct cb_views *views, size_t columns);

#endif
