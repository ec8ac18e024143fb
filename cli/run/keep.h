/* Guards the files that a run writes, and saves its profile. */
#ifndef CALLBLAME_RUN_KEEP_H
#define CALLBLAME_RUN_KEEP_H

#include "cli/run/run.h"

/* Fails if OUTPUT is the program, one of its arguments, or the file to keep. */
struct cb_error *cb_check_output(const struct cb_run *run);

/* Appends a path with %p as the pid, %t as the time and %% as a percent sign. */
struct cb_error *cb_expand_path(const char *pattern, pid_t pid, struct cb_buf *path);

/* Does that to OUTPUT. */
struct cb_error *cb_expand_output(struct cb_settings *settings, pid_t pid);

/* Fails if something is at `path`, or another run is to save there. Otherwise *ret is a descriptor
 * that keeps others off until it is closed, however this command ends. A path with a % in it
 * is only checked for its folder. */
struct cb_error *cb_reserve_path(const char *path, int *ret);

/* Fails if something is at the path that a pattern gives now. */
struct cb_error *cb_check_unused(const char *pattern, pid_t pid);

/* Writes all of a profile as pprof, whatever the user's settings filter. */
struct cb_error *cb_write_whole_profile(FILE *out, void *profile);

/* Saves it where --keep says; or beside that, if something else has come there since. */
struct cb_error *cb_keep_profile(const struct cb_run *run);

#endif
