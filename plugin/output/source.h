/* The source code around a row's line. */
#ifndef CALLBLAME_OUTPUT_SOURCE_H
#define CALLBLAME_OUTPUT_SOURCE_H

#include "callblame/table.h"

/* Appends `count` numbered lines, escaped, with the row's own in the middle and marked; or one that
 * says why not. Each starts with `indent` spaces. A row with no line gets nothing. In a file
 * that is `edited`, no line is marked, and one more says why. */
struct cb_error *cb_add_source(struct cb_buf *out, const struct cb_row *row, uint64_t count,
			       const struct cb_map *edited, int indent);

#endif
