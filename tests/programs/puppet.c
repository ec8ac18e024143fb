/* Allocates five times in `first`, then does what its first argument says. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALLOCATOR(name, count)                                                                     \
	static __attribute__((noinline)) void *name(void *result)                                  \
	{                                                                                          \
		for (int i = 0; i < (count); i++)                                                  \
			kept = malloc(10);                                                         \
		return result;                                                                     \
	}

static void *volatile kept;
static volatile sig_atomic_t received;

ALLOCATOR(first, 5)
ALLOCATOR(in_thread, 4)
ALLOCATOR(in_child, 3)
ALLOCATOR(last, 2)

/* Defined in puppet_library.c. */
void library_entry(void) __attribute__((weak));

static __attribute__((noinline)) void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		last(NULL);
	kept = NULL;
}

static void receive(int number)
{
	received = number;
}

/* Creates the file "ready", then waits for a signal, which it survives if it `handles` it. */
static void await_signal(int handles)
{
	const int numbers[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1 };
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		signal(numbers[i], handles ? receive : SIG_DFL);
	fclose(fopen("ready", "w"));
	for (int left = 2000; !received && left; left--)
		usleep(10000);
	usleep(100000);
	last(NULL);
	printf("received %d\n", received);
}

static void await_end(pid_t pid)
{
	for (int left = 2000; !kill(pid, 0) && left; left--)
		usleep(10000);
}

/* Leaves a child, which is ready once this process has been reaped, and outlives the reaper. */
static void leave_orphan(void)
{
	pid_t parent = getpid(), reaper = getppid();
	if (fork())
		return;
	await_end(parent);
	fclose(fopen("ready", "w"));
	await_end(reaper);
	_exit(0);
}

static void start_family(char *self)
{
	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	if (!fork()) {
		in_child(NULL);
		execl(self, self, "exit", "0", NULL);
	}
	wait(NULL);
}

static void echo(char **words)
{
	for (; *words; words++)
		printf("[%s]", *words);
	for (int byte; (byte = getchar()) != EOF;)
		putchar(byte);
}

static void show_state(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	for (char line[256]; status && fgets(line, sizeof(line), status);)
		if (!strncmp(line, "SigBlk", 6) || !strncmp(line, "SigIgn", 6))
			/* Signals from 32 on are libc's own. */
			printf("%.6s %llx\n", line, strtoull(line + 7, NULL, 16) & 0x7fffffff);
	printf("PATH=%s\n", getenv("PATH"));
}

int main(int argc, char **argv)
{
	first(NULL);
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "echo"))
		echo(argv + 2);
	else if (!strcmp(mode, "state"))
		show_state();
	else if (!strcmp(mode, "exit"))
		return (int)strtol(argv[2], NULL, 10);
	else if (!strcmp(mode, "crash"))
		raise(SIGSEGV);
	else if (!strcmp(mode, "handle") || !strcmp(mode, "wait"))
		await_signal(*mode == 'h');
	else if (!strcmp(mode, "orphan"))
		leave_orphan();
	else if (!strcmp(mode, "family"))
		start_family(argv[0]);
	else if (!strcmp(mode, "deep"))
		descend(3000);
	else if (!strcmp(mode, "library"))
		library_entry();
	else if (!strcmp(mode, "dlopen"))
		((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "library_entry"))();
	return 0;
}
