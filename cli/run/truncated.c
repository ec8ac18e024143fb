#include "cli/run/truncated.h"

#include <signal.h>
#include <sys/mman.h>

static const struct cb_binary_cache *guarded;
static struct sigaction previous;

static void replace_page(int number, siginfo_t *info, void *context)
{
	(void)context;
	uint8_t *address = info->si_addr;
	size_t page = (size_t)getpagesize();
	CB_EACH (binary, &guarded->binaries)
		if ((uintptr_t)address - (uintptr_t)(*binary)->image < (*binary)->size &&
		    mmap(address - (uintptr_t)address % page, page, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
			return;
	sigaction(number, &previous, NULL);
	raise(number);
}

void cb_survive_truncation(const struct cb_binary_cache *files)
{
	const struct sigaction action = { .sa_sigaction = replace_page, .sa_flags = SA_SIGINFO };
	guarded = files;
	sigaction(SIGBUS, files ? &action : &previous, files ? &previous : NULL);
	/* The program has to inherit that it is ignored. */
	if (previous.sa_handler == SIG_IGN)
		sigaction(SIGBUS, &previous, NULL);
}
