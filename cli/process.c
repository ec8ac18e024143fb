#include "cli/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

static struct cb_error *cannot_run(const char *name, int code)
{
	if (code == ENOENT && !strcmp(name, "perf"))
		return cb_error_os(code, "install Linux perf (on Debian: apt install linux-perf): "
					 "cannot run perf");
	return cb_error_os(code, "cannot run %s", name);
}

/* Returns 0 or an errno, as the posix_spawn functions do. */
static int spawn(pid_t *pid, const char *const *argv, int out)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	int code = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	if (!code)
		code = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
							O_RDONLY, 0);
	if (!code)
		code = posix_spawnp(pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

struct cb_error *cb_child_pipe(struct cb_child *process, const char *const *argv, int *ret)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return cb_error_os(errno, "cannot make a pipe for %s", argv[0]);
	/* An ignored SIGCHLD, which we may have inherited, would discard the child's status. */
	signal(SIGCHLD, SIG_DFL);
	pid_t pid = 0;
	int code = spawn(&pid, argv, ends[1]);
	close(ends[1]);
	if (code) {
		close(ends[0]);
		return cannot_run(argv[0], code);
	}
	*process = (struct cb_child){ pid, argv[0] };
	*ret = ends[0];
	return NULL;
}

struct cb_error *cb_child_wait(struct cb_child *process, int *status)
{
	pid_t ended = TEMP_FAILURE_RETRY(waitpid(process->pid, status, 0));
	process->pid = 0;
	return ended < 0 ? cb_error_os(errno, "cannot wait for %s", process->name) : NULL;
}

struct cb_error *cb_child_finish(struct cb_child *process)
{
	int status;
	CB_TRY(cb_child_wait(process, &status));
	return cb_child_failure(process->name, status);
}

void cb_child_deinit(struct cb_child *process)
{
	if (!process->pid)
		return;
	kill(process->pid, SIGKILL);
	cb_error_free(cb_child_wait(process, NULL));
}

struct cb_error *cb_child_failure(const char *name, int status)
{
	if (WIFSIGNALED(status))
		return cb_error_new("%s was killed by signal %d (%s)", name, WTERMSIG(status),
				    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		return cb_error_new("%s exited with status %d", name, WEXITSTATUS(status));
	return NULL;
}

/* Returns 0 or the errno that exec would fail with. */
static int runnable(const char *path)
{
	struct stat file;
	if (stat(path, &file) || access(path, X_OK))
		return errno;
	return S_ISREG(file.st_mode) ? 0 : EACCES;
}

struct cb_error *cb_find_program(const char *name, char **ret)
{
	const char *folder = getenv("PATH");
	if (strchr(name, '/'))
		folder = "";
	else if (!folder)
		folder = "/bin:/usr/bin";

	int failure = ENOENT;
	for (;; folder++) {
		int length = (int)strcspn(folder, ":");
		char *path;
		if (asprintf(&path, "%.*s%s%s", length, folder, length ? "/" : "", name) < 0)
			return &cb_no_memory;
		int code = runnable(path);
		if (!code) {
			*ret = path;
			return NULL;
		}
		free(path);
		if (code == EACCES)
			failure = code;
		folder += length;
		if (!*folder)
			return cannot_run(name, failure);
	}
}
