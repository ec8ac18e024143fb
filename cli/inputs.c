/* Recognises each input by its content and hands it to its reader. */
#include "cli/inputs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "callblame/read_pprof.h"
#include "callblame/read_uftrace.h"
#include "callblame/suggest.h"
#include "cli/foreign.h"
#include "cli/perf_data.h"
#include "cli/progress.h"
#include "passes/recover/printed.h"
#include "sources/perf/header.h"

static enum cb_source recognise(const struct cb_lines *lines)
{
	if (lines->end - lines->start >= 8 &&
	    (!memcmp(lines->start, CB_PERF_MAGIC, 8) || !memcmp(lines->start, "2ELIFREP", 8)))
		return CB_SOURCE_PERF_DATA;
	return cb_is_pprof(lines) ? CB_SOURCE_PPROF : CB_SOURCE_AUTO;
}

static struct cb_error *cannot_open(const char *path, int code)
{
	struct cb_suggestion nearest = { 0 };
	for (const char *const *report = cb_report_names; *report; report++)
		cb_suggest(&nearest, path, *report);
	for (const struct cb_subcommand *known = cb_subcommands + 1; known->run; known++)
		cb_suggest(&nearest, path, known->name);
	if (code == ENOENT && nearest.edits <= strlen(path) / 3)
		return cb_error_new("cannot open %s: %s; did you mean `callblame %s`?", path,
				    strerror(code), nearest.word);
	return cb_error_os(code, "cannot open %s", path);
}

static struct cb_error *read_input(struct cb_profile *profile, const struct cb_settings *settings,
				   const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return cannot_open(path, errno);
	CB_SCOPED(cb_lines, lines);
	CB_TRY(cb_lines_init(&lines, fd, is_stdin ? "standard input" : path));
	struct stat status;
	if (fstat(fd, &status))
		return cannot_open(path, errno);

	CB_TRY(cb_profile_input(profile, lines.path));
	enum cb_source source = settings->from;

	/* `perf record --threads` and --kcore make a directory too. */
	if (S_ISDIR(status.st_mode) && source != CB_SOURCE_UFTRACE &&
	    !faccessat(fd, "data", F_OK, 0) && faccessat(fd, "info", F_OK, 0))
		return cb_read_perf_data(profile, settings, path, &lines);
	if (source == CB_SOURCE_UFTRACE || (source == CB_SOURCE_AUTO && S_ISDIR(status.st_mode)))
		return cb_read_uftrace(profile, settings, path);

	char head[8] = { 0 };
	bool plain = S_ISREG(status.st_mode) && pread(fd, head, sizeof(head), 0) == sizeof(head);
	lines.progress = &profile->progress;
	CB_TRY(cb_lines_fill(&lines, 4096));
	if (source == CB_SOURCE_AUTO) {
		CB_TRY(cb_refuse_foreign(&lines));
		source = recognise(&lines);
	}
	/* Adding to a saved profile in place loses nothing; anything else would. */
	if (settings->output && cb_same_file(settings->output, is_stdin ? "/dev/stdin" : path) &&
	    !(source == CB_SOURCE_PPROF && cb_settings_report(settings, CB_REPORT_PPROF)))
		return cb_error_new("%s is both an input and the output", path);

	if (source == CB_SOURCE_PERF_DATA) {
		plain = plain && !is_stdin && !memcmp(head, lines.start, sizeof(head));

		return cb_read_perf_data(profile, settings, plain ? path : NULL, &lines);
	}
	if (source == CB_SOURCE_AUTO && lines.end - lines.start >= SELFMAG &&
	    !memcmp(lines.start, ELFMAG, SELFMAG))
		return cb_error_new("%s is a program, not a recording; try `callblame run -- %s`",
				    lines.path, path);
	if (source == CB_SOURCE_PPROF)
		return cb_read_pprof(profile, &lines, settings->by != CB_BY_NONE);
	return cb_read_recovered_text(profile, settings, &lines, source);
}

static struct cb_error *read_default(struct cb_profile *profile, const struct cb_settings *settings)
{
	const char *path = access("uftrace.data", F_OK) ? "perf.data" : "uftrace.data";
	if (access(path, F_OK))
		return cb_error_new(
			"no uftrace.data or perf.data here: name an input (- is standard input), "
			"or record one with `callblame run -- PROGRAM`");
	CB_TRY(read_input(profile, settings, path));
	struct stat status;
	int waiting = 0;
	if (fstat(STDIN_FILENO, &status) || !S_ISFIFO(status.st_mode) ||
	    ioctl(STDIN_FILENO, FIONREAD, &waiting) || !waiting)
		return NULL;
	return cb_profile_note(profile, CB_NOTE,
			       "this is %s; to read the pipe instead, name the input -", path);
}

struct cb_error *cb_read_inputs(struct cb_profile *profile, const struct cb_settings *settings,
				char *const *paths, size_t count)
{
	cb_profile_prepare(profile, settings);
	CB_SCOPED(cb_progress, progress);
	cb_progress_start(&progress, "reading", profile);
	for (size_t i = 0; i < count; i++)
		CB_TRY(read_input(profile, settings, paths[i]));
	return count ? NULL : read_default(profile, settings);
}

struct cb_error *cb_adopt_watches(struct cb_settings *settings, const struct cb_profile *profile)
{
	for (uint32_t id = 0; id < profile->watches.count && !cb_settings_name_watches(settings);
	     id++)
		CB_TRY(cb_error_wrap(
			cb_watches_add_saved(&settings->watch, cb_map_key(&profile->watches, id)),
			"the WATCH that the input has saved"));
	return NULL;
}
