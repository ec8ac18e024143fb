/* A perf recording as an input. What only perf can decode comes as the text of `perf script`. */
#include "cli/perf_data.h"

#include <sys/wait.h>

#include "callblame/read_text.h"
#include "cli/process.h"
#include "passes/collect_perf.h"

static struct cb_error *read_script(struct cb_profile *profile, int fd)
{
	CB_SCOPED(cb_lines, lines);
	CB_TRY(cb_lines_init(&lines, fd, "the output of perf script"));
	lines.progress = &profile->progress;
	return cb_read_text(profile, &lines, CB_SOURCE_PERF_SCRIPT, NULL);
}

static struct cb_error *ask_perf(struct cb_profile *profile, const char *path, const char *what)
{
	if (!path)
		return cb_error_new("only perf can decode %s; pipe `perf script` into callblame",
				    what);
	/* For inlined frames perf runs addr2line, which can take minutes. Asking for any field
	 * turns a probe's stack off, unless the others here are named too. From a hardware trace it
	 * asks for samples with stacks, for the calls, and for the errors in decoding. */
	const char *const words[] = { "perf",
				      "--no-pager",
				      "script",
				      "--no-demangle",
				      "--no-inline",
				      "--fields=+pid,+ip,+sym,+symoff,+dso",
				      "--itrace=igce",
				      "--input",
				      path,
				      NULL };
	CB_SCOPED(cb_child, perf);
	int output, status;
	CB_TRY(cb_error_wrap(cb_child_pipe(&perf, words, &output), "only perf can decode %s",
			     what));
	struct cb_error *unread = read_script(profile, output);
	struct cb_error *err = cb_child_wait(&perf, &status);
	/* Whichever side fails first makes the other fail too. */
	if (!err && !(unread && WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE))
		err = cb_child_failure("perf script", status);
	if (!err)
		return unread;
	cb_error_free(unread);
	return err;
}

static struct cb_error *read_recording(struct cb_profile *profile,
				       const struct cb_settings *settings, const char *path,
				       struct cb_lines *lines)
{
	CB_AUTO_PERF_COLLECTOR struct cb_perf_collector *perf = NULL;
	CB_TRY(cb_perf_collector_create(profile, settings, &perf));
	CB_TRY(path ? cb_perf_reader_read_path(&perf->reader, path)
		    : cb_perf_reader_read_lines(&perf->reader, lines));
	const struct cb_recording *header = &perf->reader.source.header;
	if (!header->foreign)
		return cb_perf_collector_finish(perf);
	if (perf->sampling)
		return cb_error_new("the recording is damaged");
	CB_TRY(cb_recording_note(header, profile));
	return ask_perf(profile, path, header->foreign);
}

struct cb_error *cb_read_perf_data(struct cb_profile *profile, const struct cb_settings *settings,
				   const char *path, struct cb_lines *lines)
{
	return cb_error_wrap(read_recording(profile, settings, path, lines), "%s", lines->path);
}
