/* The entry points of `perf script --dlfilter`. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "hosts/session.h"
#include "passes/collect.h"
#include "sources/perf/dlfilter.h"
#include "sources/perf/heap_steps.h"

#pragma GCC visibility push(default)
/* perf looks this up by name, and fills it in before it calls start(). */
struct cb_dlfilter_calls perf_dlfilter_fns;

int start(void **data, void *context);
int filter_event(void *data, const struct cb_dlfilter_sample *sample, void *context);
int filter_event_early(void *data, const struct cb_dlfilter_sample *sample, void *context);
int stop(void *data, void *context);
const char *filter_description(const char **long_description);
#pragma GCC visibility pop

/* Tells perf not to print the sample itself. */
#define CONSUMED 1

static struct {
	struct cb_session session;
	struct cb_perf_source source;
	struct cb_collector collector;
	struct cb_map rebuilt;
	struct cb_replay replay;
	bool replaying, sampling;
	uint64_t filtered;    /* samples that perf's own filters kept back */
	struct cb_error *err; /* the first; stop() runs even after one */
} run;

static bool is_recording(const char *path)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	char magic[sizeof(CB_PERF_MAGIC)] = "";
	CB_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, magic, sizeof(magic) - 1) > 0 && !strcmp(magic, CB_PERF_MAGIC);
}

/* Whether perf's command line has no option but these few, and so none that filters samples or
 * changes where it looks for files. perf tells a dlfilter nothing of its options. */
static bool has_plain_options(void)
{
	static const char *const alone[] = { "script", "--no-pager", "-f", "--force", NULL };
	static const char *const valued[] = { "-i", "--input", "--dlfilter", "--dlarg", NULL };
	CB_AUTO_CLOSE FILE *file = fopen("/proc/self/cmdline", "re");
	CB_AUTO_FREE char *word = NULL;
	size_t room = 0;
	/* The first word is perf itself. */
	for (bool skip = true; file && getdelim(&word, &room, '\0', file) > 0;) {
		size_t length = skip ? 0 : cb_prefix_among(word, valued);
		bool joined = length && word[length] == '=', apart = length && !word[length];
		if (!skip && !joined && !apart && !cb_is_one_of(word, alone))
			return false;
		skip = apart;
	}
	return file && feof(file);
}

/* perf tells a dlfilter nothing of the header, but it has the file open. */
static struct cb_error *read_header(void)
{
	CB_AUTO_FREE char *path = NULL;
	CB_TRY(cb_find_open_file(is_recording, &path));
	if (path)
		CB_TRY(cb_profile_input(&run.session.profile, cb_basename(path)));
	const char *name = path ? path : "/proc/self/fd/0";
	CB_AUTO_FD int fd = is_recording(name) ? open(name, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return NULL;
	run.replay.machine.header = &run.source.header;
	run.replay.profile = &run.session.profile;
	struct cb_replay *replay = has_plain_options() ? &run.replay : NULL;
	CB_TRY(cb_dlfilter_survey(&run.source, fd, &run.rebuilt, replay));
	run.replaying = replay && cb_replay_begin(replay);
	return NULL;
}

static struct cb_error *begin(char *const *words, size_t count)
{
	struct cb_session *session = &run.session;
	CB_TRY(cb_session_start(session, words, count));
	cb_perf_source_init(&run.source, &session->profile, &session->settings);
	CB_TRY(read_header());
	cb_collector_init(&run.collector, &session->profile, session->settings.recover,
			  run.source.header.release);
	run.collector.settings = &session->settings;
	return NULL;
}

static struct cb_error *add_sample(const struct cb_dlfilter_sample *sample, void *context)
{
	struct cb_dlfilter dlfilter = { &run.source, &perf_dlfilter_fns, context, &run.rebuilt,
					.replay = run.replaying ? &run.replay : NULL };
	struct cb_stack_sample facts;
	CB_TRY(cb_dlfilter_read(&dlfilter, sample, &facts));
	if (facts.event)
		CB_TRY(cb_collector_add(&run.collector, &facts));
	struct cb_error *err = run.replay.machine.err;
	run.replay.machine.err = NULL;
	return err;
}

static int consume(const struct cb_dlfilter_sample *sample, void *context)
{
	/* perf sets its own handler only after start(). */
	if (!run.sampling)
		cb_session_notice_interrupts();
	run.sampling = true;
	if (!run.err)
		run.err = add_sample(sample, context);
	return run.err ? -EINVAL : CONSUMED;
}

static struct cb_error *finish(void)
{
	CB_TRY(cb_perf_source_finish(&run.source));
	run.collector.lack = run.filtered || cb_session_interrupted()
				     ? "it takes all the events; leave out perf's own filters"
				     : cb_perf_lacks_steps(&run.source.header);
	return cb_collector_finish(&run.collector);
}

int start(void **data, void *context)
{
	int count = 0;
	char **words = perf_dlfilter_fns.arguments(context, &count);
	*data = NULL;
	run.err = begin(words, (size_t)count);
	return run.err ? -EINVAL : 0;
}

/* perf calls this for every sample. Unless that is consumed, perf loads the symbols of its file,
 * and calls filter_event() if it passes --time, --tid and such. */
int filter_event_early(void *data, const struct cb_dlfilter_sample *sample, void *context)
{
	(void)data;
	/* A guest's sample is of another machine. */
	run.replaying &= sample->cpu_mode < PERF_RECORD_MISC_GUEST_KERNEL;
	if (run.replaying)
		return consume(sample, context);
	run.filtered++;
	return 0;
}

int filter_event(void *data, const struct cb_dlfilter_sample *sample, void *context)
{
	(void)data;
	run.filtered--;
	return consume(sample, context);
}

int stop(void *data, void *context)
{
	(void)data;
	(void)context;
	struct cb_error *err = run.err ? run.err : finish();
	cb_collector_deinit(&run.collector);
	cb_perf_source_deinit(&run.source);
	cb_map_deinit(&run.rebuilt);
	cb_replay_deinit(&run.replay);
	cb_session_finish(&run.session, err);
	return 0;
}

const char *filter_description(const char **long_description)
{
	*long_description =
		"Prints a table of callers for each watched function, and restores the callers "
		"that frame-pointer stacks leave out. Record with -g. Pass settings as "
		"--dlarg NAME=VALUE, for example watch=malloc, top=5, report=top or format=json; "
		"`callblame --help` lists them all.";
	return "callblame: which of your functions causes these calls and allocations";
}
