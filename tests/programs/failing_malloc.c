/* For LD_PRELOAD: fails the first allocation from the FAIL_SITE-th distinct call site in
 * callblame, and then creates the file that FAIL_MARK names. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

/* A site is FAIL_FRAMES of callblame's frames, since the innermost are helpers that all share. */
static long frames_in_a_site = 3;

static uintptr_t sites[4096];
static long site_count, wanted;
static _Thread_local bool busy __attribute__((tls_model("initial-exec")));

static void __attribute__((constructor)) start(void)
{
	const char *site = getenv("FAIL_SITE");
	wanted = site ? strtol(site, NULL, 10) : 0;
	const char *frames = getenv("FAIL_FRAMES");
	frames_in_a_site = frames ? strtol(frames, NULL, 10) : frames_in_a_site;
	unsetenv("LD_PRELOAD");
}

struct site {
	uintptr_t hash;
	long ours, frames;
};

/* Stops with no hash if the allocation is the host's own, or the host's on behalf of the plugin, or
 * the loader's, which aborts if it gets no room for a library's thread-local data. */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	struct site *site = data;
	struct dl_find_object object;
	uintptr_t address = _Unwind_GetIP(context);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	if (_dl_find_object((void *)address, &object))
		return _URC_END_OF_STACK;
	const char *file = object.dlfo_link_map->l_name;
	file = *file ? basename(file) : program_invocation_short_name;
	if (!strncmp(file, "callblame", 9)) {
		site->hash = site->hash * 31 + address;
		site->ours++;
	} else if (!site->ours && (!strncmp(file, "libpython", 9) || !strncmp(file, "uftrace", 7) ||
				   !strncmp(file, "perf", 4) || !strncmp(file, "ld-", 3))) {
		return _URC_END_OF_STACK;
	}
	return site->ours < frames_in_a_site && ++site->frames < 16 ? _URC_NO_REASON
								    : _URC_END_OF_STACK;
}

static bool should_fail(void)
{
	if (busy || site_count >= wanted)
		return false;
	busy = true;
	struct site found = { 0 };
	_Unwind_Backtrace(add_frame, &found);
	uintptr_t site = found.hash;
	busy = false;
	for (long i = 0; i < site_count; i++)
		site = sites[i] == site ? 0 : site;
	if (!site)
		return false;
	sites[site_count++] = site;
	if (site_count < wanted)
		return false;
	const char *mark = getenv("FAIL_MARK");
	if (mark)
		close(creat(mark, 0600));
	errno = ENOMEM;
	return true;
}

#define FAILING(name, parameters, arguments)                                                       \
	void *name parameters                                                                      \
	{                                                                                          \
		static void *(*real)parameters;                                                    \
		if (!real)                                                                         \
			real = dlsym(RTLD_NEXT, #name);                                            \
		return should_fail() ? NULL : real arguments;                                      \
	}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
FAILING(malloc, (size_t size), (size))
FAILING(calloc, (size_t count, size_t size), (count, size))
FAILING(realloc, (void *old, size_t size), (old, size))
FAILING(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
