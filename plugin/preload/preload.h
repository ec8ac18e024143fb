/* What the parts of callblame-preload.so share. `callblame run` loads it into the traced program,
 * after uftrace's libmcount, to mend what uftrace gets wrong on x86-64. uftrace must not record its
 * calls, so they avoid the PLT; but mcount's do not, as uftrace hooks the GOT of a file with none.
 */
#ifndef CALLBLAME_PRELOAD_PRIVATE_H
#define CALLBLAME_PRELOAD_PRIVATE_H

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

#include "callblame/preload.h"

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define PER_THREAD __attribute__((tls_model("initial-exec"))) _Thread_local

/* The definition of `name` that the loader finds from `handle`, looked up once. */
#define FOUND(handle, name)                                                                        \
	({                                                                                         \
		static void *_Atomic found;                                                        \
		if (!found)                                                                        \
			found = dlsym(handle, name);                                               \
		(void *)found;                                                                     \
	})
/* The function that ours of the same name hides. */
#define REAL(function) ((typeof(&(function)))FOUND(RTLD_NEXT, #function))

/* The loader gives addresses as numbers. */
static inline void *cb_pointer(uintptr_t address)
{
	return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

uintptr_t cb_page_of(uintptr_t address);
const ElfW(Phdr) * cb_segment_at(const struct dl_phdr_info *file, uintptr_t address);

/* Whether a file is libc's, uftrace's or ours. */
bool cb_is_left_alone(const char *path);

/* The first is called before uftrace starts, and the second after. */
void cb_make_room(void);
void cb_restore_headers(void);

/* A word in which the loader has put the address of a function from another file. */
struct cb_link {
	const char *name;
	void **place;
	enum { CB_LINK_PLT, CB_LINK_GOT, CB_LINK_DATA } kind;
};

/* Offers each link of the files that are not left alone, and stores any answer but NULL. */
void cb_relink(void *(*choose)(const struct cb_link *link));

/* Each chooses for cb_relink(): the first before uftrace has started, the others after. */
void *cb_choose_thread_exit(const struct cb_link *link);
void *cb_choose_hook(const struct cb_link *link);
void *cb_choose_stand_in(const struct cb_link *link);

/* Reports the exit of the innermost instrumented call, if a landing at `stack` has ended it. */
bool cb_end_hook(uintptr_t stack);

#endif
