#include "sources/recorder/hold.h"

#include <dirent.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "sources/recorder/proc.h"
#include "sources/recorder/system.h"

/* The pauses between looks double from a microsecond, so these come to about 4 s and 8 ms. */
#define LOOKS_FOR_STOP 22
#define LOOKS_FOR_END 13
#define LETTERS 36
#define PEEKED 32

bool cb_thread_is_gone(pid_t tid, bool or_stopped)
{
	uint64_t letter;
	if (!cb_proc_status(tid, "State:", LETTERS, &letter))
		return kill(tid, 0) && errno == ESRCH;
	char state = (char)('A' + letter - 10);
	return state == 'Z' || state == 'X' || (or_stopped && state == 'T');
}

/* wait() cannot tell, since another thread of the command may have taken the news. */
static bool is_stopped(pid_t tid, int *signal)
{
	siginfo_t info;
	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &info))
		return false;
	*signal = info.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_signo;
	return true;
}

bool cb_hold_resume(pid_t tid)
{
	return !ptrace(PTRACE_CONT, tid, NULL, NULL);
}

void cb_hold_tend(pid_t tid)
{
	int signal;
	if (is_stopped(tid, &signal))
		CB_SYSCALL(ptrace, PTRACE_CONT, tid, 0, signal);
}

/* A signal that came first is delivered, and the thread then stops at the start of its handler. */
static bool await_stop(pid_t tid)
{
	for (unsigned looks = 0; looks < LOOKS_FOR_STOP; looks++) {
		int signal;
		if (!is_stopped(tid, &signal)) {
			if (cb_thread_is_gone(tid, false))
				break;
			usleep(1u << looks);
		} else if (signal) {
			ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
			CB_SYSCALL(ptrace, PTRACE_CONT, tid, 0, signal);
		} else {
			return true;
		}
	}
	return false;
}

bool cb_hold_stop(pid_t tid)
{
	return !ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) && await_stop(tid);
}

/* A thread that was just joined may still be on its way out. */
static bool ends_soon(pid_t tid)
{
	for (unsigned looks = 0; looks < LOOKS_FOR_END; usleep(1u << looks++))
		if (cb_thread_is_gone(tid, false))
			return true;
	return false;
}

/* A seccomp filter that the command inherited, such as systemd's @system-service, may kill for
 * ptrace. It cannot be read, so a child tries the call, once. */
static bool survives_ptrace(void)
{
	static int status = -1;
	uint64_t mode = 0;
	if (status < 0 && (!cb_proc_status(0, "Seccomp:", 10, &mode) || !mode))
		status = 0;
	pid_t child = status < 0 ? fork() : -1;
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		ptrace(PTRACE_SEIZE, 0, NULL, NULL);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	return !status;
}

static struct cb_error *seize(struct cb_hold *hold, pid_t tid, enum cb_scan_result *ret)
{
	uint32_t known = hold->seen.count, id;
	CB_TRY(CB_RESERVE(&hold->tids, hold->tids.count + 1));
	CB_TRY(cb_map_add(&hold->seen, &tid, sizeof(tid), &id));
	if (id < known)
		return NULL;
	CB_TRY(CB_PUSH(&hold->calls, (struct cb_blocked_call){ 0 }));
	cb_registers_note_call(tid, &hold->calls.items[id]);
	if (survives_ptrace() && !ptrace(PTRACE_SEIZE, tid, NULL, NULL)) {
		hold->tids.items[hold->tids.count++] = tid;
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	} else if (!ends_soon(tid)) {
		*ret = CB_SCAN_UNTRACEABLE;
	}
	return NULL;
}

static struct cb_error *seize_new(struct cb_hold *hold, pid_t pid, pid_t except,
				  enum cb_scan_result *ret)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *tasks = opendir(path);
	struct cb_error *err = NULL;
	uint64_t tid;
	*ret = tasks ? CB_SCAN_DONE : CB_SCAN_UNTRACEABLE;
	for (struct dirent *entry;
	     tasks && *ret == CB_SCAN_DONE && !err && (entry = readdir(tasks));)
		if (cb_parse_u64(entry->d_name, &tid) && (pid_t)tid != except)
			err = seize(hold, (pid_t)tid, ret);
	if (tasks)
		closedir(tasks);
	return err;
}

/* Those that have ended leave the list. */
static struct cb_error *read_new(struct cb_hold *hold, pid_t pid, enum cb_scan_result *ret)
{
	CB_TRY(CB_RESERVE(&hold->threads, hold->tids.count));
	while (hold->threads.count < hold->tids.count) {
		pid_t *tid = &hold->tids.items[hold->threads.count];
		struct cb_held_thread *thread = &hold->threads.items[hold->threads.count];
		uint32_t id;
		if (cb_map_find(&hold->seen, tid, sizeof(*tid), &id) && await_stop(*tid) &&
		    cb_registers_read(*tid, &hold->calls.items[id], thread)) {
			thread->is_main = *tid == pid;
			hold->threads.count++;
			continue;
		}
		if (!cb_thread_is_gone(*tid, false))
			*ret = CB_SCAN_UNSTOPPED;
		*tid = hold->tids.items[--hold->tids.count];
	}
	return NULL;
}

/* `flags` chooses the thread's queue, or that of its process. */
static struct cb_error *peek_at_signals(struct cb_hold *hold, pid_t tid, uint32_t flags)
{
	struct __ptrace_peeksiginfo_args range = { .flags = flags, .nr = PEEKED };
	siginfo_t infos[PEEKED];
	for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, infos)) > 0;
	     range.off += (uint64_t)count)
		for (long i = 0; i < count; i++)
			CB_TRY(CB_PUSH(&hold->values, (uintptr_t)infos[i].si_value.sival_ptr));
	return NULL;
}

static struct cb_error *read_signals(struct cb_hold *hold)
{
	CB_EACH (tid, &hold->tids)
		CB_TRY(peek_at_signals(hold, *tid, 0));
	return hold->tids.count
		       ? peek_at_signals(hold, *hold->tids.items, PTRACE_PEEKSIGINFO_SHARED)
		       : NULL;
}

/* A thread may start another before it stops, so this goes on until a round finds none. */
struct cb_error *cb_hold_take(struct cb_hold *hold, pid_t pid, pid_t except,
			      enum cb_scan_result *ret)
{
	for (uint32_t known = 0;; known = hold->seen.count) {
		CB_TRY(seize_new(hold, pid, except, ret));
		CB_TRY(read_new(hold, pid, ret));
		if (*ret != CB_SCAN_DONE)
			return NULL;
		if (hold->seen.count == known)
			return read_signals(hold);
	}
}

void cb_hold_deinit(struct cb_hold *hold)
{
	CB_EACH (tid, &hold->tids)
		ptrace(PTRACE_DETACH, *tid, NULL, NULL);
	free(hold->tids.items);
	free(hold->calls.items);
	free(hold->values.items);
	free(hold->threads.items);
	cb_map_deinit(&hold->seen);
}
