#include "cli/run/group_signals.h"

#include <fcntl.h>
#include <spawn.h>

#include "sources/recorder/proc.h"

/* It is another program, so that `pkill callblame` does not reach it. */
static void start_helper(struct cb_group_signals *group)
{
	sigset_t all;
	sigfillset(&all);
	int ends[2] = { -1, -1 };
	posix_spawnattr_t attributes;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawn_file_actions_init(&actions);
	if (pipe2(ends, O_CLOEXEC) ||
	    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO) ||
	    posix_spawn(&group->helper.pid, "/bin/cat", &actions, &attributes,
			(char *[]){ "cat", NULL }, (char *[]){ NULL }))
		group->helper.pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	cb_close_guard(&ends[0]);
	group->lifeline = ends[1];
}

void cb_group_signals_init(struct cb_group_signals *group)
{
	*group = (struct cb_group_signals){ 0 };
	start_helper(group);
}

/* The kernel signals a group's newest members first, so the helper has it before we do. Nothing
 * clears a pending signal from outside, so the helper is replaced. */
bool cb_signal_was_for_group(struct cb_group_signals *group, int number)
{
	uint64_t pending = 0, bit = UINT64_C(1) << (number - 1);
	if (group->helper.pid && cb_proc_status(group->helper.pid, "ShdPnd:", 16, &pending) &&
	    pending) {
		cb_group_signals_deinit(group);
		start_helper(group);
	}
	pending |= group->pending;
	group->pending = pending & ~bit;
	return pending & bit;
}

void cb_group_signals_deinit(struct cb_group_signals *group)
{
	cb_child_deinit(&group->helper);
	cb_close_guard(&group->lifeline);
}
