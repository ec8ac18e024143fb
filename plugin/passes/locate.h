/* Gives the frames of a finished profile their files, their lines and the functions inlined at
 * them, and names those that had no symbol. The same for every source, saved profiles included. */
#ifndef CALLBLAME_PASSES_LOCATE_H
#define CALLBLAME_PASSES_LOCATE_H

#include "callblame/location.h"

/* Skips the frames that have a line already, and those whose module's file is gone or
 * another build. */
struct cb_error *cb_locate(struct cb_profile *profile, const struct cb_settings *settings);

/* Sets *ret to what one frame will become, or to no chain if it stays. It changes no tree, so it
 * serves while a recording goes on. */
struct cb_error *cb_locate_frame(struct cb_profile *profile, const struct cb_settings *settings,
				 const struct cb_event *event, cb_frame frame,
				 struct cb_chain *ret);

#endif
