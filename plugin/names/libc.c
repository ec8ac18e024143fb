#include "callblame/libc.h"

#include "callblame/function.h"
#include "callblame/runtime.h"

struct cb_module cb_module_at(const char *path)
{
	static const char *const loaders[] = { "ld-linux", "ld-musl", "ld-2.",
					       "ld.so",	   "ld64.so", NULL };
	static const char *const libc[] = {
		"libc.so",  "libc-2.",	    "libpthread.so", "libpthread-2.", "libdl.so",
		"libdl-2.", "libresolv.so", "libresolv-2.",  "libnss_",	      NULL,
	};
	const char *file = cb_basename(path);
	return (struct cb_module){ path, .runtime = cb_module_is_runtime(path),
				   .libc = cb_prefix_among(file, libc) || strstr(path, "/gconv/"),
				   .loader = cb_prefix_among(file, loaders) };
}

/* Its set-up has a name only where libstdc++ has its symbols. */
bool cb_is_exception_pool(const char *function, uint64_t size)
{
	return (size == CB_EXCEPTION_POOL_BYTES || size == CB_EXCEPTION_POOL_BYTES + 1024) &&
	       (strstr(function, "eh_alloc") || strstr(function, "pool::pool") ||
		strstr(function, "+0x"));
}
