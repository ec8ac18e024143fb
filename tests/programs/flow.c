/* Ways for control to flow that mislead a shadow stack: flow SCENARIO [ARG...].
 * Every scenario calls watched() a known number of times from known functions. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;

static void watched(void)
{
}

#define CALL_WATCHED(times)                                                                        \
	for (int call = 0; call < (times); call++)                                                 \
	watched()

static void wait_for_children(void)
{
	while (wait(NULL) > 0)
		continue;
}

static void in_two_threads(void *(*first)(void *), void *(*second)(void *))
{
	pthread_t threads[2];
	pthread_create(&threads[0], NULL, first, NULL);
	pthread_create(&threads[1], NULL, second, NULL);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void *left_thread(void *unused)
{
	CALL_WATCHED(60000);
	return unused;
}

static void *right_thread(void *unused)
{
	CALL_WATCHED(50000);
	return unused;
}

static void threads(void)
{
	in_two_threads(left_thread, right_thread);
	CALL_WATCHED(1);
}

/* These two fork at one depth, so only the right call gives a child the right caller. */
static void fork_a(void)
{
	if (!fork()) {
		CALL_WATCHED(2);
		_exit(0);
	}
}

static void fork_b(void)
{
	if (!fork()) {
		CALL_WATCHED(3);
		exit(0);
	}
}

static void fork_and_return(void)
{
	if (fork())
		wait_for_children();
}

static void fork_deeper(void)
{
	fork_and_return();
	CALL_WATCHED(1);
}

static void forks(void)
{
	for (int i = 0; i < 10; i++) {
		fork_a();
		fork_b();
	}
	fork_deeper();
	CALL_WATCHED(4);
}

static void *left_forker(void *unused)
{
	fork_a();
	return unused;
}

static void *right_forker(void *unused)
{
	fork_b();
	return unused;
}

static void *idle(void *unused)
{
	return unused;
}

/* One at a time: a child that is forked while another thread records can deadlock in uftrace. */
static void thread_forks(void)
{
	for (int i = 0; i < 6; i++) {
		pthread_t thread;
		pthread_create(&thread, NULL,
			       i == 0  ? idle
			       : i % 2 ? left_forker
				       : right_forker,
			       NULL);
		pthread_join(thread, NULL);
	}
	wait_for_children();
}

static void after_exec(void)
{
	CALL_WATCHED(5);
}

static void execs(void)
{
	if (!vfork()) { /* NOLINT: vfork is what this tests */
		execl(arguments[0], arguments[0], "after_exec", NULL);
		_exit(1);
	}
	wait_for_children();
	CALL_WATCHED(2);
	execl(arguments[0], arguments[0], "after_exec", NULL);
}

static void try_exec(void)
{
	execl("/no/such/program", "none", NULL);
	CALL_WATCHED(3);
}

static void failed_exec(void)
{
	try_exec();
	CALL_WATCHED(2);
}

static jmp_buf outer_point, inner_point;

static void jump_from(int depth, jmp_buf point)
{
	if (depth > 0)
		jump_from(depth - 1, point);
	if (depth == 0)
		longjmp(point, 1);
}

static void catches_inner(void)
{
	if (!setjmp(inner_point))
		jump_from(3, inner_point);
	CALL_WATCHED(2);
	jump_from(3, outer_point);
}

static void catches_outer(void)
{
	if (!setjmp(outer_point))
		catches_inner();
	CALL_WATCHED(3);
}

static void jumps(void)
{
	catches_outer();
	catches_outer();
	CALL_WATCHED(1);
}

static void many_jumps(void)
{
	for (int i = 0; i < 1500; i++)
		catches_outer();
}

static void handler(int number)
{
	CALL_WATCHED(number == SIGUSR1 ? 2 : 0);
}

static void signals(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	CALL_WATCHED(1);
}

static void *leaves_early(void *unused)
{
	CALL_WATCHED(2);
	pthread_exit(unused);
}

static void thread_exit(void)
{
	in_two_threads(leaves_early, leaves_early);
	CALL_WATCHED(1);
}

static void crash(void)
{
	CALL_WATCHED(3);
	raise(SIGSEGV);
}

static void bottom(void)
{
	CALL_WATCHED(2);
}

static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		bottom();
	CALL_WATCHED(1);
}

static void deep(void)
{
	descend(2500);
	CALL_WATCHED(1);
}

static void deep_jump(void)
{
	if (!setjmp(outer_point))
		jump_from(2500, outer_point);
	CALL_WATCHED(1);
}

static int compare(const void *a, const void *b)
{
	CALL_WATCHED(1);
	return *(const int *)a - *(const int *)b;
}

static void callback(void)
{
	int two[] = { 2, 1 };
	qsort(two, 2, sizeof(*two), compare);
}

/* Each library is closed before the next, which then takes its address. */
static void libraries(void)
{
	for (char **path = arguments + 2; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);
		void (*entry)(void (*)(void)) = library ? dlsym(library, "library_entry") : NULL;
		if (!entry)
			abort();
		entry(watched);
		dlclose(library);
	}
}

static void pause_here(void)
{
}

static void resume_here(void)
{
	CALL_WATCHED(1);
}

static void before_pause(void)
{
	CALL_WATCHED(2);
	pause_here();
}

static void after_pause(void)
{
	resume_here();
}

static void pauses(void)
{
	before_pause();
	after_pause();
}

#define SCENARIO(name)                                                                             \
	{                                                                                          \
#name, name                                                                        \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(threads),    SCENARIO(forks),	    SCENARIO(thread_forks),
		SCENARIO(execs),      SCENARIO(after_exec), SCENARIO(failed_exec),
		SCENARIO(jumps),      SCENARIO(signals),    SCENARIO(thread_exit),
		SCENARIO(crash),      SCENARIO(deep),	    SCENARIO(deep_jump),
		SCENARIO(callback),   SCENARIO(libraries),  SCENARIO(pauses),
		SCENARIO(many_jumps),
	};
	arguments = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	return 2;
}
