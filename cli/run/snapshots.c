#include "cli/run/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/run/keep.h"

/* Each holds a copy of all the counts. */
#define MOST_WINDOWS 16

struct cb_asker {
	int fd;
	struct cb_snapshot_scope scope;
};

struct sockaddr_un cb_snapshot_address(pid_t run)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "callblame-run-%d", run);
	return address;
}

void cb_snapshots_listen(struct cb_snapshots *snapshots)
{
	struct sockaddr_un address = cb_snapshot_address(getpid());
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool listens = !bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, 8);
	if (!listens)
		cb_close_guard(&fd);
	snapshots->listener = listens ? fd : -1;
}

static struct cb_error *complete(const struct cb_snapshots *snapshots,
				 const struct cb_snapshot_scope *scope)
{
	struct cb_recorded *recorded = snapshots->recorded;
	CB_TRY(cb_recorded_snapshot(recorded, scope));
	CB_TRY(cb_recorder_session_note(&recorded->session, false));
	return cb_recorded_files_note_unplaced(&recorded->session.files, snapshots->named_watches);
}

struct cb_error *cb_snapshots_fork(struct cb_snapshots *snapshots,
				   const struct cb_snapshot_scope *scope,
				   cb_snapshot_delivery *deliver, void *context)
{
	int gate[2];
	CB_TRY(cb_recorded_find_ended(snapshots->recorded));
	if (pipe2(gate, O_CLOEXEC))
		return cb_error_os(errno, "cannot take a snapshot");
	pid_t child = fork();
	if (!child) {
		/* Nobody should have to wait for this process to see the end of a stream. */
		close(STDOUT_FILENO);
		cb_close_guard(&snapshots->listener);
		CB_EACH (other, &snapshots->waiting)
			close(other->fd);
		struct cb_error *err = complete(snapshots, scope);
		close(gate[1]);
		deliver(context, snapshots->recorded->profile, err);
		_exit(0);
	}
	struct cb_error *err = child < 0 ? cb_error_os(errno, "cannot take a snapshot") : NULL;
	/* Until it has read the processes, none of their memory may be released. */
	close(gate[1]);
	while (read(gate[0], &(char){ 0 }, 1) > 0)
		;
	close(gate[0]);
	return err;
}

static void send_profile(void *fd, struct cb_profile *profile, struct cb_error *err)
{
	close(STDERR_FILENO);
	FILE *out = fdopen(*(int *)fd, "w");
	if (out && fputc(err ? CB_SNAPSHOT_FAILED : CB_SNAPSHOT_FOLLOWS, out) >= 0 && !err)
		cb_error_free(cb_write_whole_profile(out, profile));
	if (out)
		fflush(out);
}

static void tell(const struct cb_asker *asker, char answer)
{
	send(asker->fd, &answer, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* An asker that gets no answer reports the failure. */
static void dismiss(struct cb_snapshots *snapshots, struct cb_asker asker, bool answered)
{
	struct cb_error *err =
		answered ? cb_recorded_scan(snapshots->recorded, &asker.scope) : NULL;
	if (answered && !err)
		err = cb_snapshots_fork(snapshots, &asker.scope, send_profile, &asker.fd);
	cb_error_free(err);
	cb_error_free(cb_recorded_forget_scans(snapshots->recorded));
	cb_window_close(asker.scope.window);
	close(asker.fd);
}

static bool read_request(struct cb_asker *asker, struct cb_snapshot_request *request)
{
	struct ucred peer;
	if (getsockopt(asker->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return false;
	if (peer.uid != geteuid() && peer.uid != 0) {
		tell(asker, CB_SNAPSHOT_REFUSED);
		return false;
	}
	const struct timeval patience = { .tv_sec = 1 };
	setsockopt(asker->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return recv(asker->fd, request, sizeof(*request), MSG_WAITALL) == sizeof(*request);
}

static struct cb_error *begin_window(struct cb_snapshots *snapshots, struct cb_asker *asker)
{
	struct cb_snapshot_scope *scope = &asker->scope;
	if (snapshots->waiting.count == MOST_WINDOWS)
		return &cb_no_memory;
	/* All processes descend from the program, also those that end within the window. */
	scope->pid = scope->pid == (uint32_t)snapshots->program ? 0 : scope->pid;
	CB_TRY(cb_window_open(snapshots->recorded, scope->pid, &scope->window));
	CB_TRY(CB_PUSH(&snapshots->waiting, *asker));
	tell(asker, CB_SNAPSHOT_BEGUN);
	return NULL;
}

static void take_request(struct cb_snapshots *snapshots)
{
	struct cb_asker asker = { .fd = accept4(snapshots->listener, NULL, NULL, SOCK_CLOEXEC) };
	struct cb_snapshot_request request = { 0 };
	if (asker.fd < 0)
		return;
	bool valid = read_request(&asker, &request), windowed = request.flags & CB_SNAPSHOT_WINDOW;
	asker.scope.pid = request.pid;
	asker.scope.by_task = request.flags & CB_SNAPSHOT_TASKS;
	asker.scope.scans = request.flags & CB_SNAPSHOT_SCAN && !windowed;
	if (valid && windowed) {
		struct cb_error *err = begin_window(snapshots, &asker);
		if (!err)
			return;
		cb_error_free(err);
	}
	dismiss(snapshots, asker, valid && !windowed);
}

void cb_snapshots_answer(struct cb_snapshots *snapshots, bool last)
{
	while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
		;
	if (snapshots->listener >= 0)
		take_request(snapshots);
	for (size_t i = snapshots->waiting.count; i--;) {
		struct cb_asker asker = snapshots->waiting.items[i];
		struct cb_error *err = cb_window_sample(asker.scope.window);
		ssize_t got = recv(asker.fd, &(char){ 0 }, 1, MSG_DONTWAIT);
		bool waits = got < 0 && errno == EAGAIN;
		if (err || last || !waits) {
			snapshots->waiting.items[i] =
				snapshots->waiting.items[--snapshots->waiting.count];
			dismiss(snapshots, asker, !err && (waits || got > 0));
		}
		cb_error_free(err);
	}
}

void cb_snapshots_deinit(struct cb_snapshots *snapshots)
{
	CB_EACH (asker, &snapshots->waiting)
		dismiss(snapshots, *asker, false);
	free(snapshots->waiting.items);
	cb_close_guard(&snapshots->listener);
}
