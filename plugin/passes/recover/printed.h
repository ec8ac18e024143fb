/* Takes the frames of `perf script` text through the recovery that perf's own chains get. Text has
 * no build ids, so each frame's name and offset must agree with its file. */
#ifndef CALLBLAME_RECOVER_PRINTED_H
#define CALLBLAME_RECOVER_PRINTED_H

#include "callblame/read_text.h"

/* As cb_read_text(), with the code of the files at hand unless RECOVER is off. */
struct cb_error *cb_read_recovered_text(struct cb_profile *profile,
					const struct cb_settings *settings, struct cb_lines *lines,
					enum cb_source source);

#endif
