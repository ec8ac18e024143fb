/* The registers of a thread that ptrace has stopped. Each processor has its own. */
#ifndef CALLBLAME_RECORDER_REGISTERS_H
#define CALLBLAME_RECORDER_REGISTERS_H

#include <sys/types.h>

#include "callblame/scan.h"

/* The system call that a thread was waiting in. Zero is none. */
struct cb_blocked_call {
	uint64_t number, first_argument, sp, ip;
};

/* Comes before the stop, at which arm64 has overwritten the first argument with the result. */
void cb_registers_note_call(pid_t tid, struct cb_blocked_call *ret);

/* Where a thread that is at `ip` must go on. The kernel aborts a restartable sequence only if it
 * finds the thread there as it resumes. */
uint64_t cb_leave_rseq(pid_t tid, uint64_t ip);

/* Fills in all but `is_main`. Some system calls fail with EINTR after any stop, as epoll_wait does,
 * so it also has the kernel restart those. */
bool cb_registers_read(pid_t tid, const struct cb_blocked_call *call,
		       struct cb_held_thread *thread);

/* Sets a thread up to run the scan, with signals blocked, and saves its mask. */
bool cb_registers_divert(pid_t tid, const struct cb_held_thread *thread,
			 const struct cb_scan_control *control, uint64_t *mask);

/* Undoes that, once it is stopped again. */
void cb_registers_restore(pid_t tid, const struct cb_held_thread *thread, uint64_t mask);

#endif
