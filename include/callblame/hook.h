/* What the command tells the recorder about each function that it hooks. */
#ifndef CALLBLAME_HOOK_H
#define CALLBLAME_HOOK_H

#include <stdbool.h>
#include <stdint.h>

/* What the recorder does at a hooked function's entry, besides counting it. */
enum cb_role {
	CB_ROLE_NONE,
	CB_ROLE_NEW,	  /* returns a block, perhaps from another allocator that counts too */
	CB_ROLE_MALLOC,	  /* returns a block */
	CB_ROLE_MEMALIGN, /* stores it through its first argument */
	CB_ROLE_REALLOC,  /* frees its first argument, and returns a block */
	CB_ROLE_FREE,
	CB_ROLE_DELETE,	      /* as FREE, perhaps through another that counts too */
	CB_ROLE_INSTRUMENTED, /* its first argument is a function that was entered */
	CB_ROLE_LOADER,	      /* the list of modules may have changed */
	CB_ROLE_START,	      /* the program itself is about to start */
	CB_ROLE_EXECVE,
	CB_ROLE_EXECVEAT,
	CB_ROLE_FEXECVE,
	CB_ROLE_SYSCALL,
};

struct cb_hook {
	uint64_t key; /* of the function's node */
	uint8_t role;
	bool counted;
	uint8_t size_argument, count_argument; /* from 1, or 0 */
	bool copies_string; /* the size is that of the first argument's string, up to any `size` */
	uint8_t spare_bits; /* above a narrow size, which may hold anything */
	uint16_t function_size; /* or less */
};

#endif
