#include "passes/recorded.h"

#include <time.h>

#include "callblame/advice.h"
#include "callblame/limits.h"
#include "passes/recorded_reading.h"
#include "passes/recorded_sampling.h"
#include "sources/recorder/proc.h"

#define LONGEST_PAUSE_MS 20
/* Placing stacks stops after this long, so that no high of resident memory passes unseen. */
#define LONGEST_PLACING (10 * CB_MILLISECOND)
/* More ended processes than this are placed at once, even if others wait, to bound the memory. */
#define LONGEST_BACKLOG 32
/* A process with fewer samples than this keeps its timeline only if its peak is the highest yet. */
#define LONG_LIVED 32
/* Each task that stays apart repeats the stacks of the others. These bound what that may cost. */
#define FEWEST_TASKS 16
#define MOST_TASKS 1000
#define MOST_THREADS_FOR_SNAPSHOTS 256
#define MOST_CONTEXTS_FOR_TASKS 250000
/* Inlined functions add contexts later. */
#define MOST_CONTEXTS ((size_t)CB_MAX_CONTEXTS / 4 * 3)

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 * CB_MILLISECOND + (uint64_t)now.tv_nsec;
}

uint64_t cb_clock_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t cb_clock_worked(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static struct cb_error *look_at_exit(void *context, struct cb_recorded_process *process);

struct cb_error *cb_recorded_init(struct cb_recorded *recorded, struct cb_profile *profile,
				  const struct cb_watches *watches, const char *library)
{
	recorded->profile = recorded->symboliser.profile = recorded->session.files.profile =
		profile;
	recorded->recovery.code.symboliser = &recorded->symboliser;
	recorded->session.most_tasks = MOST_THREADS_FOR_SNAPSHOTS;
	if (profile->keep_tasks)
		recorded->session.most_tasks = recorded->every_task ? UINT32_MAX : MOST_TASKS;
	recorded->placer.recovery = &recorded->recovery;
	recorded->runtime_blocks.code = &recorded->recovery.code;
	recorded->placer.files = &recorded->session.files;
	recorded->accountant =
		(struct cb_accountant){ &recorded->session, .every_process = recorded->every_task };
	recorded->session.at_exit = look_at_exit;
	recorded->session.context = recorded;
	recorded->began = cb_clock_now();
	const char *title = "";
	for (unsigned heap = 0; title; title = cb_watches_pool(watches, ++heap))
		CB_TRY(cb_profile_event(profile, title, CB_EVENT_PROBE, &recorded->events[heap]));
	recorded->placer.event = recorded->events[0];
	recorded->session.focuses = recorded->focus.settings;
	CB_TRY(cb_note_sampling(profile));
	return cb_recorder_session_init(&recorded->session, watches, library);
}

static void free_reading(struct cb_recorded_process *process)
{
	struct cb_reading *reading = process->reader;
	if (process->next_pool)
		free_reading(process->next_pool);
	if (!reading)
		return;
	free(reading->nodes.items);
	free(reading->sampled.items);
	cb_sampler_deinit(&reading->sampler);
	cb_process_accounts_deinit(&reading->accounts);
	cb_sampler_deinit(&reading->focus_sampler);
	free(reading);
	process->reader = NULL;
}

/* The time since the run began. Ticks wrap after 49 days, so this takes the latest that fits. */
static uint64_t time_of(const struct cb_recorded *recorded, uint32_t tick)
{
	uint64_t now = recorded->elapsed / CB_MILLISECOND;
	return (now - MIN(now, (uint32_t)(now - tick))) * CB_MILLISECOND;
}

static struct cb_error *start_reading(struct cb_recorded *recorded,
				      struct cb_recorded_process *process)
{
	struct cb_reading *reading = process->reader = calloc(1, sizeof(*reading));
	if (!reading)
		return &cb_no_memory;
	reading->start = time_of(recorded, process->head.start_tick);
	bool is_large =
		recorded->few_tasks || recorded->placer.event->tree.count > MOST_CONTEXTS_FOR_TASKS;
	if (recorded->profile->keep_tasks && !recorded->every_task &&
	    recorded->tasks >= (is_large ? FEWEST_TASKS : MOST_TASKS)) {
		process->trees.hides_ids = true;
		process->trees.task.pid = 0;
		CB_TRY(cb_profile_note(recorded->profile, CB_NOTE,
				       "later processes are merged by their names, to bound the "
				       "memory; `run --by process` keeps all apart"));
	}
	if (recorded->focus.settings)
		CB_TRY(cb_sampler_add(&reading->focus_sampler, (struct cb_point){ 0 },
				      (struct cb_live_bytes){ 0 }, false));
	return cb_sampler_add(&reading->sampler, (struct cb_point){ 0 },
			      (struct cb_live_bytes){ 0 }, false);
}

static struct cb_error *place(struct cb_recorded *recorded, struct cb_recorded_process *process,
			      size_t tally)
{
	struct cb_reading *reading = process->reader;
	cb_node *node = &reading->nodes.items[tally];
	CB_TRY(cb_place_tally(&recorded->placer, &process->trees, tally, node));
	if (!recorded->profile->sampling_period)
		return NULL;
	const struct cb_tree *tree = &recorded->placer.event->tree;
	const struct cb_frame_info *leaf =
		cb_profile_info(recorded->profile, tree->links[*node].frame);
	cb_node outer = cb_outermost_allocator(recorded->profile, tree, *node);
	CB_TRY(CB_RESERVE(&reading->sampled, tally + 1));
	if (outer == CB_ROOT)
		return NULL;
	/* The recorder cannot tell that an allocator's call is under way, unless it is sampled. */
	if (!leaf->function.name || !leaf->function.name->allocator)
		return cb_live_mappings_disown(&process->mappings, (uint32_t)tally);
	reading->sampled.items[tally] = *node;
	*node = outer;
	return NULL;
}

/* Unless `all` is set, it gives way to a process that rings the doorbell, or after a while. */
static struct cb_error *read_stacks(struct cb_recorded *recorded,
				    struct cb_recorded_process *process, bool all)
{
	uint64_t deadline = cb_clock_now() + LONGEST_PLACING;
	if (!process->reader)
		CB_TRY(start_reading(recorded, process));
	struct cb_reading *reading = process->reader;
	struct cb_trees *trees = &process->trees;
	CB_TRY(cb_live_mappings_update(&process->mappings, trees, &recorded->session.files,
				       !recorded->finishing));
	recorded->tasks += trees->tasks - reading->tasks;
	reading->tasks = trees->tasks;
	CB_TRY(CB_RESERVE(&reading->nodes, trees->tallies.count + 1));
	for (size_t *next = &reading->nodes.count, placed = 0; *next < trees->tallies.count;
	     ++*next) {
		if (!all && ++placed % 8 == 0 &&
		    (recorded->session.file.header->doorbell != recorded->doorbell ||
		     (placed % 64 == 0 && cb_clock_now() > deadline)))
			break;
		if (cb_key_is(cb_tally_key(trees, *next), CB_KEYS_SIZE))
			reading->nodes.items[*next] =
				reading->nodes.items[trees->tallies.items[*next].whole];
		else if (recorded->placer.event->tree.count >= MOST_CONTEXTS)
			recorded->session.file.header->out_of_room = true;
		else if (cb_key_kind(cb_tally_key(trees, *next)) != CB_KEY_FREED)
			CB_TRY(place(recorded, process, *next));
	}
	recorded->behind |= reading->nodes.count < trees->tallies.count;
	CB_TRY(CB_RESERVE(&recorded->live, trees->tallies.count + 1));
	return all ? CB_RESERVE(&recorded->at_peak, trees->tallies.count + 1) : NULL;
}

struct cb_error *cb_recorded_read(struct cb_recorded *recorded, struct cb_recorded_process *process)
{
	return read_stacks(recorded, process, true);
}

uint64_t cb_recorded_resident(const struct cb_recorded_process *process)
{
	uint64_t bytes = process->pid && !process->ended ? cb_proc_resident(process->pid).all : 0;
	const struct cb_reading *reading = process->reader;
	return bytes - MIN(bytes, MAX(process->trees.bytes, reading->accounts.recorder));
}

bool cb_recorded_descends(const struct cb_recorded_process *process, uint64_t pid)
{
	return cb_proc_descends(process->pid ? process->pid : (pid_t)process->head.pid, (pid_t)pid);
}

static uint64_t age_at(const struct cb_reading *reading, uint64_t time)
{
	return time - MIN(time, reading->start);
}

struct cb_error *cb_recorded_account(struct cb_recorded *recorded,
				     struct cb_recorded_process *process, enum cb_occasion occasion)
{
	if (!process->reader)
		CB_TRY(start_reading(recorded, process));
	struct cb_reading *reading = process->reader;
	return cb_accounts_consider(&recorded->accountant, &reading->accounts, process,
				    age_at(reading, cb_clock_now() - recorded->began), occasion);
}

static struct cb_error *look_at_exit(void *context, struct cb_recorded_process *process)
{
	return cb_recorded_account(context, process, CB_AT_EXIT);
}

static struct cb_error *add_point(struct cb_recorded_process *process,
				  struct cb_timeline_sampler *sampler, struct cb_point point,
				  int64_t *live, bool thin)
{
	struct cb_reading *reading = process->reader;
	/* A timeline keeps few contexts, so it does not spend them on sizes. */
	for (size_t i = 0; i < reading->nodes.count; i++) {
		if (live[i] && cb_key_is(cb_tally_key(&process->trees, i), CB_KEYS_SIZE)) {
			live[process->trees.tallies.items[i].whole] += live[i];
			live[i] = 0;
		}
	}
	struct cb_live_bytes bytes = { live, reading->nodes.items, reading->nodes.count };
	return cb_sampler_add(sampler, point, bytes, thin);
}

static struct cb_error *sample(struct cb_recorded *recorded, struct cb_recorded_process *process)
{
	struct cb_reading *reading = process->reader;
	struct cb_point point = { .time = age_at(reading, recorded->elapsed) };
	uint64_t began = cb_clock_now();
	if (!recorded->session.files.chooser.allocations || began < reading->next_sample ||
	    !cb_sampler_is_due(&reading->sampler, point.time))
		return NULL;
	point.resident = cb_recorded_resident(process);
	point.live = cb_trees_live(&process->trees, CB_NOW, recorded->live.items);
	CB_TRY(add_point(process, &reading->sampler, point, recorded->live.items, true));
	if (recorded->focus.settings) {
		point.live = cb_trees_live(&process->trees, CB_FOCUS_NOW, recorded->live.items);
		CB_TRY(add_point(process, &reading->focus_sampler, point, recorded->live.items,
				 true));
	}
	reading->next_sample = began + CB_REST_FACTOR * (cb_clock_now() - began);
	return NULL;
}

struct cb_error *cb_recorded_timeline(struct cb_recorded *recorded,
				      struct cb_recorded_process *process, bool of_focus,
				      uint64_t live, uint64_t peak, struct cb_heap *heap)
{
	struct cb_reading *reading = process->reader;
	const struct cb_event *event = recorded->placer.event;
	const struct cb_heaps *rivals = of_focus ? &event->focus.heaps : &event->heaps;
	struct cb_timeline_sampler *sampler =
		of_focus ? &reading->focus_sampler : &reading->sampler;
	const struct cb_heap *largest = cb_heaps_largest(rivals);
	if (rivals->count && heap->peak <= rivals->items[0].peak &&
	    cb_account_total(&heap->account) <=
		    (largest ? cb_account_total(&largest->account) : 0) &&
	    sampler->samples.count <= LONG_LIVED)
		return NULL;
	const struct cb_process_chunk *shared = process->trees.shared;
	uint32_t peak_tick = of_focus ? shared->focus.peak_tick : shared->peak_tick;
	uint64_t end = age_at(reading, recorded->elapsed) + CB_MILLISECOND;
	struct cb_point last = { end, cb_recorded_resident(process), live };
	uint64_t peak_time = age_at(reading, time_of(recorded, peak_tick)) + CB_MILLISECOND / 2;
	if (peak > live)
		CB_TRY(add_point(process, sampler,
				 (struct cb_point){ MIN(peak_time, end), 0, peak },
				 recorded->at_peak.items, false));
	CB_TRY(add_point(process, sampler, last, recorded->live.items, false));
	return cb_sampler_fill(sampler, heap);
}

struct cb_error *cb_recorded_each_pool(struct cb_recorded *recorded,
				       const struct cb_recorded_process *process,
				       cb_heap_step *step)
{
	struct cb_error *err = NULL;
	for (struct cb_recorded_process *pool = process->next_pool; pool && !err;
	     pool = pool->next_pool) {
		recorded->placer.event = recorded->events[pool->head.heap];
		err = cb_recorded_read(recorded, pool);
		err = err ? err : step(recorded, pool);
	}
	recorded->placer.event = recorded->events[0];
	return err;
}

static struct cb_error *serve(struct cb_recorded *recorded)
{
	recorded->doorbell = recorded->session.file.header->doorbell;
	return cb_recorder_session_serve(&recorded->session);
}

static bool is_placed(const struct cb_recorded_process *process)
{
	const struct cb_reading *reading = process->reader;
	return reading && reading->nodes.count == process->trees.tallies.count;
}

static struct cb_error *look_at_processes(struct cb_recorded *recorded)
{
	struct cb_recorder_session *session = &recorded->session;
	CB_TRY(cb_recorder_session_survey(session));
	size_t backlog = 0;
	CB_EACH (process, &session->processes)
		backlog += (*process)->ended;
	bool in_order = true; /* the programs of one process are added as they ran */
	for (size_t i = 0, left = session->processes.count; left; left--) {
		struct cb_recorded_process *process = session->processes.items[i];
		if (session->file.header->doorbell != recorded->doorbell)
			CB_TRY(serve(recorded));
		bool ended = process->ended;
		CB_TRY(cb_recorded_account(recorded, process, CB_IF_DUE));
		CB_TRY(read_stacks(recorded, process, ended && backlog > LONGEST_BACKLOG));
		const struct cb_reading *reading = process->reader;
		in_order &= !ended || is_placed(process);
		if (ended && in_order && !reading->windows) {
			CB_TRY(cb_recorded_add(recorded, process));
			free_reading(process);
			cb_recorder_session_release(session, i);
			continue;
		}
		if (!ended)
			CB_TRY(sample(recorded, process));
		CB_TRY(cb_recorded_each_pool(recorded, process, sample));
		i++;
	}
	return NULL;
}

static uint64_t advance_clock(struct cb_recorded *recorded)
{
	uint64_t elapsed = recorded->elapsed = cb_clock_now() - recorded->began;
	recorded->session.file.header->tick = (uint32_t)(elapsed / CB_MILLISECOND);
	return elapsed;
}

static struct cb_error *answer_focus(struct cb_recorded *recorded)
{
	struct cb_error *err = NULL;
	CB_EACH (process, &recorded->session.processes) {
		for (struct cb_recorded_process *heap = *process; heap && !err;
		     heap = heap->next_pool) {
			recorded->placer.event = recorded->events[heap->head.heap];
			err = cb_recorded_focus_answer(recorded, heap);
		}
	}
	recorded->placer.event = recorded->events[0];
	return err;
}

struct cb_error *cb_recorded_step(struct cb_recorded *recorded, unsigned *ret)
{
	CB_TRY(serve(recorded));
	uint64_t elapsed = advance_clock(recorded);
	*ret = (unsigned)MIN(1 + elapsed / CB_MILLISECOND / 32, LONGEST_PAUSE_MS);
	if (recorded->focus.settings)
		CB_TRY(answer_focus(recorded));
	if (elapsed < recorded->next_look)
		return NULL;
	recorded->next_look = elapsed + *ret * CB_MILLISECOND;
	recorded->behind = false;
	CB_TRY(look_at_processes(recorded));
	if (recorded->behind)
		recorded->next_look = *ret = 0;
	return NULL;
}

void cb_recorded_stop_clock(struct cb_recorded *recorded)
{
	recorded->finishing = true;
	recorded->profile->time = read_clock(CLOCK_REALTIME);
	recorded->profile->duration = cb_clock_now() - recorded->began;
}

struct cb_error *cb_recorded_finish(struct cb_recorded *recorded)
{
	cb_recorded_stop_clock(recorded);
	CB_EACH (process, &recorded->session.processes)
		CB_TRY(cb_recorded_add(recorded, *process));
	CB_TRY(cb_scans_finish(&recorded->scans, recorded->profile, &recorded->events[0]->tree));
	if (recorded->session.files.chooser.allocations && !recorded->accountant.highest)
		CB_TRY(cb_advice_set(recorded->profile, cb_values[CB_RESIDENT].name,
				     "`run` measures a process only if it allocates, lets its "
				     "memory be read, and calls exit() or lives for a while"));
	return cb_recorded_focus_finish(recorded);
}

void cb_recorded_deinit(struct cb_recorded *recorded)
{
	CB_EACH (process, &recorded->session.processes)
		free_reading(*process);
	cb_recorder_session_deinit(&recorded->session);
	cb_recorded_focus_deinit(&recorded->focus);
	cb_stack_placer_deinit(&recorded->placer);
	cb_runtime_blocks_deinit(&recorded->runtime_blocks);
	cb_recovery_deinit(&recorded->recovery);
	cb_symboliser_deinit(&recorded->symboliser);
	cb_scans_deinit(&recorded->scans);
	free(recorded->live.items);
	free(recorded->at_peak.items);
}
