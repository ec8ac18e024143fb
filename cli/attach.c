/* `callblame attach`: the probes of `run --perf`, on a process that is already running. */
#include "cli/attach.h"

#include <errno.h>
#include <limits.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "cli/attach_process.h"
#include "cli/duration.h"
#include "cli/run/perf.h"
#include "cli/run/perf_blind_spots.h"

struct attachment {
	struct cb_tracee target;
	int process; /* becomes readable when it ends */
	int signals;
	double seconds;
	uint32_t copy_size;
};

static struct cb_error *probe(struct cb_run *run, struct attachment *attachment)
{
	/* Declared in this order, the probes go only once their events are closed. */
	CB_SCOPED(cb_probes, probes);
	CB_AUTO_PERF_COLLECTOR struct cb_perf_collector *collector = NULL;
	CB_SCOPED(cb_live, live);
	CB_TRY(cb_tracee_choose_probes(&attachment->target, &probes, run));
	CB_TRY(cb_perf_collector_create(run->profile, run->settings, &collector));
	CB_TRY(cb_probes_add(&probes));
	CB_TRY(cb_live_open(&live, collector, &probes, attachment->copy_size));
	CB_TRY(cb_tracee_follow(&attachment->target, &probes, &live));
	CB_TRY(cb_live_start(&live));
	static const char *const endings[] = { "", ", until a signal came", ", until it ended" };
	double seconds = attachment->seconds;
	const char *early =
		endings[cb_wait_for(&seconds, attachment->signals, attachment->process)];
	CB_TRY(cb_live_stop(&live));
	CB_TRY(cb_profile_note(run->profile, CB_ENDED,
			       "these are the calls of process %d in %.1f s%s",
			       attachment->target.pid, seconds, early));
	CB_TRY(cb_perf_collector_finish(collector));
	return cb_note_unprobed_files(
		&probes, run, &collector->reader.machine,
		"probes go only on what the process had loaded; attach again");
}

/* Whatever signal would have ended us ends the wait instead, so that the probes go. */
static struct cb_error *record(struct cb_run *run, void *context)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGURG, SIGWINCH,
					SIGTSTP, SIGTTIN, SIGTTOU };
	struct attachment *attachment = context;
	sigset_t held, before;
	sigfillset(&held);
	for (size_t i = 0; i < CB_COUNT(harmless); i++)
		sigdelset(&held, harmless[i]);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigdelset(&held, number);
	}
	CB_AUTO_FD int signals = attachment->signals =
		signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return cb_error_os(errno, "cannot wait for signals");
	sigprocmask(SIG_BLOCK, &held, &before);
	struct cb_error *err = probe(run, attachment);
	for (struct signalfd_siginfo taken; read(signals, &taken, sizeof(taken)) > 0;)
		;
	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}

static struct cb_error *open_process(pid_t pid, int *ret)
{
	if (pid == getpid())
		return cb_error_new("process %d is this command", pid);
	*ret = (int)syscall(SYS_pidfd_open, pid, 0);
	if (*ret >= 0)
		return NULL;
	if (errno == EINVAL || errno == ENOENT)
		return cb_error_new("%d is a thread: name its process, which includes it", pid);
	return errno == ESRCH ? cb_error_new("there is no process %d", pid)
			      : cb_error_os(errno, "cannot open process %d", pid);
}

static void attachment_deinit(struct attachment *attachment)
{
	cb_tracee_deinit(&attachment->target);
}

struct cb_error *cb_command_attach(struct cb_command *command, int *status)
{
	uint64_t pid;
	if (!command->duration || command->words.count != 1 ||
	    !cb_parse_u64(command->words.items[0], &pid) || !pid || pid > INT_MAX)
		return cb_error_new("name a time and one process: callblame attach --for 5s PID");
	CB_SCOPED(attachment, attachment);
	CB_AUTO_FD int process = -1;
	CB_TRY(cb_parse_duration("--for", command->duration, &attachment.seconds));
	CB_TRY(cb_parse_call_graph(command->call_graph, &attachment.copy_size));
	CB_TRY(open_process((pid_t)pid, &process));
	attachment.process = process;
	attachment.target.pid = (pid_t)pid;
	CB_TRY(cb_tracee_read(&attachment.target));
	CB_EACH (mapping, &attachment.target.mappings)
		if (!strcmp(cb_basename(mapping->name), "callblame-recorder.so"))
			return cb_error_new("process %d is under `callblame run` already; use "
					    "`callblame snapshot %d`",
					    (int)pid, (int)pid);

	CB_SCOPED(cb_profile, profile);
	CB_SCOPED(cb_run, run);
	CB_TRY(cb_run_init(&run, command, &profile));
	if (!(run.program.path = strdup(attachment.target.program)))
		return &cb_no_memory;
	run.program.pid = (pid_t)pid;
	run.program.words = (char *[]){ run.program.path, NULL };
	return cb_run_complete(&run, record, &attachment, NULL, status);
}
