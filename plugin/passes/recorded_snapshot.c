#include "passes/recorded_snapshot.h"

#include "callblame/limits.h"
#include "passes/recorded_reading.h"
#include "sources/recorder/proc.h"
#include "sources/recorder/scan.h"

/* Well below where the recording stops for want of room. */
#define MOST_CONTEXTS_TO_SPLIT (CB_MAX_CONTEXTS / 8)

struct cb_error *cb_recorded_find_ended(struct cb_recorded *recorded)
{
	/* A process may have begun since the last step. */
	CB_TRY(cb_recorder_session_serve(&recorded->session));
	CB_EACH (process, &recorded->session.processes)
		if ((*process)->pid && !(*process)->ended)
			(*process)->ended = cb_proc_is_zombie((*process)->pid);
	recorded->session.next_census = 1;
	CB_TRY(cb_recorder_session_survey(&recorded->session));
	/* Yama may let only the processes' ancestor read their memory, which the copy is not. */
	CB_EACH (process, &recorded->session.processes)
		CB_TRY(cb_recorded_account(recorded, *process, CB_FOR_SNAPSHOT));
	return NULL;
}

static bool is_any_value(enum cb_value value)
{
	(void)value;
	return true;
}

static bool is_live_at_end(enum cb_value value)
{
	return cb_value_is_leak(value) || value == CB_MAP_LIVE;
}

static void clear_values(struct cb_profile *profile, bool (*chosen)(enum cb_value))
{
	CB_EACH (event, &profile->events)
		for (enum cb_value value = 0; value < CB_VALUES; value++)
			if ((*event)->tree.values[value] && chosen(value))
				cb_tree_clear(&(*event)->tree, value);
}

static bool is_of_one_heap(enum cb_value value)
{
	return cb_values[value].merge == CB_MERGE_HIGHEST;
}

static void drop_heaps(struct cb_profile *profile)
{
	clear_values(profile, is_of_one_heap);
	CB_EACH (event, &profile->events) {
		cb_heaps_deinit(&(*event)->heaps);
		(*event)->heaps = (struct cb_heaps){ 0 };
		(*event)->heaps_seen = 0;
	}
}

static bool is_of_account(enum cb_value value)
{
	return is_of_one_heap(value) && value != CB_PEAK;
}

/* A process that has ended has no resident memory, though its peak still stands. */
static void drop_accounts(struct cb_event *event)
{
	CB_EACH (heap, &event->heaps) {
		size_t kept = 0;
		CB_EACH (share, &heap->shares)
			if (!is_of_account(share->value))
				heap->shares.items[kept++] = *share;
		heap->shares.count = kept;
		heap->account = (struct cb_account){ 0 };
		heap->accounts.count = heap->high_water = 0;
	}
}

/* Places a process's stacks again, under its own threads. Doing so only in the copy keeps the
 * run's tree from growing with every process that it has ever had. */
static struct cb_error *split_tasks(struct cb_recorded *recorded,
				    struct cb_recorded_process *process)
{
	struct cb_trees *trees = &process->trees;
	struct cb_reading *reading = process->reader;
	if (recorded->placer.event->tree.count + trees->records > MOST_CONTEXTS_TO_SPLIT)
		return cb_profile_note(recorded->profile, CB_NOTE,
				       "some processes are merged, to bound the memory; a snapshot "
				       "of one process id has its threads apart");
	trees->hides_ids = false;
	trees->task.pid = process->head.pid;
	cb_trees_clear_notes(trees);
	reading->nodes.count = 0;
	CB_TRY(cb_recorded_read_heap(recorded, process));
	cb_sampler_move(&reading->sampler, reading->nodes.items);
	return NULL;
}

static bool is_wanted(const struct cb_snapshot_scope *scope,
		      const struct cb_recorded_process *process)
{
	return !scope->pid || cb_window_has(scope->window, process) ||
	       (!process->ended && cb_recorded_descends(process, scope->pid));
}

struct cb_error *cb_recorded_scan(struct cb_recorded *recorded,
				  const struct cb_snapshot_scope *scope)
{
	CB_EACH (process, &recorded->session.processes) {
		uint64_t began = cb_clock_now();
		if (scope->scans && is_wanted(scope, *process))
			CB_TRY(cb_scan_running(&recorded->session, *process));
		(*process)->paused = cb_clock_now() - began;
	}
	return NULL;
}

struct cb_error *cb_recorded_forget_scans(struct cb_recorded *recorded)
{
	CB_EACH (process, &recorded->session.processes)
		CB_TRY(cb_scan_forget(*process));
	return NULL;
}

static struct cb_error *note_pause(const struct cb_recorded *recorded)
{
	const struct cb_recorded_process *longest = NULL;
	size_t count = 0;
	CB_EACH (item, &recorded->session.processes) {
		const struct cb_recorded_process *process = *item;
		if (!process->scanned_running || process->trees.shared->scan.result != CB_SCAN_DONE)
			continue;
		longest = longest && longest->paused >= process->paused ? longest : process;
		count++;
	}
	if (!longest)
		return NULL;
	return cb_profile_note(recorded->profile, CB_NOTE,
			       "the scan paused process %d (%s) for %.1f ms%s", longest->pid,
			       longest->trees.command, (double)longest->paused / 1e6,
			       count > 1 ? ", and no other for longer" : "");
}

static struct cb_error *add_processes(struct cb_recorded *recorded,
				      const struct cb_snapshot_scope *scope, bool ended,
				      bool had_tasks)
{
	CB_EACH (item, &recorded->session.processes) {
		struct cb_recorded_process *process = *item;
		if (process->ended != ended || !is_wanted(scope, process))
			continue;
		for (struct cb_recorded_process *heap = process; heap; heap = heap->next_pool) {
			CB_TRY(cb_recorded_read_heap(recorded, heap));
			((struct cb_reading *)process->reader)->accounts.for_snapshot = true;
			CB_TRY(cb_window_narrow(scope->window, heap));
			if (scope->by_task && (!had_tasks || heap->trees.hides_ids))
				CB_TRY(split_tasks(recorded, heap));
		}
		CB_TRY(cb_recorded_add(recorded, process));
	}
	return NULL;
}

struct cb_error *cb_recorded_snapshot(struct cb_recorded *recorded,
				      const struct cb_snapshot_scope *scope)
{
	struct cb_profile *profile = recorded->profile;
	bool had_tasks = profile->keep_tasks;
	cb_recorded_stop_clock(recorded);
	profile->keep_tasks |= scope->by_task;
	recorded->every_task |= scope->by_task;
	if (scope->window)
		cb_window_subtract(scope->window);
	if (scope->pid)
		clear_values(profile, is_any_value);
	CB_TRY(add_processes(recorded, scope, true, had_tasks));
	clear_values(profile, is_live_at_end);
	clear_values(profile, is_of_account);
	CB_EACH (event, &profile->events)
		drop_accounts(*event);
	if (scope->pid || scope->window)
		drop_heaps(profile);
	cb_scans_restart(&recorded->scans, &recorded->events[0]->tree);
	CB_TRY(add_processes(recorded, scope, false, had_tasks));
	CB_TRY(cb_scans_finish(&recorded->scans, profile, &recorded->events[0]->tree));
	CB_TRY(note_pause(recorded));
	if (scope->window)
		return cb_profile_note(profile, CB_ENDED,
				       "a window of %.1f s: leaked is what each stack's live "
				       "blocks grew by",
				       (double)profile->duration / 1e9);
	return cb_profile_note(
		profile, CB_ENDED,
		"a snapshot of a program that still ran: leaked is what was live then");
}
