/* The registers of a thread that ptrace has stopped. Each processor has its own. */
#ifndef CALLBLAME_RECORDER_REGISTERS_H
#define CALLBLAME_RECORDER_REGISTERS_H

#include <sys/types.h>

#include "callblame/scan.h"

/* Fills in all but `is_main`. Some system calls fail with EINTR after any stop, as epoll_wait does,
 * so it also has the kernel restart those. */
bool cb_registers_read(pid_t tid, struct cb_held_thread *thread);

/* Sets a thread up to run the scan, with signals blocked, and saves its mask. */
bool cb_registers_divert(pid_t tid, const struct cb_held_thread *thread,
			 const struct cb_scan_control *control, uint64_t *mask);

/* Undoes that, once it is stopped again. */
void cb_registers_restore(pid_t tid, const struct cb_held_thread *thread, uint64_t mask);

#endif
