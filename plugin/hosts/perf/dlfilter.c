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
	bool sampling;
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

/* perf tells a dlfilter nothing of the header, but it has the file open. */
static struct cb_error *read_header(void)
{
	CB_AUTO_FREE char *path = NULL;
	CB_TRY(cb_find_open_file(is_recording, &path));
	if (path)
		CB_TRY(cb_profile_input(&run.session.profile, cb_basename(path)));
	const char *name = path ? path : "/proc/self/fd/0";
	CB_AUTO_FD int fd = is_recording(name) ? open(name, O_RDONLY | O_CLOEXEC) : -1;
	return fd < 0 ? NULL : cb_dlfilter_survey(&run.source, fd, &run.rebuilt);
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
	struct cb_dlfilter dlfilter = { &run.source, &perf_dlfilter_fns, context, &run.rebuilt };
	struct cb_stack_sample facts;
	CB_TRY(cb_dlfilter_read(&dlfilter, sample, &facts));
	return facts.event ? cb_collector_add(&run.collector, &facts) : NULL;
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

/* perf calls this for every sample, and filter_event() for those that pass --time, --tid and such.
 */
int filter_event_early(void *data, const struct cb_dlfilter_sample *sample, void *context)
{
	(void)data, (void)sample, (void)context;
	run.filtered++;
	return 0;
}

int filter_event(void *data, const struct cb_dlfilter_sample *sample, void *context)
{
	(void)data;
	run.filtered--;
	/* perf sets its own handler only after start(). */
	if (!run.sampling)
		cb_session_notice_interrupts();
	run.sampling = true;
	if (!run.err)
		run.err = add_sample(sample, context);
	return run.err ? -EINVAL : CONSUMED;
}

int stop(void *data, void *context)
{
	(void)data;
	(void)context;
	struct cb_error *err = run.err ? run.err : finish();
	cb_collector_deinit(&run.collector);
	cb_perf_source_deinit(&run.source);
	cb_map_deinit(&run.rebuilt);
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
