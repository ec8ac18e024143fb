#include "cli/run/wait.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "callblame/say.h"
#include "cli/run/group_signals.h"
#include "cli/run/strays.h"

#define MOST_CHILDREN 1024

/* Between looks for strays. A descendant that ends within this long is also not worth a word. */
static const struct timespec nap = { .tv_nsec = CB_STRAY_INTERVAL_NS };

/* The signals that came while the program ran, and so were its own. */
static sigset_t received;

/* Children that a shell left us when it became this command, such as the reader of >(...). */
static pid_t inherited[MOST_CHILDREN];
static size_t inherited_count;

static sigset_t held_signals(void)
{
	static const int numbers[] = { SIGHUP,	SIGINT,	 SIGQUIT,  SIGTERM, SIGUSR1, SIGUSR2,
				       SIGALRM, SIGABRT, SIGWINCH, SIGPWR,  SIGPIPE, SIGCHLD };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < CB_COUNT(numbers); i++)
		sigaddset(&set, numbers[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaddset(&set, number);
	return set;
}

void cb_hold_signals(struct cb_program *program)
{
	sigset_t held = held_signals();
	sigprocmask(SIG_BLOCK, &held, &program->mask);
	/* An ignored SIGCHLD would discard the program's status. */
	program->ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
	inherited_count = cb_list_children(getpid(), getpid(), inherited, CB_COUNT(inherited));
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/* A terminal signals the whole group, the program included, except that a hangup goes to the
 * session's leader alone. */
static bool needs_passing_on(const siginfo_t *info, pid_t program, struct cb_group_signals *group)
{
	if (info->si_signo == SIGCHLD || info->si_signo == SIGPIPE)
		return false;
	bool to_group = cb_signal_was_for_group(group, info->si_signo);
	if (info->si_code == SI_KERNEL)
		return info->si_signo == SIGHUP && getsid(0) == getpid();
	return info->si_pid != program && !(to_group && getpgid(program) == getpgrp());
}

static bool take_signal(sigset_t wanted, siginfo_t *info, const struct timespec *limit)
{
	int number = sigtimedwait(&wanted, info, limit);
	return number > 0 && !sigaddset(&received, number);
}

/* A signal that ended the program must not end us as well before the tables are out. */
static void discard_signals(sigset_t set)
{
	while (take_signal(set, NULL, &(struct timespec){ 0 }))
		;
}

/* `timeout` signals us and then our group, and the program can end between the two. */
void cb_release_signals(const struct cb_program *program)
{
	discard_signals(received);
	sigprocmask(SIG_SETMASK, &program->mask, NULL);
}

static bool is_inherited(pid_t pid)
{
	for (size_t i = 0; i < inherited_count; i++)
		if (inherited[i] == pid)
			return true;
	return false;
}

/* Orphans come to the main thread. An inherited child's were never part of the run. */
static void look_for_strays(pid_t program, pid_t helper, struct cb_reaping *reaping)
{
	if (!reaping || *reaping->stray || !cb_strays_are_due())
		return;
	pid_t roots[MOST_CHILDREN] = { program };
	size_t count =
		inherited_count ? 1 : cb_list_children(getpid(), getpid(), roots, CB_COUNT(roots));
	for (size_t i = 0; i < count; i++)
		roots[i] = roots[i] == helper ? 0 : roots[i];
	cb_strays_find(roots, count, reaping->stray, sizeof(reaping->stray));
}

static void state_ending(struct cb_reaping *reaping, pid_t pid, int status)
{
	if (reaping && WIFEXITED(status))
		cb_exit_reaped(reaping, (uint32_t)pid, WEXITSTATUS(status), 0);
}

/* Reaps the orphans that have ended, and returns how many are left. */
static size_t reap_orphans(pid_t program, pid_t helper, struct cb_reaping *reaping)
{
	for (;;) {
		pid_t children[MOST_CHILDREN];
		size_t count = cb_list_children(getpid(), getpid(), children, CB_COUNT(children)),
		       left = 0, reaped = 0;
		for (pid_t *child = children; child < children + count; child++) {
			if (*child == program || *child == helper || is_inherited(*child))
				continue;
			int status;
			if (waitpid(*child, &status, WNOHANG | __WALL) <= 0) {
				left++;
				continue;
			}
			reaped++;
			/* An inherited child's orphans were never part of the run. */
			state_ending(inherited_count ? NULL : reaping, *child, status);
		}
		/* One that has ended may have left us its own. */
		if (!reaped)
			return left;
	}
}

static void wait_for_orphans(const char *name, struct cb_reaping *reaping, struct cb_ending *ending)
{
	sigset_t held = held_signals();
	bool said = false;
	for (siginfo_t info; (ending->left = reap_orphans(0, 0, reaping));) {
		look_for_strays(0, 0, reaping);
		if (take_signal(held, &info, &nap)) {
			if (info.si_signo == SIGINT || info.si_signo == SIGTERM ||
			    info.si_signo == SIGHUP || info.si_signo == SIGQUIT)
				break;
		} else if (!said) {
			cb_say("%s has ended; waiting for %zu %s that it started (Ctrl-C reports "
			       "now)",
			       cb_basename(name), ending->left,
			       ending->left == 1 ? "process" : "processes");
			said = true;
		}
	}
}

struct cb_error *cb_wait_for_program(struct cb_child *program, struct cb_reaping *reaping,
				     struct cb_ending *ret)
{
	sigset_t held = held_signals();
	struct cb_group_signals group;
	cb_group_signals_init(&group);
	/* A scan for lost blocks stops the program with ptrace, which waitpid() reports. */
	for (siginfo_t info;
	     !waitpid(program->pid, &ret->status, WNOHANG) || WIFSTOPPED(ret->status);) {
		look_for_strays(program->pid, group.helper.pid, reaping);
		if (!take_signal(held, &info, &nap))
			continue;
		if (info.si_signo == SIGCHLD)
			reap_orphans(program->pid, group.helper.pid, reaping);
		if (info.si_signo == SIGINT || info.si_signo == SIGTERM)
			ret->stopped_by = info.si_signo;
		if (needs_passing_on(&info, program->pid, &group))
			kill(program->pid, info.si_signo);
	}
	state_ending(reaping, program->pid, ret->status);
	program->pid = 0;
	cb_group_signals_deinit(&group);
	wait_for_orphans(program->name, reaping, ret);
	discard_signals(held);
	return NULL;
}

struct cb_error *cb_note_ending(struct cb_profile *profile, const char *name,
				const struct cb_ending *ending)
{
	if (ending->left)
		CB_TRY(cb_profile_note(
			profile, CB_ENDED,
			"children of the program still ran when the wait was ended"));
	int signal = WIFSIGNALED(ending->status) ? WTERMSIG(ending->status) : 0;
	struct cb_error *failure = cb_child_failure(name, ending->status);
	if (!failure && ending->stopped_by)
		return cb_profile_note(profile, CB_ENDED, "%s ended after signal %d (%s)", name,
				       ending->stopped_by, strsignal(ending->stopped_by));
	if (!failure || failure == &cb_no_memory)
		return failure;
	/* That is how a server is meant to end, and nothing is missing. */
	bool stopped = signal ? signal == SIGINT || signal == SIGTERM : ending->stopped_by;
	struct cb_error *err =
		cb_profile_note(profile, stopped ? CB_ENDED : CB_LOSS, "%s", failure->message);
	cb_error_free(failure);
	return err;
}
