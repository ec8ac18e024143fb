/* The two moments at which the preload sets to work: before uftrace starts, and after. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/preload.h"

/* The list is used up, since a program that ours executes must inherit what ours has chosen. */
static void ignore_signals(void)
{
	char *list = getenv(CB_PRELOAD_IGNORED);
	if (!list)
		return;
	for (char *at = list; *at; at += !!*at)
		signal((int)strtol(at, &at, 10), SIG_IGN);
	*list = '\0';
}

/* Constructors run in the reverse of the order of loading, so this one precedes uftrace's. */
static __attribute__((constructor)) void before_uftrace(void)
{
	/* uftrace's own process loads us too. */
	const char *loaded = getenv("LD_PRELOAD");
	if (!loaded || !strstr(loaded, "libmcount"))
		return;
	ignore_signals();
#ifdef __x86_64__
	cb_relink(cb_choose_thread_exit);
	cb_make_room();
#endif
}

/* uftrace passes its log on by descriptor number, which a later program may have closed or put to
 * another use. The entries are spoilt in place, since the program may look past their end. */
static void end_logging(void)
{
	for (char **entry = environ; *entry; entry++)
		if (!strncmp(*entry, "UFTRACE_LOGFD=", strlen("UFTRACE_LOGFD=")) ||
		    !strncmp(*entry, "UFTRACE_DEBUG", strlen("UFTRACE_DEBUG")))
			**entry = '_';
}

typedef int starter(void *entry, int argc, char **argv, void *init, void *fini, void *loader_fini,
		    void *stack_end);

/* The program calls this after the constructors of all libraries, and before its own. */
EXPORTED starter cb_start __asm__("__libc_start_main");
int cb_start(void *entry, int argc, char **argv, void *init, void *fini, void *loader_fini,
	     void *stack_end)
{
	end_logging();
#ifdef __x86_64__
	cb_restore_headers();
	cb_relink(cb_choose_stand_in);
	if (getenv(CB_PRELOAD_NO_EXITS))
		cb_relink(cb_choose_hook);
#endif
	starter *real = dlsym(RTLD_NEXT, "__libc_start_main");
	return real(entry, argc, argv, init, fini, loader_fini, stack_end);
}
