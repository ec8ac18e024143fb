#include "cli/run/snapshots.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/run/keep.h"
#include "sources/recorder/proc.h"

struct sockaddr_un cb_snapshot_address(pid_t run)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "callblame-run-%d", run);
	return address;
}

int cb_snapshots_listen(void)
{
	struct sockaddr_un address = cb_snapshot_address(getpid());
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (!bind(listener, (struct sockaddr *)&address, sizeof(address)) && !listen(listener, 8))
		return listener;
	cb_close_guard(&listener);
	return -1;
}

static bool descends_from(uint32_t pid, void *ancestor)
{
	while (pid && pid != *(uint32_t *)ancestor)
		pid = (uint32_t)cb_proc_stat((pid_t)pid, CB_STAT_PARENT);
	return pid;
}

static struct cb_error *complete(struct cb_recorded *recorded, uint32_t pid, size_t named_watches)
{
	if (pid)
		cb_recorded_forget_ended(recorded);
	CB_TRY(cb_recorded_finish(recorded, pid ? descends_from : NULL, &pid));
	CB_TRY(cb_recorder_session_note(&recorded->session, false));
	CB_TRY(cb_recorded_files_note_unplaced(&recorded->session.files, named_watches));
	return cb_profile_note(
		recorded->profile, CB_ENDED,
		"a snapshot of a program that still ran: leaked is what was live then");
}

/* A child has a copy of the profile to finish, and can take its time over a slow reader. */
static void send_copy(int asker, struct cb_recorded *recorded, uint32_t pid, size_t named_watches)
{
	int gate[2];
	if (pipe2(gate, O_CLOEXEC))
		return;
	if (!fork()) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		bool failed = complete(recorded, pid, named_watches);
		close(gate[1]);
		FILE *out = fdopen(asker, "w");
		_exit(!out || fputc(failed ? CB_SNAPSHOT_FAILED : CB_SNAPSHOT_FOLLOWS, out) < 0 ||
		      (!failed && cb_write_whole_profile(out, recorded->profile)) || fflush(out));
	}
	/* Until it has read the processes, none of their memory may be released. */
	close(gate[1]);
	while (read(gate[0], &(char){ 0 }, 1) > 0)
		;
	close(gate[0]);
}

void cb_snapshots_answer(int listener, struct cb_recorded *recorded, size_t named_watches)
{
	while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
		;
	CB_AUTO_FD int asker = listener < 0 ? -1 : accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct ucred peer;
	uint32_t pid;
	if (asker < 0 ||
	    getsockopt(asker, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return;
	if (peer.uid != geteuid() && peer.uid != 0) {
		send(asker, &(char){ CB_SNAPSHOT_REFUSED }, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
		return;
	}
	const struct timeval patience = { .tv_sec = 1 };
	setsockopt(asker, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (recv(asker, &pid, sizeof(pid), MSG_WAITALL) == sizeof(pid))
		send_copy(asker, recorded, pid, named_watches);
}
