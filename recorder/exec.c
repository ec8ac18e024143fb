/* This may run in the child of a vfork, where a mapping that it leaves would be the parent's. */
#include "recorder/exec.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "recorder/children.h"
#include "recorder/sandbox.h"
#include "recorder/thread.h"
#include "sources/recorder/launch.h"

/* posix_spawn gives its child 32 KiB of stack. */
#define MOST_ON_STACK (12 << 10)
/* The kernel takes no variable of 128 KiB. */
#define LONGEST_FILTERS (120 << 10)

static bool may_access(const char *path, int mode)
{
	long result = CB_SYSCALL(faccessat, AT_FDCWD, path, mode);
	return !result || result == -CB_FORBIDDEN;
}

/* faccessat checks as the real user, and so without the capabilities that the exec will drop. */
static bool is_within_reach(void)
{
	long user = CB_SYSCALL(getuid), effective = CB_SYSCALL(geteuid);
	return (user == effective || user < 0 || effective < 0) &&
	       may_access(cb_shared->library, R_OK) && may_access(cb_shared->path, R_OK | W_OK);
}

static bool belongs_to_other_run(char *const *environment)
{
	const char *value = cb_launch_variable(environment, CB_RECORDER_VARIABLE);
	while (value && *value && *value++ != ':')
		;
	const char *rest = value ? cb_after(value, cb_shared->path) : ":";
	return !rest || *rest != ':';
}

static enum cb_skip_reason find_skip_reason(int folder, const char *path, char *const *environment)
{
	enum cb_skip_reason skip_reason = cb_launch_skip_reason(folder, path);
	if (skip_reason)
		return skip_reason;
	if (belongs_to_other_run(environment))
		return CB_OTHER_RUN;
	if (cb_length(cb_sandbox_filters()) > LONGEST_FILTERS || !cb_shared_may_open())
		return CB_SECCOMP;
	return is_within_reach() ? CB_NOT_SKIPPED : CB_NO_ACCESS;
}

static bool announce(const char *path, enum cb_skip_reason skip_reason, bool failed)
{
	struct cb_exec_chunk *chunk = cb_chunk_take(CB_CHUNK_EXEC, sizeof(*chunk));
	if (!chunk)
		return false;
	chunk->id = cb_exec_id(path, skip_reason);
	chunk->failed = failed;
	chunk->skip_reason = skip_reason;
	cb_append(chunk->path, chunk->path + sizeof(chunk->path), path);
	cb_chunk_push(&chunk->chunk);
	CB_SYSCALL(munmap, chunk, sizeof(*chunk));
	return true;
}

static long execute_recorded(char *const *environment, uint64_t id, cb_executor *execute,
			     void *context)
{
	const struct cb_launch launch = { cb_shared, environment, id, cb_sandbox_filters() };
	size_t size = cb_launch_room(&launch);
	void *room = size <= MOST_ON_STACK
			     ? __builtin_alloca(size)
			     : cb_mapped(CB_SYSCALL(mmap, NULL, size, PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	long result = execute(context, room ? cb_launch_environment(&launch, room) : environment);
	if (room && size > MOST_ON_STACK)
		CB_SYSCALL(munmap, room, size);
	return result;
}

/* Whether the loader will run no program. ldd has it verify one, and then list its libraries. */
static bool only_inspects(const char *path, char *const *words, char *const *environment)
{
	static const char options[][sizeof("--version")] = { "--verify", "--list", "--help",
							     "--version" };
	bool inspects = cb_launch_variable(environment, "LD_TRACE_LOADED_OBJECTS=");
	const char *name = cb_file_name(path);
	if ((cb_after(name, "ld-linux") || cb_after(name, "ld.so")) && words && *words && words[1])
		for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++)
			inspects |= cb_after(words[1], options[i]) != NULL;
	return inspects;
}

long cb_exec(int folder, const char *path, char *const *words, char *const *environment,
	     cb_executor *execute, void *context)
{
	if (!cb_shared || !cb_command_is_alive() || !path)
		return execute(context, environment);
	bool inspects = only_inspects(path, words, environment);
	if (inspects)
		cb_announce_exit();
	char by_descriptor[sizeof("/proc/self/fd/4294967295")];
	if (!*path) {
		path = by_descriptor;
		cb_append_number(
			cb_append(by_descriptor, path + sizeof(by_descriptor), "/proc/self/fd/"),
			(unsigned)folder);
	}
	enum cb_skip_reason skip_reason =
		inspects ? CB_NO_SUCH_FILE : find_skip_reason(folder, path, environment);
	bool announced = skip_reason != CB_NO_SUCH_FILE && announce(path, skip_reason, false);
	struct cb_process *process = cb_own_process();
	if (process)
		process->chunk->executing++;
	long result = skip_reason || !announced
			      ? execute(context, environment)
			      : execute_recorded(environment, cb_exec_id(path, skip_reason),
						 execute, context);
	if (process)
		process->chunk->executing--;
	if (result && announced)
		announce(path, skip_reason, true);
	return result;
}

/* Some runtimes find the auxiliary vector after the environment's NULL, so that must not move.
 * Our two variables move to the front instead, and `environ` skips them. Go reads the array from
 * its start, so its children inherit them. */
void cb_exec_hide_variables(char **first)
{
	char **ours = environ;
	while (ours && *ours && !cb_after(*ours, CB_RECORDER_VARIABLE))
		ours++;
	if (!ours || !ours[0] || !ours[1] || !cb_after(ours[1], CB_PRELOAD_VARIABLE))
		return;
	if (environ != first) {
		while ((ours[0] = ours[2]))
			ours++;
		return;
	}
	char *recorder = ours[0], *preload = ours[1];
	while (ours-- > first)
		ours[2] = ours[0];
	first[0] = recorder;
	first[1] = preload;
	environ += 2;
}
