#include "recorder/start.h"

#include <fcntl.h>

#include "recorder/exec.h"
#include "recorder/modules.h"
#include "recorder/sampling.h"
#include "recorder/sandbox.h"
#include "recorder/thread.h"
#include "sources/recorder/launch.h"

char **cb_first_environment;
uintptr_t cb_pointer_guard;

/* ASan aborts unless it is the first library, but skips names that start with "linux-", as the
 * vDSO's does. So the recorder takes such a name: it patches ASan's malloc, and replaces nothing.
 */
static void make_way_for_asan(void)
{
	struct link_map *ours = NULL;
	for (struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		const char *name = cb_file_name(map->l_name);
		if (map->l_ld == _DYNAMIC)
			ours = map;
		if (ours && (cb_after(name, "libasan.") || cb_after(name, "libclang_rt.asan")))
			ours->l_name = "linux-callblame-recorder.so";
	}
}

/* A static program passes the variables on, but its execs are not in `raw_execs`. Taking them off
 * would hide that it was not recorded itself. */
static bool parent_is_static(void)
{
	char path[sizeof("/proc/4294967295/exe")];
	const char *end = path + sizeof(path);
	char *at = cb_append(path, end, "/proc/");
	cb_append(cb_append_number(at, (uint32_t)CB_SYSCALL(getppid)), end, "/exe");
	return cb_launch_skip_reason(AT_FDCWD, path) == CB_STATIC;
}

/* glibc takes it from the second half of the kernel's random bytes. */
static void find_pointer_guard(const ElfW(auxv_t) * auxiliary)
{
	for (; auxiliary->a_type != AT_NULL; auxiliary++)
		if (auxiliary->a_type == AT_RANDOM)
			__builtin_memcpy(&cb_pointer_guard,
					 cb_pointer(auxiliary->a_un.a_val + sizeof(uintptr_t)),
					 sizeof(uintptr_t));
}

/* `value` is that of CB_RECORDER_VARIABLE. Its exec id is zeroed here, so a program that finds 0
 * has inherited the variable through an exec that bypassed libc. */
static bool join(char *value, char **environment)
{
	char path[sizeof(cb_shared->path)] = "";
	if (cb_length(value) <= CB_HEX_DIGITS)
		return false;
	const char *next = value + CB_HEX_DIGITS + 1;
	for (char *to = path; *next && *next != ':' && to + 1 < path + sizeof(path);)
		*to++ = *next++;
	if (*next != ':')
		return false;
	cb_sandbox_inherit(next + 1);
	if (!cb_shared_open(path) || !cb_threads_init() || !cb_sampling_init())
		return false;
	uint64_t exec = cb_get_hex(value);
	cb_put_hex(value, 0);
	cb_shared->raw_execs -= !exec && !parent_is_static();
	while (*environment++)
		;
	find_pointer_guard((const void *)environment);
	cb_modules_init((const void *)environment, exec);
	return true;
}

/* The library is linked to be initialised first, even before libc. */
static __attribute__((constructor)) void start(int count, char **words, char **environment)
{
	(void)count, (void)words;
	if (join((char *)cb_launch_variable(environment, CB_RECORDER_VARIABLE), environment)) {
		cb_first_environment = environment;
		cb_modules_update();
	}
	make_way_for_asan();
}
