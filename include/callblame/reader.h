/* Readers add one input to a profile. After an error the profile is fit only to be freed. */
#ifndef CALLBLAME_READER_H
#define CALLBLAME_READER_H

#include "callblame/lines.h"
#include "callblame/profile.h"
#include "callblame/settings.h"

/* A uftrace.data directory. */
struct cb_error *cb_read_uftrace(struct cb_profile *profile, const struct cb_settings *settings,
				 const char *directory);

/* Stacks as text, from the first line. CB_SOURCE_AUTO recognises the format by its content. */
struct cb_error *cb_read_text(struct cb_profile *profile, struct cb_lines *lines,
			      enum cb_source format);

/* `perf script` text whose stacks are known to be whole, as those unwound from DWARF are. From
 * other text, a probed function's caller is taken to be missing unless the text shows otherwise. */
struct cb_error *cb_read_unwound_perf_text(struct cb_profile *profile, struct cb_lines *lines);

/* Whether the unread bytes, of which at least 4096 are buffered if there are so many, are pprof. */
bool cb_is_pprof(const struct cb_lines *lines);

/* A pprof profile. Its thread labels are kept only with `tasks`, so that a merge of many runs
 * takes the memory of their union. */
struct cb_error *cb_read_pprof(struct cb_profile *profile, struct cb_lines *lines, bool tasks);

#endif
