/* How to record what a report finds missing. It travels with the profile, so that no report need
 * know its source. */
#ifndef CALLBLAME_ADVICE_H
#define CALLBLAME_ADVICE_H

#include "callblame/profile.h"

/* A topic is the name of a value that is missing, or one of these. Saved profiles hold them. */
#define CB_ADVICE_FUNCTION "function:" /* and the name of one that was never seen */
#define CB_ADVICE_SIZES "sizes"
#define CB_ADVICE_UNSCANNED "unscanned"		      /* the processes that `lost` leaves out */
#define CB_ADVICE_NO_MALLOC "no-malloc"		      /* though there are other library calls */
#define CB_ADVICE_NO_LIBRARY_CALLS "no-library-calls" /* at all */

/* Replaces the general advice on a topic, which has no space in it. The first source wins. */
struct cb_error *cb_advice_set(struct cb_profile *profile, const char *topic, const char *text);

/* What a source said on a topic, or else the general advice for its kind of event, or NULL. */
const char *cb_advice(const struct cb_profile *profile, const char *topic);

/* The same for CB_ADVICE_FUNCTION. */
const char *cb_advice_for_function(const struct cb_profile *profile, const char *name);

#endif
