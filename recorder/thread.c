#include "recorder/thread.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "recorder/modules.h"

/* How many cb_threads a new thread checks for one whose owner has ended. */
#define MOST_CHECKS 3

/* In place of a lease's tid. */
#define UNUSED 0
#define UNKNOWN_TID UINT32_MAX

_Thread_local struct cb_local cb_local;

unsigned cb_pool_count;

/* One for malloc's heap, and then one for each pool. */
static struct cb_process *heaps;

static uint32_t id_or_zero(long result)
{
	return result > 0 ? (uint32_t)result : 0;
}

void cb_threads_forked(void)
{
	cb_local.countdown = cb_local.random = 0;
	if (heaps)
		heaps->pid = id_or_zero(CB_SYSCALL(getpid));
}

bool cb_threads_init(void)
{
	cb_pool_count = MIN(cb_shared->pools, CB_MOST_POOLS);
	heaps = cb_pages_take((1 + cb_pool_count) * sizeof(*heaps));
	cb_threads_forked();
	if (heaps)
		heaps->started_here = true;
	return heaps;
}

bool cb_heap_has_started(unsigned heap)
{
	return heaps[heap].chunk;
}

/* The child of a vfork runs on its parent's memory, under ids of its own. glibc gives every
 * real thread a list of robust futexes, and such a child has none. */
static bool has_own_memory(void)
{
	void *head = NULL;
	size_t size;
	CB_SYSCALL(get_robust_list, 0, &head, &size);
	return head;
}

struct cb_process *cb_own_process(void)
{
	struct cb_process *process = heaps;
	const struct cb_process_chunk *chunk = process ? process->chunk : NULL;
	if (!chunk)
		return NULL;
	long pid = CB_SYSCALL(getpid);
	bool own = pid > 0 ? pid == (chunk->parent ? chunk->parent : chunk->pid) : has_own_memory();
	return own ? process : NULL;
}

static uint64_t pid_namespace(void)
{
	struct statx file;
	file.stx_ino = 0;
	CB_SYSCALL(statx, AT_FDCWD, "/proc/self/ns/pid", 0, STATX_INO, &file);
	return file.stx_ino;
}

/* /proc gives the pids of whoever mounted it. It is the command's if it leads to the command. */
static uint32_t outer_pid(uint32_t own)
{
	char link[sizeof("4294967295")] = "";
	uintptr_t pid;
	CB_SYSCALL(readlinkat, AT_FDCWD, "/proc/self", link, sizeof(link) - 1);
	cb_read_number(link, 10, &pid);
	return pid != own && !CB_SYSCALL(faccessat, AT_FDCWD, cb_shared->path, F_OK) ? (uint32_t)pid
										     : 0;
}

/* Of two threads that start it at once, one leaves an empty chunk with the same serial. */
static bool start_process(struct cb_process *process)
{
	uint32_t serial = 0;
	atomic_compare_exchange_strong(&heaps->serial, &serial, ++cb_shared->serial);
	struct cb_process_chunk *chunk = cb_chunk_take(CB_CHUNK_PROCESS, CB_SMALLEST_UNIT);
	if (!chunk)
		return false;
	chunk->serial = heaps->serial;
	/* Unlike `heaps`, this survives a fork. */
	static _Atomic uint32_t first_serial;
	uint32_t first = 0;
	atomic_compare_exchange_strong(&first_serial, &first, heaps->serial);
	chunk->inherits = first && first != heaps->serial;
	chunk->heap = (uint32_t)(process - heaps);
	if (!(chunk->pid = heaps->pid)) {
		chunk->pid = id_or_zero(CB_SYSCALL(getpid));
		chunk->parent = has_own_memory() ? 0 : id_or_zero(CB_SYSCALL(getppid));
	}
	chunk->pid_namespace = pid_namespace();
	chunk->outer_pid = outer_pid(chunk->pid);
	if (&cb_scan_offer)
		chunk->scan = cb_scan_offer;
	chunk->program = cb_modules_program();
	chunk->address = (uintptr_t)chunk;
	chunk->block_table = (uintptr_t)&process->blocks;
	chunk->start_tick = cb_shared->tick;
	CB_SYSCALL(prctl, PR_GET_NAME, chunk->command);
	cb_chunk_push(&chunk->chunk);
	struct cb_process_chunk *none = NULL;
	atomic_compare_exchange_strong(&process->chunk, &none, chunk);
	return true;
}

static uint64_t next_lease(uint64_t lease, uint32_t tid)
{
	return ((lease >> 32) + 1) << 32 | tid;
}

/* A pthread key's destructor would use up a key, and hooks run after the last destructor. So a
 * thread counts as ended if another has its thread-local storage, or if tgkill gives ESRCH. */
static bool has_ended(const struct cb_thread *thread, uint32_t tid, uint32_t own_tid)
{
	if (tid == own_tid || tid == UNKNOWN_TID || own_tid == UNKNOWN_TID)
		return false;
	return thread->holder == &cb_local ||
	       CB_SYSCALL(tgkill, heaps->chunk->pid, tid, 0) == -ESRCH;
}

/* Checking a few in turn keeps the list within a small multiple of the live threads. */
static struct cb_thread *take_unused(struct cb_process *process, uint32_t tid)
{
	for (unsigned i = 0; i < MOST_CHECKS && i < process->thread_count; i++) {
		struct cb_thread *thread = process->next_to_check;
		if (!thread && !(thread = process->threads))
			break;
		process->next_to_check = thread->next;
		uint64_t lease = thread->lease;
		bool unused = (uint32_t)lease == UNUSED ||
			      (!process->chunk->parent && has_ended(thread, (uint32_t)lease, tid));
		if (!unused || CB_ACQUIRE(&thread->call))
			continue;
		/* Else a thread with the last user's storage would take the new user for ended. */
		thread->holder = NULL;
		if (atomic_compare_exchange_strong(&thread->lease, &lease, next_lease(lease, tid)))
			return thread;
	}
	return NULL;
}

static struct cb_thread *add_thread(struct cb_process *process, uint32_t tid)
{
	struct cb_process_chunk *chunk = process->chunk;
	process->slabs.charged = &chunk->private_bytes;
	process->forest.chunks[0] = (void *)((char *)chunk + CB_SEGMENT_SIZE);
	struct cb_pool pool = { .slabs = &process->slabs };
	struct cb_thread *thread = cb_pool_take(&pool, sizeof(*thread));
	if (!thread)
		return NULL;
	thread->pool = pool;
	thread->process = process;
	thread->tree.pool = thread->stack.pool = &thread->pool;
	thread->keeps_sizes = cb_shared->keep_sizes;
	thread->focuses = cb_shared->focuses;
	thread->marks_ties = true;
	thread->heap = chunk;
	thread->tree.forest = &process->forest;
	thread->tree.owner = ++process->thread_count;
	thread->lease = tid;
	for (thread->next = process->threads;
	     !atomic_compare_exchange_weak(&process->threads, &thread->next, thread);)
		;
	return thread;
}

/* `holder` goes first, since it is read after the next user's lease. */
static void end_lease(struct cb_thread *thread)
{
	thread->holder = NULL;
	thread->lease = next_lease(thread->lease, UNUSED);
}

/* A thread with its own id cannot go on with an ended thread's tree, and may well repeat it. So a
 * large tree counts as several tasks. */
static uint32_t task_cost(const struct cb_thread_tree *left)
{
	enum { RECORDS_PER_TASK = 256, HIGHEST_COST = 32 };
	return MIN(1 + left->records / RECORDS_PER_TASK, HIGHEST_COST);
}

static struct cb_thread *take_thread(unsigned heap)
{
	struct cb_process *process = &heaps[heap];
	/* The command keeps a pool's chunk with that of its process, which so comes first. */
	if ((!heaps->chunk && !start_process(heaps)) ||
	    (!process->chunk && !start_process(process)))
		return NULL;
	const struct cb_local *first = NULL;
	if (!atomic_compare_exchange_strong(&process->first_thread, &first, &cb_local) &&
	    first != &cb_local)
		process->threaded = true;
	uint32_t tid = id_or_zero(CB_SYSCALL(gettid));
	uint32_t sure_tid = tid && has_own_memory() ? tid : UNKNOWN_TID;
	struct cb_thread *thread = take_unused(process, sure_tid);
	if (!thread && !(thread = add_thread(process, sure_tid)))
		return NULL;
	thread->holder = &cb_local;
	thread->slot = &cb_local.threads[heap];
	thread->last_tally = 0;
	if (process->task_count >= cb_shared->most_tasks)
		tid = 0;
	else if (!*thread->slot || !(*thread->slot)->process)
		process->task_count += task_cost(&thread->tree);
	if (cb_tree_start(&thread->tree, tid) && cb_stack_start(&thread->stack, thread->tree.root))
		return thread;
	end_lease(thread);
	return NULL;
}

/* The interrupted hook may still be about to store its credit, so that is only read. */
static void take_over(struct cb_thread *old, struct cb_thread *thread)
{
	int64_t credit = CB_RELAXED(&old->credit);
	old->returned_credit = credit;
	old->heap->level.headroom += credit;
	thread->last_block = old->last_block;
	thread->last_tally = old->last_tally;
	bool changing = old->changing;
	old->was_changing = changing;
	old->heap->interrupted += changing;
	old->interrupted = old->call;
}

CB_COLD bool cb_thread_replace(struct cb_thread *old, unsigned heap)
{
	if (!heaps || cb_shared->out_of_room || !cb_command_is_alive())
		return false;
	struct cb_thread *thread = take_thread(heap), *expected = old;
	if (!thread)
		return false;
	if (!atomic_compare_exchange_strong(thread->slot, &expected, thread))
		end_lease(thread);
	else if (old && old->process)
		take_over(old, thread);
	return true;
}

CB_COLD void cb_thread_retire(struct cb_thread *thread)
{
	if (!atomic_exchange(&thread->interrupted, NULL))
		return;
	thread->heap->interrupted -= thread->was_changing;
	thread->heap->level.headroom +=
		atomic_exchange(&thread->credit, 0) - thread->returned_credit;
	end_lease(thread);
}
