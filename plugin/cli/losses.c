/* The warnings follow a marker at the end of a file: one of their own in a directory, or else
 * perf.data itself, since perf reads only the parts that its header points to. */
#include "cli/losses.h"

#include <errno.h>
#include <sys/stat.h>

#include "callblame/escape.h"
#include "callblame/lines.h"

#define MARKER "\n#callblame losses\n"
#define LONGEST (64 << 10)

static struct cb_error *find_file(struct cb_buf *file, const char *path)
{
	struct stat status;
	bool is_directory = !stat(path, &status) && S_ISDIR(status.st_mode);
	cb_buf_printf(file, "%s%s", path, is_directory ? "/callblame-losses.txt" : "");
	return cb_buf_check(file);
}

struct cb_error *cb_losses_keep(const struct cb_profile *profile, const char *path)
{
	CB_SCOPED(cb_buf, text);
	CB_EACH (note, &profile->notes) {
		if (note->kind != CB_LOSS)
			continue;
		cb_buf_puts(&text, text.length ? "\n" : MARKER);
		cb_escape_text(&text, note->text);
	}
	CB_TRY(cb_buf_check(&text));
	if (!text.length)
		return NULL;
	cb_buf_truncate(&text, LONGEST);

	CB_SCOPED(cb_buf, file);
	CB_TRY(find_file(&file, path));
	CB_AUTO_CLOSE FILE *out = fopen(file.data, "ae");
	if (!out || fputs(text.data, out) < 0 || fflush(out))
		return cb_error_os(errno, "cannot write %s", file.data);
	return NULL;
}

struct cb_error *cb_losses_recall(struct cb_profile *profile, const char *path)
{
	CB_SCOPED(cb_buf, file);
	CB_TRY(find_file(&file, path));
	struct stat status;
	if (stat(file.data, &status))
		return NULL;
	CB_AUTO_FD int fd = -1;
	CB_TRY(cb_open_regular(file.data, &fd));
	CB_AUTO_FREE char *tail = calloc(LONGEST + 1, 1);
	if (!tail)
		return &cb_no_memory;
	ssize_t length = pread(fd, tail, LONGEST, MAX(status.st_size - LONGEST, 0));
	if (length < 0)
		return cb_error_os(errno, "cannot read %s", file.data);

	char *rest = memmem(tail, (size_t)length, MARKER, strlen(MARKER));
	rest = rest ? rest + strlen(MARKER) : NULL;
	for (const char *line; (line = strsep(&rest, "\n"));)
		CB_TRY(cb_profile_note(profile, CB_LOSS, "%s", line));
	return NULL;
}
