/* Under LeakSanitizer, time_scan() scans for lost blocks and prints "for N ms". Otherwise it prints
 * the pid, and waits for a snapshot. As a program, it first builds a long list. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer's interface */
int __lsan_do_recoverable_leak_check(void) __attribute__((weak));
void time_scan(void);

static double milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void time_scan(void)
{
	double began = milliseconds();
	if (__lsan_do_recoverable_leak_check) {
		__lsan_do_recoverable_leak_check();
		dprintf(STDOUT_FILENO, "for %.1f ms\n", milliseconds() - began);
		_exit(0);
	}
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	pause();
}

static void *volatile list;

int main(int count, char **words)
{
	for (long left = count > 1 ? strtol(words[1], NULL, 10) : 0; left--;) {
		void **node = malloc(2 * sizeof(*node));
		*node = list;
		list = node;
	}
	time_scan();
}
