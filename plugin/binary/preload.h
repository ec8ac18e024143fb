/* Loads the symbols of files that will be needed soon, on a second core. */
#ifndef CALLBLAME_BINARY_PRELOAD_H
#define CALLBLAME_BINARY_PRELOAD_H

#include "callblame/binary_cache.h"

/* Queues a file, unless it is small, unreadable, open already or another build. */
struct cb_error *cb_preload_add(struct cb_binary_cache *cache, const char *path,
				const char *build_id);

/* Starts on the queue. Nothing more is queued from then on. */
void cb_preload_start(struct cb_preload *preload);

/* Does the same work on this thread, for a caller that would otherwise wait for something. */
void cb_preload_run(struct cb_preload *preload);

/* Waits while the thread is at work on a binary, and keeps it away from that binary for good. */
struct cb_error *cb_preload_claim(struct cb_preload *preload, const struct cb_binary *binary);

/* `preload` may be NULL, here and above. */
void cb_preload_destroy(struct cb_preload *preload);

#endif
