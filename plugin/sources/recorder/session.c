#include "sources/recorder/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "sources/recorder/launch.h"
#include "sources/recorder/proc.h"
#include "sources/recorder/raw_execs.h"
#include "sources/recorder/scan.h"
#include "sources/recorder/system.h"

#define FIRST_CENSUS 32
/* A report takes about as much memory again as the profile that it is made from. */
#define REPORT_FACTOR 2

struct cb_arrival {
	struct cb_mapped_chunk chunk;
	uint64_t kind;
};

/* LD_PRELOAD has no quoting, so a path with a special character is given as /proc/PID/fd/N. */
static struct cb_error *name_library(struct cb_recorder_session *session, const char *library)
{
	struct cb_shared *header = session->file.header;
	if (!strpbrk(library, " :$"))
		snprintf(header->library, sizeof(header->library), "%s", library);
	else if ((session->library_fd = open(library, O_RDONLY | O_CLOEXEC)) >= 0)
		snprintf(header->library, sizeof(header->library), "/proc/%d/fd/%d", getpid(),
			 session->library_fd);
	else
		return cb_error_os(errno, "cannot open %s", library);
	return (session->library = strdup(header->library)) ? NULL : &cb_no_memory;
}

/* CB_SEED makes the samples repeat, for tests. */
static uint64_t choose_seed(void)
{
	const char *given = getenv("CB_SEED");
	uint64_t seed;
	if (given && cb_parse_u64(given, &seed))
		return cb_mix(seed);
	return getentropy(&seed, sizeof(seed)) ? (uint64_t)getpid() : seed;
}

struct cb_error *cb_recorder_session_init(struct cb_recorder_session *session,
					  const struct cb_watches *watches, const char *library)
{
	if (access("/proc/self/fd", F_OK))
		return cb_error_os(errno, "the recorder needs /proc");
	session->library_fd = -1;
	CB_TRY(cb_shared_file_open(&session->file));
	struct cb_shared *header = session->file.header;
	header->keep_sizes = session->files.profile->keep_sizes;
	header->focuses = session->focuses;
	header->most_tasks = session->most_tasks;
	header->sampling_period = session->files.profile->sampling_period;
	session->files.chooser.samples = header->sampling_period;
	header->seed = choose_seed();
	while (cb_watches_pool(watches, session->pools + 1))
		header->pools = ++session->pools;
	/* The program comes first. */
	session->cap = cb_memory_limit() / 2;
	header->room = (int64_t)session->cap;
	session->pid_namespace = cb_proc_pid_namespace(0);
	session->next_census = FIRST_CENSUS;
	CB_TRY(name_library(session, library));
	cb_shared_file_seal(&session->file);
	session->files.recorder = session->library;
	return cb_recorded_files_init(&session->files, watches);
}

struct cb_error *cb_recorder_session_launch(struct cb_recorder_session *session, const char *path,
					    char ***ret)
{
	struct cb_exec_chunk exec = { .id = cb_exec_id(path, CB_NOT_SKIPPED) };
	snprintf(exec.path, sizeof(exec.path), "%s", path);
	CB_TRY(cb_execs_add(&session->execs, &exec));
	const struct cb_launch launch = { session->file.header, environ, exec.id, "" };
	void *room = malloc(cb_launch_room(&launch));
	if (!room)
		return &cb_no_memory;
	*ret = cb_launch_environment(&launch, room);
	return NULL;
}

static size_t count_modules(const struct cb_mapped_chunk *mapped)
{
	const struct cb_request_chunk *request = mapped->start;
	size_t count = request->count;
	return MIN(count, (mapped->size - sizeof(*request)) / sizeof(*request->modules));
}

static struct cb_error *answer(struct cb_recorder_session *session,
			       const struct cb_mapped_chunk *mapped)
{
	struct cb_request_chunk *request = mapped->start;
	cb_execs_settle(&session->execs, request->exec);
	for (size_t i = 0; i < count_modules(mapped); i++) {
		struct cb_module_request *module = &request->modules[i];
		struct cb_recorded_file *file;
		CB_TRY(cb_recorded_files_get(&session->files, request->pid, module, &file));
		if (!file->plan_offset && file->plan.length)
			CB_TRY(cb_shared_file_store(&session->file, file->plan.data,
						    file->plan.length, &file->plan_offset));
		module->file = file->number;
		module->plan = file->plan_offset;
		module->plan_size = file->plan.length;
	}
	request->state = CB_ANSWERED;
	CB_SYSCALL(futex, &request->state, FUTEX_WAKE, 1);
	return CB_PUSH(&session->requests, *mapped);
}

static bool has_sure_pid(const struct cb_process_chunk *head)
{
	return head->pid && head->pid_namespace && !head->parent;
}

/* If a later program has the same pid, the earlier one has ended, by exec or exit. */
static bool succeeds(const struct cb_process_chunk *later, const struct cb_process_chunk *earlier)
{
	return has_sure_pid(later) && has_sure_pid(earlier) && later->pid == earlier->pid &&
	       later->pid_namespace == earlier->pid_namespace && later->serial > earlier->serial;
}

/* A pool's chunk comes after that of its process. Returns false if it is no pool's. */
static bool link_pool(struct cb_recorder_session *session, struct cb_recorded_process *pool)
{
	CB_EACH (process, &session->processes) {
		if (pool->head.heap <= session->pools &&
		    (*process)->head.serial == pool->head.serial) {
			pool->next_pool = (*process)->next_pool;
			(*process)->next_pool = pool;
			return true;
		}
	}
	session->damaged = true;
	pool->head.heap = 0;
	return false;
}

static struct cb_error *add_process(struct cb_recorder_session *session,
				    const struct cb_mapped_chunk *mapped)
{
	CB_TRY(CB_RESERVE(&session->processes, session->processes.count + 1));
	struct cb_recorded_process *process =
		aligned_alloc(_Alignof(struct cb_recorded_process), sizeof(*process));
	if (!process)
		return &cb_no_memory;
	*process = (struct cb_recorded_process){ 0 };
	struct cb_process_chunk *head = memcpy(&process->head, mapped->start, sizeof(*head));
	if (head->heap && link_pool(session, process))
		return cb_trees_init(&process->trees, &session->file, mapped);
	session->processes.items[session->processes.count++] = process;
	process->is_local = has_sure_pid(head) && head->pid_namespace == session->pid_namespace &&
			    head->pid <= INT32_MAX;
	if (has_sure_pid(head))
		process->pid = MAX((pid_t)(process->is_local ? head->pid : head->outer_pid), 0);
	if (has_sure_pid(head) && !process->pid)
		process->pid = cb_proc_outer_id(0, head->pid_namespace, head->pid);
	CB_EACH (other, &session->processes)
		(*other)->ended |= succeeds(head, &(*other)->head);
	return cb_trees_init(&process->trees, &session->file, mapped);
}

static struct cb_error *take_in(struct cb_recorder_session *session,
				const struct cb_arrival *arrival)
{
	const struct cb_mapped_chunk *mapped = &arrival->chunk;
	const struct cb_exec_chunk *exec = mapped->start;
	if (arrival->kind == CB_CHUNK_PROCESS && mapped->size == CB_SMALLEST_UNIT)
		return add_process(session, mapped);
	if (arrival->kind == CB_CHUNK_REQUEST && mapped->size >= sizeof(struct cb_request_chunk))
		return answer(session, mapped);
	if (arrival->kind != CB_CHUNK_EXEC) {
		session->damaged = true;
		return NULL;
	}
	if (exec->failed)
		cb_execs_settle(&session->execs, exec->id);
	else
		CB_TRY(cb_execs_add(&session->execs, exec));
	cb_shared_file_discard(&session->file, mapped);
	return NULL;
}

/* No chunk is adopted twice, so the loop ends even if a damaged list has a cycle. */
static struct cb_error *list_arrivals(struct cb_recorder_session *session)
{
	session->arrivals.count = 0;
	for (uint64_t offset = atomic_exchange(&session->file.header->newest, 0); offset;) {
		void *start;
		CB_TRY(cb_shared_file_peek(&session->file, offset, &start));
		struct cb_chunk head = start ? *(struct cb_chunk *)start : (struct cb_chunk){ 0 };
		struct cb_arrival arrival = { { NULL, offset, head.size, (int64_t)head.size },
					      head.kind };
		CB_TRY(cb_shared_file_adopt(&session->file, &arrival.chunk));
		if (!arrival.chunk.start) {
			session->damaged = true;
			break;
		}
		CB_TRY(CB_PUSH(&session->arrivals, arrival));
		offset = head.next;
	}
	return NULL;
}

static const char *failure_text(int failure)
{
	if (failure == CB_FORBIDDEN)
		return "a seccomp filter forbids it";
	if (failure == ENOEXEC)
		return "its ELF header is not mapped";
	return failure == ESTALE ? "a debugger or a probe has changed its code" : strerror(failure);
}

static struct cb_error *note_failures(const struct cb_recorder_session *session,
				      const struct cb_mapped_chunk *mapped)
{
	const struct cb_request_chunk *request = mapped->start;
	for (size_t i = 0; i < count_modules(mapped); i++) {
		const struct cb_module_request *module = &request->modules[i];
		if (module->failure)
			CB_TRY(cb_profile_note(
				session->files.profile, CB_LOSS,
				"cannot patch %.*s (%s), so calls to its functions are "
				"not counted; `callblame run --perf` needs no patch",
				(int)sizeof(module->path), module->path,
				failure_text(module->failure)));
	}
	return NULL;
}

static struct cb_error *drop_applied(struct cb_recorder_session *session)
{
	for (size_t i = 0; i < session->requests.count;) {
		struct cb_mapped_chunk *mapped = &session->requests.items[i];
		if (((struct cb_request_chunk *)mapped->start)->state != CB_APPLIED) {
			i++;
			continue;
		}
		CB_TRY(note_failures(session, mapped));
		cb_shared_file_discard(&session->file, mapped);
		*mapped = session->requests.items[--session->requests.count];
	}
	return NULL;
}

static struct cb_error *dismiss(struct cb_recorder_session *session,
				struct cb_recorded_process *process)
{
	struct cb_process_chunk *shared = process->trees.chunks.items[0].mapped.start;
	if (process->ended || shared->state != CB_EXITING)
		return NULL;
	if (session->at_exit)
		CB_TRY(session->at_exit(session->context, process));
	return cb_scan_exiting(session, process);
}

struct cb_error *cb_recorder_session_serve(struct cb_recorder_session *session)
{
	session->damaged |= !cb_shared_file_is_intact(&session->file);
	/* Read first, since a process pushes its chunk before it sets this. */
	bool exiting = atomic_exchange(&session->file.header->exiting, false);
	CB_TRY(list_arrivals(session));
	for (size_t i = session->arrivals.count; i--;)
		CB_TRY(take_in(session, &session->arrivals.items[i]));
	for (size_t i = 0; exiting && i < session->processes.count; i++)
		CB_TRY(dismiss(session, session->processes.items[i]));
	return drop_applied(session);
}

void cb_recorder_session_wait(const struct cb_recorder_session *session, uint32_t last_seen,
			      unsigned milliseconds)
{
	const struct timespec pause = { milliseconds / 1000, milliseconds % 1000 * 1000000L };
	CB_SYSCALL(futex, &session->file.header->doorbell, FUTEX_WAIT, last_seen, &pause);
}

void cb_recorder_session_wake(const struct cb_recorder_session *session)
{
	session->file.header->doorbell++;
	CB_SYSCALL(futex, &session->file.header->doorbell, FUTEX_WAKE, 1);
}

/* Finds which processes in other PID namespaces have ended. It reads all of /proc, so it runs only
 * when their number has doubled. */
static struct cb_error *take_census(struct cb_recorder_session *session)
{
	CB_SCOPED(cb_living, living);
	CB_TRY(cb_living_find(&living));
	session->next_census = FIRST_CENSUS;
	CB_EACH (item, &session->processes) {
		struct cb_recorded_process *process = *item;
		const struct cb_process_chunk *head = &process->head;
		if (process->is_local || process->ended)
			continue;
		process->ended = head->pid &&
				 !cb_living_has(&living, head->pid_namespace, head->pid) &&
				 !(head->parent &&
				   cb_living_has(&living, head->pid_namespace, head->parent));
		session->next_census += process->ended ? 0 : 2;
	}
	return NULL;
}

/* Charges the command's resident memory, less what CB_TREE_CHARGE has already charged for it. */
static void charge_command(struct cb_recorder_session *session)
{
	int64_t charge = REPORT_FACTOR * (int64_t)cb_proc_resident(0).anonymous;
	CB_EACH (process, &session->processes)
		CB_EACH (nodes, &(*process)->trees.chunks)
			charge -= nodes->mapped.charge - (int64_t)nodes->mapped.size;
	charge = MAX(charge, 0);
	session->file.header->room -= charge - session->own_charge;
	session->own_charge = charge;
}

struct cb_error *cb_recorder_session_survey(struct cb_recorder_session *session)
{
	size_t others = 0;
	CB_EACH (item, &session->processes) {
		struct cb_recorded_process *process = *item;
		if (process->is_local && !process->ended)
			process->ended = kill((pid_t)process->head.pid, 0) && errno == ESRCH;
		others += !process->is_local && !process->ended;
	}
	charge_command(session);
	return others >= session->next_census ? take_census(session) : NULL;
}

static void free_process(struct cb_recorded_process *process)
{
	if (process->next_pool)
		free_process(process->next_pool);
	cb_trees_deinit(&process->trees);
	cb_live_mappings_deinit(&process->mappings);
	free(process);
}

void cb_recorder_session_release(struct cb_recorder_session *session, size_t index)
{
	struct cb_recorded_process **place = &session->processes.items[index];
	for (const struct cb_recorded_process *heap = *place; heap; heap = heap->next_pool) {
		session->file.header->room += heap->trees.shared->private_bytes;
		CB_EACH (nodes, &heap->trees.chunks)
			cb_shared_file_discard(&session->file, &nodes->mapped);
	}
	cb_live_mappings_discard(&(*place)->mappings, &session->file);
	if ((*place)->brief.offset)
		cb_shared_file_discard(&session->file, &(*place)->brief);
	free_process(*place);
	memmove(place, place + 1, (--session->processes.count - index) * sizeof(*place));
}

struct cb_error *cb_recorder_session_note(const struct cb_recorder_session *session, bool final)
{
	struct cb_profile *profile = session->files.profile;
	const struct cb_shared *header = session->file.header;
	CB_TRY(cb_execs_note(&session->execs, profile, final));
	bool explained = cb_execs_any_skipped(&session->execs, final) || header->forbidden ||
			 header->out_of_room;
	CB_TRY(cb_raw_execs_note(&session->files, header, explained));
	if (session->damaged)
		CB_TRY(cb_profile_note(profile, CB_LOSS,
				       "the program wrote over the recorder's memory"));
	if (header->forbidden)
		CB_TRY(cb_profile_note(profile, CB_LOSS,
				       "a seccomp filter forbade a system call that the recorder "
				       "needs, so calls or their stacks are missing"));
	if (!header->out_of_room)
		return NULL;
	return cb_profile_note(profile, CB_LOSS,
			       "the recorder ran out of room, so calls are missing; it may use "
			       "%" PRIu64 " MiB, and no more than ulimit -v and -f allow",
			       session->cap >> 20);
}

void cb_recorder_session_deinit(struct cb_recorder_session *session)
{
	CB_EACH (process, &session->processes)
		free_process(*process);
	free(session->processes.items);
	free(session->requests.items);
	free(session->arrivals.items);
	free(session->library);
	cb_execs_deinit(&session->execs);
	cb_recorded_files_deinit(&session->files);
	if (session->file.header)
		cb_close_guard(&session->library_fd);
	cb_shared_file_deinit(&session->file);
}
