/* The ways in which a program starts another, and in which it ends. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "callers.h"

CALLER(in_parent, 5, 8)
CALLER(in_child, 1000, 8)

static char *no_variables[] = { NULL };

/* The second argument, or else this program again. */
static char **child_words(void)
{
	static char *words[] = { NULL, "child", NULL };
	words[0] = arguments[2] ? arguments[2] : arguments[0];
	return words;
}

static void child(void)
{
	in_child();
}

#define STARTS(name, start, ...)                                                                   \
	static void name(void)                                                                     \
	{                                                                                          \
		char **words = child_words();                                                      \
		(void)words;                                                                       \
		in_parent();                                                                       \
		if (!(start)) {                                                                    \
			__VA_ARGS__;                                                               \
			_exit(0);                                                                  \
		}                                                                                  \
		wait(NULL);                                                                        \
	}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): the point */
STARTS(forks, fork(), in_child())
#ifdef SYS_fork
STARTS(forks_unannounced, syscall(SYS_fork), in_child())
#else
STARTS(forks_unannounced, syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), in_child())
#endif
STARTS(execs, fork(), execv(words[0], words))
STARTS(execs_bare, fork(), execle(words[0], words[0], words[1], NULL, no_variables))
STARTS(clears_variables, fork(), clearenv(), execvp(words[0], words))
STARTS(execs_descriptor, fork(), fexecve(open(words[0], O_RDONLY), words, no_variables))
STARTS(execs_by_number, fork(), syscall(SYS_execve, words[0], words, no_variables))
STARTS(vforks, vfork(), execve("/absent", words, environ), execve(words[0], words, no_variables))
STARTS(spawns, !posix_spawn(&(pid_t){ 0 }, words[0], NULL, NULL, words, no_variables), abort())
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

static void uses_shell(void)
{
	char command[512];
	snprintf(command, sizeof(command), "exec '%s' child", child_words()[0]);
	in_parent();
	clearenv();
	if (system(command))
		abort();
}

static void many_children(void)
{
	for (int i = 0; i < 300; i++)
		forks();
}

/* It goes on once there is a file "go". */
static void becomes_daemon(void)
{
	in_parent();
	if (daemon(1, 1))
		abort();
	for (int fd = 0; fd < 1024; fd++)
		close(fd);
	for (int left = 6000; access("go", F_OK) && left; left--)
		usleep(10000);
	in_child();
}

static void exits_at_once(void)
{
	in_parent();
	_exit(0);
}

static void is_killed(void)
{
	in_parent();
	raise(SIGKILL);
}

/* Kills its parent, and then does all that needs one. */
static void outlives_callblame(void)
{
	in_parent();
	kill(getppid(), SIGKILL);
	usleep(100000);
	execs();
	forks();
	say("carried on");
}

MAIN(MODE(child), MODE(forks), MODE(forks_unannounced), MODE(execs), MODE(execs_bare),
     MODE(clears_variables), MODE(execs_descriptor), MODE(execs_by_number), MODE(vforks),
     MODE(spawns), MODE(uses_shell), MODE(many_children), MODE(becomes_daemon), MODE(exits_at_once),
     MODE(is_killed), MODE(outlives_callblame))
