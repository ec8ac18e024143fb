/* A server that does one thing for each letter on its input, and then echoes the letter.
 * With arguments, it runs those as systemd does under SystemCallFilter=@system-service. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))
#define MIB ((size_t)1 << 20)

static void *volatile last, *volatile held;
static int to_helper[2], from_helper[2];

KEEP static void leaks(void)
{
	last = malloc(100);
}

KEEP static void churns(void)
{
	free(held);
	held = malloc(1000);
}

KEEP static void in_child(void)
{
	last = malloc(MIB);
}

KEEP static void in_helper(void)
{
	last = malloc(10);
}

KEEP static void fills(void)
{
	last = memset(malloc(32 * MIB), 1, 32 * MIB);
}

KEEP static void maps(void)
{
	last = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

KEEP static void *wrapper(size_t size)
{
	void *block = malloc(size);
	if (!block)
		abort();
	return block;
}

KEEP static void wrapped(void)
{
	last = wrapper(7);
}

KEEP static void large_child(void)
{
	if (!fork()) {
		fills();
		_exit(0);
	}
	wait(NULL);
}

static void *help(void *unused)
{
	for (char letter; read(to_helper[0], &letter, 1) == 1 && letter == 'h';) {
		in_helper();
		(void)!write(from_helper[1], &letter, 1);
	}
	return unused;
}

/* With WNOWAIT the child stays a zombie. */
static void run_child(int options)
{
	pid_t child = fork();
	if (!child) {
		in_child();
		_exit(0);
	}
	waitid(P_PID, (id_t)child, &(siginfo_t){ 0 }, WEXITED | options);
}

static int run_without_ptrace(char **words)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(words[0], words);
}

int main(int count, char **words)
{
	if (count > 1)
		return run_without_ptrace(words + 1);
	pid_t helper = 0;
	if (pipe(to_helper) || pipe(from_helper))
		return 1;
	for (char letter; read(0, &letter, 1) == 1; (void)!write(1, &letter, 1)) {
		switch (letter) {
		case 'l':
			leaks();
			break;
		case 'c':
			churns();
			break;
		case 'w':
			wrapped();
			break;
		case 'm':
			maps();
			break;
		case 'F':
			fills();
			break;
		case 'L':
			large_child();
			break;
		case 'f':
		case 'z':
			run_child(letter == 'z' ? WNOWAIT : 0);
			break;
		case 'T': /* the helper is a thread */
			pthread_create(&(pthread_t){ 0 }, NULL, help, NULL);
			break;
		case 'P': /* or a process */
			if (!(helper = fork()))
				_exit(help(NULL) != NULL);
			break;
		case 'h':
			(void)!write(to_helper[1], &letter, 1);
			(void)!read(from_helper[0], &letter, 1);
			break;
		case 'q':
			(void)!write(to_helper[1], &letter, 1);
			waitpid(helper, NULL, 0);
			break;
		case 'K':
			kill(0, SIGKILL);
		}
	}
	return 0;
}
