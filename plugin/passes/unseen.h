#ifndef CALLBLAME_PASSES_UNSEEN_H
#define CALLBLAME_PASSES_UNSEEN_H

#include "callblame/profile.h"

/* Warns if blocks were taken or freed where the source could not see it: by an allocator that was
 * inlined or stripped, by a call that frees many at once, or by whatever let an allocator hand out
 * a live block again. It then removes the values of blocks, such as `leaked`, from the profile,
 * since they would be wrong. */
struct cb_error *cb_blank_unseen(struct cb_profile *profile, const struct cb_settings *settings);

/* Removes those values from one event. `why` is for whoever asks for them. */
struct cb_error *cb_blank_blocks(struct cb_profile *profile, struct cb_event *event,
				 const char *why);

#endif
