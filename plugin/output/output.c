#include "callblame/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "callblame/regex.h"

struct output_file {
	char *path; /* with links resolved, so that a link is written through and not replaced */
	bool exists;
	bool in_place; /* a device or a pipe, which cannot be replaced */
	mode_t mode;
};

static void output_file_deinit(struct output_file *target)
{
	free(target->path);
}

static struct cb_error *find_target(struct output_file *target, const char *path)
{
	static const char *const descriptors[] = { "/dev/std", "/dev/fd/", "/proc/self/fd/", NULL };
	struct stat status = { 0 };
	target->exists = !stat(path, &status);
	if (S_ISDIR(status.st_mode))
		return cb_error_os(EISDIR, "cannot write %s", path);
	target->mode = status.st_mode & 0777;
	target->in_place =
		target->exists && (!S_ISREG(status.st_mode) || cb_prefix_among(path, descriptors));
	target->path = target->exists && !target->in_place ? realpath(path, NULL) : strdup(path);
	if (!target->path || (target->exists && access(path, W_OK)))
		return cb_error_os(errno, "cannot write %s", path);
	return NULL;
}

struct cb_error *cb_output_writable(const char *path)
{
	CB_SCOPED(output_file, target);
	CB_TRY(find_target(&target, path));
	if (!target.in_place && access(dirname(target.path), W_OK | X_OK))
		return cb_error_os(errno, "cannot write %s", path);
	return NULL;
}

static struct cb_error *write_all(FILE *out, const char *name, cb_writer *write, void *context)
{
	CB_TRY(write(out, context));
	CB_TRY(cb_regex_check());
	if (fflush(out) || ferror(out))
		return cb_error_os(errno ? errno : EIO, "cannot write %s", name);
	return NULL;
}

static struct cb_error *replace(const struct output_file *target, const char *name,
				cb_writer *write, void *context)
{
	CB_SCOPED(cb_buf, draft);
	int fd = -1;
	/* Not mkstemp(): a new file's mode should follow the umask, which cannot be read safely. */
	for (int attempt = 0; fd < 0; attempt++) {
		cb_buf_truncate(&draft, 0);
		cb_buf_printf(&draft, "%.*s.callblame-%d-%d",
			      (int)(cb_basename(target->path) - target->path), target->path,
			      getpid(), attempt);
		CB_TRY(cb_buf_check(&draft));
		fd = open(draft.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  target->exists ? target->mode : 0666);
		if (fd < 0 && errno != EEXIST)
			return cb_error_os(errno, "cannot write %s", name);
	}

	FILE *out = fdopen(fd, "w");
	struct cb_error *err = out ? write_all(out, name, write, context) : &cb_no_memory;
	if (!err && ((target->exists && fchmod(fd, target->mode)) || fsync(fd) ||
		     rename(draft.data, target->path)))
		err = cb_error_os(errno, "cannot write %s", name);
	if (out)
		fclose(out);
	else
		close(fd);
	if (err)
		unlink(draft.data);
	return err;
}

struct cb_error *cb_output(const char *path, cb_writer *write, void *context)
{
	if (!path)
		return write_all(stdout, "standard output", write, context);
	CB_SCOPED(output_file, target);
	CB_TRY(find_target(&target, path));
	if (target.in_place) {
		CB_AUTO_CLOSE FILE *out = fopen(path, "ae");
		if (!out)
			return cb_error_os(errno, "cannot write %s", path);
		return write_all(out, path, write, context);
	}

	/* These wait until the draft has been renamed or removed. */
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ };
	sigset_t held, before;
	sigemptyset(&held);
	for (size_t i = 0; i < CB_COUNT(fatal); i++)
		sigaddset(&held, fatal[i]);
	pthread_sigmask(SIG_BLOCK, &held, &before);
	struct cb_error *err = replace(&target, path, write, context);
	/* A file size limit is already in `err`; its signal would only add a core dump. */
	sigemptyset(&held);
	sigaddset(&held, SIGXFSZ);
	sigtimedwait(&held, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}
