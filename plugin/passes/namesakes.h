/* Namesakes are static functions that have the same name. Each is tagged with its source file. */
#ifndef CALLBLAME_PASSES_NAMESAKES_H
#define CALLBLAME_PASSES_NAMESAKES_H

#include "callblame/view.h"

/* Fills views->file_tags. */
struct cb_error *cb_tag_namesakes(struct cb_views *views);

/* For a comparison: a static function that has a namesake in `other` alone gets its file here too,
 * so that its rows have the same key in both. So does one whose place there a namesake has taken.
 */
struct cb_error *cb_views_adopt_tags(struct cb_views *views, const struct cb_views *other);

#endif
