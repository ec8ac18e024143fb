/* A program under `run` may truncate a binary that callblame has mapped and has no copy of. */
#ifndef CALLBLAME_RUN_TRUNCATED_H
#define CALLBLAME_RUN_TRUNCATED_H

#include "callblame/binary_cache.h"

/* Makes the lost pages of the cache's files read as zeros, where they would raise SIGBUS.
 * cb_profile_check_modules() warns of such a file. NULL ends this. */
void cb_survive_truncation(const struct cb_binary_cache *files);

#endif
