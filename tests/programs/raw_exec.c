/* raw_exec COUNT PROGRAM...: executes it so many times with a syscall instruction of its own, and
 * with an empty ENVIRONMENT. With a COUNT of -1 it replaces itself. WAIT says how it reaps, and
 * FORK how it forks. NUMBER is another system call to make in place of the exec. */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static inline __attribute__((always_inline)) long raw(long number, long a, void *b, long c)
{
#ifdef __aarch64__
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = (long)b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = 0, x8 __asm__("x8") = number;
	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8) : "memory");
	return x0;
#else
	register long r10 __asm__("r10") = 0;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10)
			 : "rcx", "r11", "memory");
	return number;
#endif
}

#define BY_WAIT (wait(NULL) > 0)
#define BY_WAITID (!waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED))
#define BY_SYSCALL (syscall(SYS_wait4, -1, NULL, 0, NULL) > 0)
#define BY_NOBODY true
#define BY_IGNORING (signal(SIGCHLD, SIG_IGN) != SIG_ERR)
#define BY_INSTRUCTION (raw(SYS_wait4, -1, NULL, 0) > 0)
#define RAW_FORK() raw(SYS_clone, SIGCHLD, NULL, 0)
#ifndef NUMBER
#define NUMBER SYS_execve
#endif
#ifndef ENVIRONMENT
#define ENVIRONMENT NULL
#endif
#ifndef FORK
#define FORK fork
#endif
#ifndef WAIT
#define WAIT BY_WAIT
#endif

volatile long variable = SYS_execve;

int main(int count, char **words)
{
	static void *volatile sink;
	free(sink = malloc(1));
	/* Here execve's number is only an argument. */
	raw(SYS_write, -1, words, SYS_execve);
	for (long left = count > 2 ? strtol(words[1], NULL, 10) : 0; left; left--) {
		if (left < 0 || !FORK())
			_exit((int)raw(NUMBER, (long)words[2], words + 2, (long)(ENVIRONMENT)));
		if (!WAIT)
			return 1;
	}
	return 0;
}
