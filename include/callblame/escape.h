/* A name from a trace is text wherever it goes. Each of these appends it so. */
#ifndef CALLBLAME_ESCAPE_H
#define CALLBLAME_ESCAPE_H

#include "callblame/util.h"

/* Control codes and bytes that are not UTF-8 become \xNN. */
void cb_escape_text(struct cb_buf *buf, const char *text);
/* The same, and a spreadsheet will not take it for a formula. */
void cb_escape_tsv(struct cb_buf *buf, const char *text);
/* The same, with : for the ; that would end a folded frame. */
void cb_escape_folded(struct cb_buf *buf, const char *text);
/* A JSON string with its quotes, valid whatever the bytes, and safe inside <script>. */
void cb_escape_json(struct cb_buf *buf, const char *text);

#endif
