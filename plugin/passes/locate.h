/* Gives the frames of a finished profile their files, their lines and the functions inlined at
 * them, and names those that had no symbol. The same for every source, saved profiles included. */
#ifndef CALLBLAME_PASSES_LOCATE_H
#define CALLBLAME_PASSES_LOCATE_H

#include "callblame/profile.h"

/* Skips the frames that have a line already, and those whose module's file is gone or
 * another build. */
struct cb_error *cb_locate(struct cb_profile *profile, const struct cb_settings *settings);

#endif
