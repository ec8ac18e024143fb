/* A function and the module that holds it: what a pattern is matched against. */
#ifndef CALLBLAME_FUNCTION_H
#define CALLBLAME_FUNCTION_H

#include <stdbool.h>
#include <stdint.h>

struct cb_name;

/* A program or a library. Within a profile, equal modules are equal pointers. */
struct cb_module {
	const char *path;     /* or only a library's name */
	const char *build_id; /* in lower-case hex, or NULL */
	/* Its kind. One that is none of these is the program's own. */
	bool runtime; /* a standard library or an allocator, which blame passes through */
	bool libc;    /* libc or a library that comes with it, such as libpthread or libnss_dns */
	bool loader;
	bool searched;		  /* see cb_module_open() */
	int64_t jit_since;	  /* see cb_jit_module(); 0 in any other */
	struct cb_binary *binary; /* NULL if its file is gone, unreadable or another build */
};

/* A module that is in no table, with the kind that its path shows. */
struct cb_module cb_module_at(const char *path);

/* Whatever is not known is 0 or NULL. Has no padding: its bytes are its key. */
struct cb_function {
	const struct cb_name *name;	/* from cb_profile_name() */
	const struct cb_module *module; /* from cb_profile_module() */
	const char *file;		/* its source file, from cb_profile_text() */
	uint64_t start;			/* of its symbol, within the module */
	uint32_t has_start;
	uint32_t line; /* of its definition */
};

#endif
