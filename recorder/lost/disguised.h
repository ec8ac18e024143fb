/* The second pass: pointers that are unaligned, as in a packed struct, or that glibc has mangled.
 */
#ifndef CALLBLAME_RECORDER_LOST_DISGUISED_H
#define CALLBLAME_RECORDER_LOST_DISGUISED_H

#include "recorder/lost/marks.h"

/* Between these, cb_marks_follow() looks for such pointers. False if there is no room. */
bool cb_disguises_begin(struct cb_marks *marks);
void cb_disguises_end(struct cb_marks *marks);

/* For a range within one page that can be read. */
void cb_disguised_follow(struct cb_marks *marks, struct cb_addresses span,
			 enum cb_word_source source);

#endif
