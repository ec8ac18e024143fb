/* callblame snapshot PID: reports on a program under `run`, which goes on. */
#include "cli/snapshot.h"

#include <errno.h>
#include <sys/socket.h>

#include "callblame/read_pprof.h"
#include "cli/inputs.h"
#include "cli/report.h"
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

/* A run adopts its orphans, so it is an ancestor of all that it records. */
static struct cb_error *ask(pid_t pid, int *ret)
{
	if (kill(pid, 0) && errno == ESRCH)
		return cb_error_new("there is no process %d", pid);
	pid_t run = pid;
	while (run && (*ret = connect_to(run)) < 0)
		run = (pid_t)cb_proc_stat(run, CB_STAT_PARENT);
	if (!run)
		return cb_error_new(
			"process %d is not under `callblame run`; `callblame attach --for 5s "
			"%d` counts the calls of any process",
			pid, pid);
	char answer = CB_SNAPSHOT_FAILED;
	send(*ret, &(uint32_t){ run == pid ? 0 : (uint32_t)pid }, sizeof(uint32_t), MSG_NOSIGNAL);
	recv(*ret, &answer, 1, 0);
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
		return cb_error_new("usage: callblame snapshot [OPTION...] PID");
	int fd = -1;
	struct cb_error *err = ask((pid_t)pid, &fd);
	if (err) {
		cb_close_guard(&fd);
		return err;
	}
	CB_SCOPED(cb_lines, lines);
	CB_SCOPED(cb_profile, profile);
	cb_profile_prepare(&profile, &command->settings);
	CB_TRY(cb_lines_init(&lines, fd, "the snapshot"));
	CB_TRY(cb_read_pprof(&profile, &lines, profile.keep_tasks));
	CB_TRY(cb_adopt_watches(&command->settings, &profile));
	err = cb_print_reports(&profile, &command->settings);
	cb_say_notes(&profile);
	return err;
}
