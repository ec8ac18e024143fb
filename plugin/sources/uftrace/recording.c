#include "sources/uftrace/recording.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/stat.h>

#include "callblame/kept_notes.h"
#include "callblame/lines.h"

static struct cb_error *list_files(struct cb_uf_recording *recording)
{
	DIR *directory = opendir(recording->directory);
	if (!directory)
		return cb_error_os(errno, "cannot open %s", recording->directory);
	struct cb_error *err = NULL;
	uint32_t id;
	for (struct dirent *entry; !err && (entry = readdir(directory));)
		err = cb_map_add(&recording->files, entry->d_name, strlen(entry->d_name), &id);
	closedir(directory);
	if (!err && !cb_map_find(&recording->files, "info", 4, &id))
		return cb_error_new(
			"%s has no `info` file: it is not a uftrace recording, or uftrace "
			"did not finish it",
			recording->directory);
	return err;
}

static struct cb_error *join(struct cb_buf *path, const struct cb_uf_recording *recording,
			     const char *file)
{
	cb_buf_truncate(path, 0);
	cb_buf_printf(path, "%s/%s", recording->directory, file);
	return cb_buf_check(path);
}

static struct cb_error *take_file(struct cb_uf_recording *recording, const char *file)
{
	if (cb_ends_with(file, ".sym"))
		return CB_PUSH(&recording->modules.files, file);
	CB_SCOPED(cb_buf, path);
	CB_TRY(join(&path, recording, file));
	if (!strcmp(file, CB_KEPT_NOTES_FILE)) {
		CB_AUTO_FD int fd = -1;
		CB_TRY(cb_open_regular(path.data, &fd));
		recording->info.from_run = true;
		return cb_kept_notes_read(recording->profile, fd);
	}
	if (cb_starts_with(file, "perf-cpu") && !recording->info.big_endian)
		return cb_uf_tasks_read_events(&recording->tasks, path.data);

	char *end;
	struct cb_uf_task *task = cb_uf_tasks_find(&recording->tasks, strtoull(file, &end, 10));
	struct stat status;
	if (end == file || strcmp(end, ".dat"))
		return NULL;
	if (stat(path.data, &status))
		return cb_error_os(errno, "cannot open %s", path.data);
	recording->incomplete |= !task;
	if (!task)
		return cb_profile_note(recording->profile, CB_LOSS,
				       "%s is left out, since task.txt does not list it",
				       path.data);
	task->size = (uint64_t)status.st_size;
	return NULL;
}

struct cb_error *cb_uf_recording_triggers(struct cb_uf_recording *recording,
					  const struct cb_uf_options *options)
{
	if (options->pauses_by_signal)
		return cb_error_new(
			"%s: a signal turned tracing off, so the callers after it cannot "
			"be known; record without --signal",
			recording->directory);
	if (!options->pauses)
		return NULL;
	return cb_uf_patterns_add(&recording->resuming, cb_buf_text(&options->resuming),
				  &recording->info);
}

static bool shows_blocks(const struct cb_settings *settings)
{
	const unsigned of_one_value = 1 << CB_REPORT_TOP | 1 << CB_REPORT_LIBS |
				      1 << CB_REPORT_TREE | 1 << CB_REPORT_FOLDED;
	return !cb_settings_report_only(settings, of_one_value) ||
	       cb_value_is_of_blocks(settings->value);
}

struct cb_error *cb_uf_recording_open(struct cb_uf_recording *recording, const char *directory,
				      struct cb_profile *profile,
				      const struct cb_settings *settings)
{
	recording->directory = recording->modules.directory = directory;
	recording->profile = profile;
	recording->settings = settings;
	recording->logs_steps = shows_blocks(settings);
	cpu_set_t cpus;
	recording->cores = sched_getaffinity(0, sizeof(cpus), &cpus)
				   ? 1
				   : (unsigned)MIN(CPU_COUNT(&cpus), CB_UF_MOST_CORES);
	recording->least_part = 1u << 20;
	CB_TRY(list_files(recording));

	CB_SCOPED(cb_buf, path);
	CB_TRY(join(&path, recording, "info"));
	CB_TRY(cb_uf_info_read(&recording->info, path.data));
	CB_TRY(join(&path, recording, "task.txt"));
	CB_TRY(cb_uf_tasks_read(&recording->tasks, &recording->modules, path.data));
	for (uint32_t id = 0; id < recording->files.count; id++)
		CB_TRY(take_file(recording, cb_map_key(&recording->files, id)));

	CB_TRY(cb_uf_specs_init(&recording->specs, &recording->info));
	CB_TRY(cb_uf_recording_triggers(recording, &recording->info.options));
	CB_TRY(cb_uf_patterns_add(&recording->callers,
				  cb_buf_text(&recording->info.options.callers), &recording->info));
	return cb_uf_info_note(&recording->info, profile, directory);
}

void cb_uf_recording_deinit(struct cb_uf_recording *recording)
{
	CB_EACH (function, &recording->functions) {
		free((*function)->payloads[0].items);
		free((*function)->payloads[1].items);
		free(*function);
	}
	free(recording->functions.items);
	cb_names_deinit(&recording->peeked_names);
	cb_uf_patterns_deinit(&recording->resuming);
	cb_uf_patterns_deinit(&recording->callers);
	free(recording->reloads.items);
	cb_fclose_guard(&recording->step_file);
	cb_uf_forks_deinit(&recording->forks);
	cb_uf_specs_deinit(&recording->specs);
	cb_uf_tasks_deinit(&recording->tasks);
	cb_uf_modules_deinit(&recording->modules);
	cb_map_deinit(&recording->files);
	cb_uf_info_deinit(&recording->info);
}

struct cb_error *cb_uf_task_root(struct cb_uf_recording *recording, struct cb_event *event,
				 const struct cb_uf_task *task, const struct cb_uf_space *space,
				 cb_node *ret)
{
	struct cb_task label = { task->process->pid, task->tid, NULL };
	if (space && space->image)
		label.command = cb_basename(space->image->program);
	return cb_profile_task(recording->profile, event, &label, ret);
}

void cb_uf_task_path(struct cb_buf *path, const struct cb_uf_recording *recording,
		     const struct cb_uf_task *task)
{
	cb_buf_printf(path, "%s/%" PRIu64 ".dat", recording->directory, task->tid);
}
