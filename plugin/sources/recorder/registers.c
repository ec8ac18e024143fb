#include "sources/recorder/registers.h"

#include <sys/ptrace.h>

#include "sources/recorder/system.h"

#define GET_RSEQ_CONFIGURATION 0x420f

uint64_t cb_leave_rseq(pid_t tid, uint64_t ip)
{
	uint64_t area[3] = { 0 }, section = 0, words[4] = { 0 }; /* flags, start, length, abort */
	if (CB_SYSCALL(ptrace, GET_RSEQ_CONFIGURATION, tid, sizeof(area), area) > 0 && area[0])
		CB_SYSCALL(ptrace, PTRACE_PEEKDATA, tid, area[0] + sizeof(*area), &section);
	for (size_t i = 1; section && i < 4; i++)
		CB_SYSCALL(ptrace, PTRACE_PEEKDATA, tid, section + i * sizeof(*words), &words[i]);
	return ip - words[1] < words[2] ? words[3] : ip;
}

#if !defined(__x86_64__) && !defined(__aarch64__)
/* Other machines have no recorder, and so never get here. */
void cb_registers_note_call(pid_t tid, struct cb_blocked_call *ret)
{
	(void)tid, (void)ret;
}

bool cb_registers_read(pid_t tid, const struct cb_blocked_call *call, struct cb_held_thread *thread)
{
	(void)tid, (void)call, (void)thread;
	return false;
}

bool cb_registers_divert(pid_t tid, const struct cb_held_thread *thread,
			 const struct cb_scan_control *control, uint64_t *mask)
{
	(void)tid, (void)thread, (void)control, (void)mask;
	return false;
}

void cb_registers_restore(pid_t tid, const struct cb_held_thread *thread, uint64_t mask)
{
	(void)tid, (void)thread, (void)mask;
}
#endif
