/* `run --sample`. An allocator's stub counts its bytes down, and a free's stub looks in a filter.
 * Only the calls that they pick come here. */
#ifndef CALLBLAME_RECORDER_SAMPLING_H
#define CALLBLAME_RECORDER_SAMPLING_H

#include "recorder/thread.h"

/* Does nothing in an exact run. */
bool cb_sampling_init(void);

/* What the stubs read: see CB_FIX_FILTER. */
const void *cb_sampling_filter(void);

/* Returns whether cb_sample_end() must follow the function. */
bool cb_sample_begin(struct cb_call *call, const struct cb_hook *hook);
void cb_sample_end(struct cb_call *call);

#endif
