/* A file cut between two records looks whole, but for the calls that it leaves open. */
#include "sources/uftrace/cuts.h"

#include "sources/uftrace/recording.h"
#include "sources/uftrace/spaces.h"

/* uftrace writes an entry only once a call beneath it ends, so these never show. */
static bool may_leave_unseen(const struct cb_uf_space *space)
{
	static const char *const functions[] = { "_exit", "_Exit", "quick_exit" };
	if (!space || !space->image || !space->image->mappings.count)
		return false;
	const struct cb_uf_module *program = space->image->mappings.items[0].module;
	uint32_t id;
	for (size_t i = 0; i < CB_COUNT(functions); i++)
		if (cb_map_find(&program->texts, functions[i], strlen(functions[i]), &id))
			return true;
	return false;
}

static bool is_cut(struct cb_uf_recording *recording, const struct cb_uf_task *task)
{
	const struct cb_uf_info *info = &recording->info;
	struct cb_uf_process *process = task->process;
	bool filtered = cb_uf_options_filter(&info->options);
	bool sees_exit = (info->features & CB_UF_PLT_HOOKS) && !info->options.no_libcall;
	if (!task->size)
		return !filtered && sees_exit;
	if (task->unstarted)
		return !filtered && !process->left && cb_uf_info_succeeded(info);
	if (!task->open || process->left || !sees_exit || info->options.dropping.length)
		return false;

	uint64_t until;
	const struct cb_uf_space *space = cb_uf_space_at(process, task->last_time, &until);
	if (task->tid == process->pid)
		return !may_leave_unseen(space) && (process->parent || cb_uf_info_succeeded(info));
	/* Other threads die with the process or at its exec, unless they are known to end first. */
	const struct cb_uf_task *leader = cb_uf_tasks_find(&recording->tasks, process->pid);
	const struct cb_uf_space *last =
		leader ? cb_uf_space_at(process, leader->last_time, &until) : NULL;
	return last && space && last->image == space->image && task->ended &&
	       task->ended < leader->last_time;
}

struct cb_error *cb_uf_note_cuts(struct cb_uf_recording *recording)
{
	CB_SCOPED(cb_buf, first);
	size_t cut = 0, empty = 0;
	CB_EACH (task, &recording->tasks.threads) {
		empty += !task->size;
		if (is_cut(recording, task) && !cut++)
			cb_uf_task_path(&first, recording, task);
	}
	if (empty == recording->tasks.threads.count)
		return cb_profile_note(recording->profile, CB_LOSS,
				       "%s is empty: it holds no calls", recording->directory);
	if (cut > 1)
		cb_buf_printf(&first, ", like %zu more,", cut - 1);
	CB_TRY(cb_buf_check(&first));
	if (!cut)
		return NULL;
	recording->incomplete = true;
	return cb_profile_note(
		recording->profile, CB_LOSS,
		"%s ends before its thread returned: the file is cut short or missing, "
		"or the thread was killed; the result is partial",
		first.data);
}
