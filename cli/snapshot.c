/* callblame snapshot PID: reports on a program under `run`, which goes on. */
#include "cli/snapshot.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "callblame/read_pprof.h"
#include "cli/duration.h"
#include "cli/inputs.h"
#include "cli/report.h"
#include "cli/run/keep.h"
#include "cli/run/snapshots.h"
#include "sources/recorder/proc.h"

/* Returns a connection, or -1 if that process is no run. */
static int connect_to(pid_t run)
{
	struct sockaddr_un address = cb_snapshot_address(run);
	struct ucred peer;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	    peer.pid == run)
		return fd;
	cb_close_guard(&fd);
	return -1;
}

/* Ctrl-C ends a window early, with a report. */
static void wait_out_window(int run, double seconds)
{
	sigset_t held, before;
	sigemptyset(&held);
	sigaddset(&held, SIGINT);
	sigaddset(&held, SIGTERM);
	sigprocmask(SIG_BLOCK, &held, &before);
	CB_AUTO_FD int signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
	if (cb_wait_for(&seconds, signals, run) != CB_OTHER_ENDED)
		send(run, "", 1, MSG_NOSIGNAL);
	for (struct signalfd_siginfo taken; read(signals, &taken, sizeof(taken)) > 0;)
		;
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static char receive_answer(int run)
{
	char answer = CB_SNAPSHOT_FAILED;
	recv(run, &answer, 1, 0);
	return answer;
}

/* A run adopts its orphans, so it is an ancestor of all that it records. One that was only just
 * started has no socket yet. Returns 0 if there is none. */
static pid_t find_run(pid_t pid, int *ret)
{
	for (int tries = 0; tries < 25; tries++, usleep(20000))
		for (pid_t run = pid; run; run = (pid_t)cb_proc_stat(run, CB_STAT_PARENT))
			if ((*ret = connect_to(run)) >= 0)
				return run;
	return 0;
}

/* `seconds` is 0 for all of the run so far. */
static struct cb_error *ask(pid_t pid, uint32_t flags, double seconds, int *ret)
{
	if (kill(pid, 0) && errno == ESRCH)
		return cb_error_new("there is no process %d", pid);
	pid_t run = find_run(pid, ret);
	if (!run)
		return cb_error_new(
			"process %d is not under `callblame run`; `callblame attach --for 5s "
			"%d` counts the calls of any process",
			pid, pid);
	struct cb_snapshot_request request = { run == pid ? 0 : (uint32_t)pid,
					       flags | (seconds ? CB_SNAPSHOT_WINDOW : 0) };
	send(*ret, &request, sizeof(request), MSG_NOSIGNAL);
	char answer = receive_answer(*ret);
	if (seconds && answer == CB_SNAPSHOT_FOLLOWS)
		return cb_error_new("process %d is under an older callblame, which has no --for",
				    pid);
	if (answer == CB_SNAPSHOT_BEGUN) {
		wait_out_window(*ret, seconds);
		answer = receive_answer(*ret);
	}
	if (answer == CB_SNAPSHOT_REFUSED)
		return cb_error_new("process %d is under another user's `callblame run`", pid);
	return answer == CB_SNAPSHOT_FOLLOWS
		       ? NULL
		       : cb_error_new("the run of process %d has ended, or is out of memory", pid);
}

struct cb_error *cb_command_snapshot(struct cb_command *command, int *status)
{
	(void)status;
	uint64_t pid;
	if (command->words.count != 1 || !cb_parse_u64(command->words.items[0], &pid) || !pid ||
	    pid > INT_MAX)
		return cb_error_new("usage: callblame snapshot [--for 30s] [OPTION...] PID");
	double seconds = 0;
	if (command->duration)
		CB_TRY(cb_parse_duration("--for", command->duration, &seconds));
	bool scans = command->settings.value == CB_LOST;
	if (scans && seconds)
		return cb_error_new(
			"a scan for lost blocks is of one moment, so it takes no --for");
	CB_SCOPED(cb_profile, profile);
	cb_profile_prepare(&profile, &command->settings);
	int fd = -1;
	uint32_t flags =
		(profile.keep_tasks ? CB_SNAPSHOT_TASKS : 0) | (scans ? CB_SNAPSHOT_SCAN : 0);
	struct cb_error *err = ask((pid_t)pid, flags, seconds, &fd);
	if (err) {
		cb_close_guard(&fd);
		return err;
	}
	CB_SCOPED(cb_lines, lines);
	CB_TRY(cb_lines_init(&lines, fd, "the snapshot"));
	CB_TRY(cb_read_pprof(&profile, &lines, profile.keep_tasks));
	CB_TRY(cb_adopt_watches(&command->settings, &profile));
	CB_TRY(cb_expand_output(&command->settings, (pid_t)pid));
	err = cb_print_reports(&profile, &command->settings);
	cb_say_notes(&profile);
	return err;
}
