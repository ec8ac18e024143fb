#include "cli/run/keep.h"

#include <errno.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>

#include "binary/symbols.h"
#include "callblame/binary.h"
#include "callblame/output.h"
#include "callblame/project.h"
#include "callblame/write_pprof.h"

/* Names the entry of a folder that a path stands for, whether or not there is one. */
static struct cb_error *identify(const char *path, char *name, size_t size)
{
	CB_AUTO_FREE char *copy = strdup(path);
	if (!copy)
		return &cb_no_memory;
	struct stat folder;
	if (stat(dirname(copy), &folder))
		return cb_error_os(errno, "cannot write %s", path);
	snprintf(name, size, "callblame-keep-%jx-%jx-%x-%s", (uintmax_t)folder.st_dev,
		 (uintmax_t)folder.st_ino, cb_symbol_crc(cb_basename(path)), cb_basename(path));
	return NULL;
}

static struct cb_error *refuse_kept(const char *keep, const char *path, const char *role)
{
	char first[NAME_MAX + 64], second[sizeof(first)];
	if (!keep || !path)
		return NULL;
	CB_TRY(identify(path, first, sizeof(first)));
	CB_TRY(identify(keep, second, sizeof(second)));
	return strcmp(first, second)
		       ? NULL
		       : cb_error_new("%s is both the file to keep and the %s", path, role);
}

struct cb_error *cb_check_output(const struct cb_run *run)
{
	const char *output = run->settings->output, *keep = run->command->keep;
	CB_TRY(refuse_kept(keep, run->command->budget, "budget"));
	if (!output)
		return NULL;
	if (cb_same_file(output, run->program.path))
		return cb_error_new("%s is both the program and the output", output);
	for (char *const *word = run->program.words + 1; *word; word++)
		if (cb_same_file(output, *word) && !cb_starts_with(output, "/dev/"))
			return cb_error_new("%s is both an argument of the program and the output",
					    output);
	return refuse_kept(keep, output, "output");
}

/* In UTC and to the millisecond, so that names sort and do not repeat. */
static void add_time(struct cb_buf *path)
{
	struct timespec now;
	char text[32];
	clock_gettime(CLOCK_REALTIME, &now);
	strftime(text, sizeof(text), "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &(struct tm){ 0 }));
	cb_buf_printf(path, "%s.%03ldZ", text, now.tv_nsec / 1000000);
}

struct cb_error *cb_expand_path(const char *pattern, pid_t pid, struct cb_buf *path)
{
	cb_buf_puts(path, "");
	for (const char *at = pattern; *at; at++) {
		bool special = *at == '%' && at[1] && strchr("pt%", at[1]);
		at += special;
		if (special && *at == 'p')
			cb_buf_number(path, (uint64_t)pid);
		else if (special && *at == 't')
			add_time(path);
		else
			cb_buf_add(path, at, 1);
	}
	return cb_buf_check(path);
}

struct cb_error *cb_expand_output(struct cb_settings *settings, pid_t pid)
{
	if (!settings->output)
		return NULL;
	CB_SCOPED(cb_buf, path);
	CB_TRY(cb_expand_path(settings->output, pid, &path));
	return cb_settings_set(settings, "output", path.data);
}

struct cb_error *cb_check_unused(const char *pattern, pid_t pid)
{
	CB_SCOPED(cb_buf, path);
	CB_TRY(cb_expand_path(pattern, pid, &path));
	if (lstat(cb_buf_text(&path), &(struct stat){ 0 }))
		return NULL;
	return cb_error_new("%s already exists; remove it, or give --keep a new name", path.data);
}

/* A name in the abstract space of sockets leaves nothing behind, even after SIGKILL. */
struct cb_error *cb_reserve_path(const char *path, int *ret)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (strchr(path, '%'))
		return cb_output_writable(path);
	CB_TRY(identify(path, address.sun_path + 1, sizeof(address.sun_path) - 1));
	*ret = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(*ret, (struct sockaddr *)&address, sizeof(address)) && errno == EADDRINUSE)
		return cb_error_new("another run is to be kept in %s; give --keep a new name",
				    path);
	CB_TRY(cb_check_unused(path, 0));
	return cb_output_writable(path);
}

struct cb_error *cb_write_whole_profile(FILE *out, void *profile)
{
	CB_SCOPED(cb_settings, settings);
	CB_SCOPED(cb_views, views);
	CB_TRY(cb_settings_init(&settings));
	CB_TRY(cb_settings_set(&settings, "report", "pprof"));
	CB_TRY(cb_views_init(&views, profile, &settings));
	return cb_write_pprof(out, &views);
}

struct cb_error *cb_keep_profile(const struct cb_run *run)
{
	struct cb_profile *profile = run->profile;
	CB_SCOPED(cb_buf, expanded);
	CB_TRY(cb_expand_path(run->command->keep, run->program.pid, &expanded));
	const char *path = cb_buf_text(&expanded);
	if (run->command->every || lstat(path, &(struct stat){ 0 }))
		return cb_output(path, cb_write_whole_profile, profile);
	CB_SCOPED(cb_buf, other);
	cb_buf_printf(&other, "%s.%d", path, getpid());
	CB_TRY(cb_buf_check(&other));
	CB_TRY(cb_output(other.data, cb_write_whole_profile, profile));
	return cb_error_new("%s was made during the run, so the profile is in %s", path,
			    other.data);
}
