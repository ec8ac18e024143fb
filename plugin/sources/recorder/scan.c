#include "sources/recorder/scan.h"

#include <pthread.h>

#include "sources/recorder/hold.h"
#include "sources/recorder/proc.h"
#include "sources/recorder/system.h"

#define TRACER_STACK_SIZE (256 << 10)
/* A fault in a diverted thread waits this long to be passed on. */
#define LOOK_NS 200000
#define LOOKS_PER_CHECK 64

struct scan_job {
	struct cb_recorder_session *session;
	struct cb_recorded_process *process;
	struct cb_process_chunk *shared;
	pid_t exiting; /* the thread that scans, or 0 if one must be diverted */
	enum cb_scan_result result;
	struct cb_error *err;
};

static struct cb_process_chunk *chunk_of(const struct cb_recorded_process *process)
{
	return process->trees.chunks.items[0].mapped.start;
}

static void set_state(struct cb_process_chunk *shared, enum cb_process_state state)
{
	shared->state = state;
	CB_SYSCALL(futex, &shared->state, FUTEX_WAKE, INT_MAX);
}

static uint32_t add_spans(struct cb_buf *brief, const struct cb_mapping_list *list,
			  enum cb_mapping_owner owner)
{
	uint32_t count = 0;
	CB_EACH (mapping, list) {
		const struct cb_addresses span = { mapping->start, mapping->end };
		if (mapping->owner == owner) {
			cb_buf_add(brief, (const char *)&span, sizeof(span));
			count++;
		}
	}
	return count;
}

static struct cb_error *add_mappings(struct scan_job *job, struct cb_buf *brief)
{
	struct cb_recorded_process *process = job->process;
	CB_TRY(cb_live_mappings_update(&process->mappings, &process->trees, &job->session->files,
				       true));
	struct cb_mapping_list list = { 0 };
	struct cb_error *err = cb_live_mappings_list(&process->mappings, &list);
	job->shared->scan.heap_count = add_spans(brief, &list, CB_MAPPED_BY_ALLOCATOR);
	job->shared->scan.own_count = add_spans(brief, &list, CB_MAPPED_BY_PROGRAM);
	free(list.items);
	return err;
}

static struct cb_error *write_brief(struct scan_job *job, const struct cb_hold *hold)
{
	struct cb_scan_control *control = &job->shared->scan;
	struct cb_mapped_chunk *lent = &job->process->brief;
	CB_SCOPED(cb_buf, brief);
	if (hold->threads.count)
		cb_buf_add(&brief, (const char *)hold->threads.items,
			   cb_brief_size(hold->threads.count, 0, 0));
	CB_TRY(add_mappings(job, &brief));
	if (hold->values.count)
		cb_buf_add(&brief, (const char *)hold->values.items,
			   cb_brief_size(0, 0, hold->values.count));
	CB_TRY(cb_buf_check(&brief));
	CB_TRY(cb_shared_file_lend(&job->session->file, brief.data, brief.length, lent));
	control->brief = lent->offset;
	control->thread_count = (uint32_t)hold->threads.count;
	control->value_count = (uint32_t)hold->values.count;
	job->result = brief.length && !lent->offset ? CB_SCAN_NO_ROOM : CB_SCAN_DONE;
	return NULL;
}

static void await_scan(struct scan_job *job, pid_t tid)
{
	const struct timespec pause = { .tv_nsec = LOOK_NS };
	for (unsigned looks = 1; job->shared->state == CB_SCANNING; looks++) {
		CB_SYSCALL(futex, &job->shared->state, FUTEX_WAIT, CB_SCANNING, &pause);
		if (!job->exiting)
			cb_hold_tend(tid);
		if (!(looks % LOOKS_PER_CHECK) && cb_thread_is_gone(tid, job->exiting)) {
			job->result = CB_SCAN_UNSTOPPED;
			return;
		}
	}
}

/* Any thread will do, and the first is the likeliest to be one of libc's making. */
static void divert(struct scan_job *job, const struct cb_hold *hold)
{
	pid_t tid = hold->tids.items[0];
	uint64_t mask;
	if (!cb_registers_divert(tid, hold->threads.items, &job->shared->scan, &mask)) {
		job->result = CB_SCAN_UNTRACEABLE;
		return;
	}
	job->shared->state = CB_SCANNING;
	if (cb_hold_resume(tid))
		await_scan(job, tid);
	while (!cb_hold_stop(tid) && !cb_thread_is_gone(tid, false))
		;
	cb_registers_restore(tid, hold->threads.items, mask);
	job->shared->state = CB_RUNNING;
}

static struct cb_error *scan_held(struct scan_job *job, struct cb_hold *hold)
{
	CB_TRY(cb_hold_take(hold, job->process->pid, job->exiting, &job->result));
	if (job->result != CB_SCAN_DONE)
		return NULL;
	if (!job->exiting &&
	    (!hold->tids.count || job->shared->state != CB_RUNNING || job->shared->executing)) {
		job->result = CB_SCAN_UNSTOPPED;
		return NULL;
	}
	CB_TRY(write_brief(job, hold));
	if (job->result == CB_SCAN_DONE && job->exiting) {
		set_state(job->shared, CB_SCANNING);
		await_scan(job, job->exiting);
	} else if (job->result == CB_SCAN_DONE) {
		divert(job, hold);
	}
	return NULL;
}

/* A failure is stated before any thread goes on, so that a late scan cannot count. */
static void state_failure(const struct scan_job *job)
{
	if (job->result != CB_SCAN_DONE)
		atomic_compare_exchange_strong(&job->shared->scan.result,
					       &(uint32_t){ CB_SCAN_NONE }, job->result);
}

static void *trace(void *context)
{
	struct scan_job *job = context;
	CB_SCOPED(cb_hold, hold);
	job->err = scan_held(job, &hold);
	state_failure(job);
	return NULL;
}

static struct cb_error *run_tracer(struct scan_job *job)
{
	pthread_attr_t attributes;
	pthread_t tracer;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, TRACER_STACK_SIZE);
	job->result = job->process->pid ? CB_SCAN_NO_ROOM : CB_SCAN_NAMESPACE;
	if (job->process->pid && !pthread_create(&tracer, &attributes, trace, job))
		pthread_join(tracer, NULL);
	pthread_attr_destroy(&attributes);
	return job->err;
}

/* With sampling, most blocks are in no table, so the pointers in them would be missed. */
static bool can_scan(const struct cb_recorder_session *session,
		     const struct cb_process_chunk *shared)
{
	return session->files.chooser.allocations && !session->file.header->sampling_period &&
	       shared->scan.entry;
}

/* The command's id for a thread, or 0. The program can write any tid, and the command must not wait
 * for a stranger. */
static pid_t find_thread(const struct cb_recorded_process *process, uint32_t tid)
{
	if (process->is_local)
		return CB_SYSCALL(tgkill, process->pid, tid, 0) ? 0 : (pid_t)tid;
	return process->pid ? cb_proc_outer_id(process->pid, process->head.pid_namespace, tid) : 0;
}

struct cb_error *cb_scan_exiting(struct cb_recorder_session *session,
				 struct cb_recorded_process *process)
{
	struct cb_process_chunk *shared = chunk_of(process);
	struct scan_job job = { session, process, shared, .result = CB_SCAN_NONE };
	bool wanted = can_scan(session, shared);
	if (wanted && shared->scan.alone)
		CB_TRY(write_brief(&job, &(struct cb_hold){ 0 }));
	else if (wanted && !shared->scan.exiting)
		job.result = CB_SCAN_SECCOMP;
	else if (wanted && (job.exiting = find_thread(process, shared->scan.exiting)))
		CB_TRY(run_tracer(&job));
	else if (wanted && !process->is_local)
		job.result = CB_SCAN_NAMESPACE;
	state_failure(&job);
	if (shared->state == CB_EXITING)
		set_state(shared, job.result == CB_SCAN_DONE ? CB_SCANNING : CB_DISMISSED);
	return NULL;
}

struct cb_error *cb_scan_running(struct cb_recorder_session *session,
				 struct cb_recorded_process *process)
{
	struct scan_job job = { session, process, chunk_of(process), .result = CB_SCAN_NONE };
	if (!can_scan(session, job.shared) || process->ended || job.shared->state != CB_RUNNING ||
	    job.shared->executing)
		return NULL;
	process->scanned_running = true;
	CB_TRY(run_tracer(&job));
	state_failure(&job);
	return NULL;
}

struct cb_error *cb_scan_forget(struct cb_recorded_process *process)
{
	if (!process->scanned_running)
		return NULL;
	process->scanned_running = false;
	chunk_of(process)->scan.result = CB_SCAN_NONE;
	CB_TRY(cb_trees_update(&process->trees));
	CB_EACH (tally, &process->trees.tallies) {
		struct cb_tally *proxy = (struct cb_tally *)tally->shared;
		uint64_t key = tally->key;
		if (cb_key_kind(key) == CB_KEY_FREED && !cb_key_is_in_focus(key))
			proxy->lost = proxy->direct = 0;
	}
	return NULL;
}
