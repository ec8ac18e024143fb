/* What the runtimes allocate in every program. */
#ifndef CALLBLAME_LIBC_H
#define CALLBLAME_LIBC_H

#include <stdbool.h>
#include <stdint.h>

/* libstdc++'s reserve for exceptions, up to gcc 12. It has been a kilobyte larger since. */
#define CB_EXCEPTION_POOL_BYTES 72704

/* Whether a function's allocation of this size can be that reserve. */
bool cb_is_exception_pool(const char *function, uint64_t size);

#endif
