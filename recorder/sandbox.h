/* Keeps the recorder's system calls within the program's seccomp filters, which may kill for any
 * other. cb_syscall() runs a copy of the filters first, and fails with CB_FORBIDDEN if they object.
 * One thread's filter is taken to hold for all. */
#ifndef CALLBLAME_RECORDER_SANDBOX_H
#define CALLBLAME_RECORDER_SANDBOX_H

#include <linux/filter.h>

#include "recorder/shared.h"

/* The filters as text, in which an exec passes them on: hex instructions, and a comma after each
 * filter. */
const char *cb_sandbox_filters(void);

/* Takes on the filters that the program was started under. */
void cb_sandbox_inherit(const char *text);

/* Comes before a filter is installed; NULL is strict mode. Returns the copy, or NULL. */
char *cb_sandbox_add(const struct sock_fprog *filter);

/* For a copy whose filter the kernel did not accept. */
void cb_sandbox_withdraw(char *copy);

bool cb_sandbox_allows(long number, const long arguments[6]);

#endif
