#include "recorder/group_kill.h"

#include <signal.h>

#include "recorder/shared.h"

/* The command may be stopped, and the program must get its way in the end. */
#define LONGEST_WAIT (UINT64_C(30) * CB_NAPS_A_SECOND)

/* In another PID namespace, a group that began outside it has the number 0. */
static bool reaches_command(int32_t pid)
{
	long group = pid ? -(long)pid : CB_SYSCALL(getpgid, 0);
	return pid == -1 || !group || group == cb_shared->saving_group;
}

CB_COLD void cb_before_kill(int32_t pid, int signal)
{
	if (signal != SIGKILL || !cb_shared->saving_group || !reaches_command(pid))
		return;
	cb_shared->save_wanted = true;
	cb_shared_wait_for(&cb_shared->save_wanted, true, LONGEST_WAIT);
}
