/* Finds the files that belong to a build: its separate debug file, or a copy of itself. */
#ifndef CALLBLAME_BINARY_DEBUG_FILE_H
#define CALLBLAME_BINARY_DEBUG_FILE_H

#include "callblame/binary_cache.h"

/* Whether a file has this build id, which is in hex. Every file has the id "". */
bool cb_binary_is_build(const struct cb_binary *binary, const char *build_id);

/* Sets binary->debug, if there is such a file: by build id, by debug link, or from debuginfod if
 * DEBUGINFOD_URLS is set. Works once, and only for a binary from a cache. */
struct cb_error *cb_binary_load_debug_file(struct cb_binary *binary);

/* Sets *ret to a new path for the debug file of a build id, or to NULL. */
struct cb_error *cb_find_debug_file(const char *build_id, char **ret);

/* Appends the folder in which perf keeps the files that it recorded. */
void cb_perf_cache_folder(struct cb_buf *buf);

/* Sets *ret to a module's file, or to NULL if it is gone, unreadable or another build. Tries the
 * path, then perf's folder, then debuginfod. */
struct cb_error *cb_find_build(struct cb_binary_cache *cache, const char *path,
			       const char *build_id, struct cb_binary **ret);

/* The same at one path alone, which may be NULL. It leaves *ret as it is if that is set already, or
 * if the build is not there. */
struct cb_error *cb_try_build(struct cb_binary_cache *cache, const char *path, const char *build_id,
			      struct cb_binary **ret);

/* Whether a debuginfod server is named. */
bool cb_may_download(void);

#endif
