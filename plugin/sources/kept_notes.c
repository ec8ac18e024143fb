#include "callblame/kept_notes.h"

#include <errno.h>
#include <sys/stat.h>

#define MARKER "\n#callblame remarks"
#define LOSS "loss: "
#define ENDED "ended: "
#define SCOPE "scope: "
#define LONGEST (256 << 10)

struct cb_error *cb_kept_notes_read(struct cb_profile *profile, int fd)
{
	CB_AUTO_FREE char *tail = calloc(LONGEST + 1, 1);
	if (!tail)
		return &cb_no_memory;
	struct stat status;
	ssize_t length = fstat(fd, &status)
				 ? -1
				 : cb_read_at(fd, tail, LONGEST, MAX(status.st_size - LONGEST, 0));
	if (length < 0)
		return cb_error_os(errno, "cannot read the end of the recording");

	char *rest = memmem(tail, (size_t)length, MARKER, strlen(MARKER));
	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (cb_starts_with(line, LOSS))
			CB_TRY(cb_profile_note(profile, CB_LOSS, "%s", line + strlen(LOSS)));
		if (cb_starts_with(line, ENDED))
			CB_TRY(cb_profile_note(profile, CB_ENDED, "%s", line + strlen(ENDED)));
		if (cb_starts_with(line, SCOPE))
			CB_TRY(cb_profile_scope(profile, line + strlen(SCOPE)));
	}
	return NULL;
}
