/* Opens each ELF file once, by whatever path. A mapping pins the file, so it can be deleted or
 * replaced afterwards, and no descriptor is held for it. */
#ifndef CALLBLAME_BINARY_CACHE_H
#define CALLBLAME_BINARY_CACHE_H

#include "callblame/binary.h"
#include "callblame/keyed.h"

/* One unlinked temporary file that holds copies of binaries, end to end. */
struct cb_spool {
	int fd;
	uint64_t size;
	/* Each mapping is as large as all before it, so thousands of copies need only a few. */
	CB_ARRAY(struct cb_spool_mapping) mappings;
};

struct cb_binary_queue {
	struct cb_binary *items[256];
	size_t next;
};

/* Zero is empty. */
struct cb_binary_cache {
	CB_KEYED(struct cb_binary *) slots; /* by the version of a file, or by its contents */
	CB_ARRAY(struct cb_binary *) binaries;
	struct cb_binary_queue programs, libraries; /* the copies that may have tables loaded */
	struct cb_spool spool;
	bool has_spool, copying;
	struct cb_preload *preload; /* or NULL */
};

/* A mapping does not protect against `cp`, which overwrites a file in place. So from now on each
 * file outside /usr is read from a copy in $TMPDIR or /var/tmp, while there is room. */
void cb_binary_cache_start_copying(struct cb_binary_cache *cache);

/* Fails as cb_binary_open() does. *ret lasts as long as the cache. A file that has changed since
 * the last call gives another binary. */
struct cb_error *cb_binary_cache_open(struct cb_binary_cache *cache, const char *path,
				      struct cb_binary **ret);

/* The same for the vDSO of this process. */
struct cb_error *cb_binary_cache_vdso(struct cb_binary_cache *cache, struct cb_binary **ret);

/* Keeps memory flat over any number of copies: says that a binary is about to be read, which may
 * unload one that has not been for a while. So use a symbol or debug information only after loading
 * it, and before turning to another binary. */
void cb_binary_touch(struct cb_binary *binary);

/* Maps a binary's copy over another private mapping of its file. Does nothing if it has no copy. */
void cb_binary_overlay_copy(const struct cb_binary *binary, void *mapping);

void cb_binary_cache_deinit(struct cb_binary_cache *cache);

#endif
