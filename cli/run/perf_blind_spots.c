#include "cli/run/perf_blind_spots.h"

#include <errno.h>
#include <inttypes.h>

#include "callblame/runtime.h"
#include "cli/run/kernel_event.h"

static int open_counter(const struct cb_probes *probes, const char *tracepoint, pid_t pid)
{
	struct cb_probe_formats formats = { 0 };
	cb_error_free(cb_probes_read_format(probes, "sched", tracepoint, &formats));
	uint64_t id = formats.count ? formats.items->id : 0;
	free(formats.items);
	if (!id)
		return -1;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT, .size = sizeof(attr), .config = id, .inherit = 1
	};
	return cb_open_event(&attr, pid, -1);
}

void cb_task_counters_open(struct cb_task_counters *counters, const struct cb_probes *probes,
			   pid_t program)
{
	*counters = (struct cb_task_counters){
		.forks = open_counter(probes, "sched_process_fork", program),
		.exits = open_counter(probes, "sched_process_exit", program),
		.open = true,
	};
}

uint64_t cb_count_unfollowed_tasks(const struct cb_task_counters *counters)
{
	uint64_t forks, exits;
	/* Some kernels take the counters from a task before its exit shows, and so count none. */
	if (read(counters->exits, &exits, sizeof(exits)) != sizeof(exits) ||
	    read(counters->forks, &forks, sizeof(forks)) != sizeof(forks) || !exits ||
	    exits > forks)
		return 0;
	return forks + 1 - exits;
}

struct cb_error *cb_note_unfollowed_tasks(struct cb_profile *profile, uint64_t count)
{
	if (!count)
		return NULL;
	return cb_profile_note(profile, CB_LOSS,
			       "perf did not follow %" PRIu64 " of the program's processes and "
			       "threads to their end, so counts may be low: they were still "
			       "running, or ran a set-user-ID or set-group-ID program",
			       count);
}

void cb_task_counters_deinit(struct cb_task_counters *counters)
{
	if (!counters->open)
		return;
	cb_close_guard(&counters->forks);
	cb_close_guard(&counters->exits);
}

/* Such a program has an allocator of its own, and nothing to find it by. */
static bool is_static_and_stripped(const struct cb_binary *binary, const char *path)
{
	return binary->entry && !binary->interpreter && !binary->imports.count &&
	       !binary->functions.count && !cb_module_is_runtime(path);
}

static struct cb_error *note_file(struct cb_probes *probes, struct cb_run *run, const char *path,
				  const char *why)
{
	struct cb_binary *binary;
	struct cb_error *err = cb_binary_cache_open(&run->profile->files, path, &binary);
	if (err) {
		if (err->os_code == ENOMEM)
			return err;
		cb_error_free(err);
		return NULL;
	}
	if (cb_probes_cover(probes, binary))
		return NULL;
	CB_SCOPED(cb_symbol_functions, functions);
	CB_TRY(cb_probes_open(probes, run, path, binary, &functions));
	if (is_static_and_stripped(binary, path))
		return cb_profile_note(run->profile, CB_LOSS,
				       "%s is static and stripped, so its calls are not counted: "
				       "give `callblame run --perf` a build that keeps its symbols",
				       path);
	CB_EACH (function, &binary->functions) {
		struct cb_function watched;
		CB_TRY(cb_probes_watched(probes, run, &functions, function, &watched));
		if (watched.name)
			return cb_profile_note(
				run->profile, CB_LOSS,
				"%s was not probed, so calls to its watched functions, such as %s, "
				"are not counted: %s",
				path, watched.name->form[CB_FORM_SIMPLE], why);
	}
	return NULL;
}

struct cb_error *cb_note_unprobed_files(struct cb_probes *probes, struct cb_run *run,
					const struct cb_machine *machine, const char *why)
{
	CB_EACH (file, &machine->files)
		if ((*file)->loaded && *(*file)->path == '/')
			CB_TRY(note_file(probes, run, (*file)->path, why));
	return NULL;
}
