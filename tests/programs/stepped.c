/* Interrupts the recorder's hooks at every instruction, by single-stepping, with a handler that
 * allocates, jumps or forks. Its allocator is safe in a handler. It prints what it did. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TRAP_FLAG 0x100

void *malloc(size_t size);
void *realloc(void *block, size_t size);
void *calloc(size_t count, size_t size);
void free(void *block);

static char arena[1 << 28];
static atomic_size_t used;
static void *volatile sink;

APART void *malloc(size_t size)
{
	return arena + atomic_fetch_add(&used, (size + 31) & ~(size_t)15);
}

APART void *calloc(size_t count, size_t size)
{
	return arena + atomic_fetch_add(&used, (count * size + 31) & ~(size_t)15);
}

APART void *realloc(void *block, size_t size)
{
	sink = block;
	return arena + atomic_fetch_add(&used, (size + 31) & ~(size_t)15);
}

APART void free(void *block)
{
	sink = block;
}

static enum { ALLOCATES, JUMPS, FORKS } action;
/* The handler acts when the countdown ends. That then starts again at `stride`, unless it is 0. */
static volatile long countdown, stride;
static volatile long actions, rounds, failed_children;
static volatile sig_atomic_t is_child;
static sigjmp_buf back;

static APART void in_handler(void)
{
	free(sink = malloc(3));
	sink = malloc(5);
}

static APART void afterwards(void)
{
	sink = malloc(11);
}

static void on_step(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
	if (--countdown)
		return;
	if (!(countdown = stride))
		*flags &= ~TRAP_FLAG;
	actions++;
	if (action == ALLOCATES)
		in_handler();
	if (action == JUMPS)
		siglongjmp(back, 1);
	if (action != FORKS)
		return;
	int status = 0;
	if ((is_child = !fork()))
		*flags &= ~TRAP_FLAG;
	else if (wait(&status) < 0 || status)
		failed_children++;
}

static APART void set_trap_flag(long flag)
{
	__asm__ volatile("pushf; andq $~0x100, (%%rsp); orq %0, (%%rsp); popf"
			 :
			 : "r"(flag)
			 : "cc");
}

enum { REALLOC = 1, FREE = 2 };

/* 9,000 bytes are more than a thread's credit. */
static APART void stepped(int calls)
{
	void *block = malloc(100);
	set_trap_flag(calls & REALLOC ? TRAP_FLAG : 0);
	block = realloc(block, 9000);
	set_trap_flag(calls & FREE && countdown ? TRAP_FLAG : 0);
	free(block);
	set_trap_flag(0);
	if (is_child) {
		afterwards();
		_exit(0);
	}
}

static APART void run_round(int calls)
{
	rounds++;
	if (!sigsetjmp(back, 1))
		stepped(calls);
	afterwards();
}

/* A thread's first hook starts with the stepping, and so is stepped through all that it sets up. */
static void *first_hooks(void *unused)
{
	countdown =
		action == JUMPS ? 500 + 500 * actions % 5000 : (stride = action == FORKS ? 37 : 1);
	if (!sigsetjmp(back, 1)) {
		set_trap_flag(TRAP_FLAG);
		/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): it must add no bytes */
		free(sink = malloc(0));
		set_trap_flag(0);
	}
	if (is_child) {
		afterwards();
		_exit(0);
	}
	stride = 0;
	return unused;
}

int main(int count, char **words)
{
	if (count != 2)
		return 2;
	action = !strcmp(words[1], "jumps")   ? JUMPS
		 : !strcmp(words[1], "forks") ? FORKS
					      : ALLOCATES;
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	first_hooks(NULL);
	/* A fork leaves the parent as it was, so one pass serves for all its steps. */
	stride = action == FORKS;
	for (int calls = REALLOC; calls <= FREE; calls++) {
		countdown = 0;
		for (long step = 1; !countdown; step++) {
			for (int warm = 0; warm < 2; warm++) {
				countdown = step;
				run_round(warm ? calls : 0);
			}
		}
	}
	for (int i = 0; i < (action == JUMPS ? 10 : 1); i++) {
		pthread_t thread;
		pthread_create(&thread, NULL, first_hooks, NULL);
		pthread_join(thread, NULL);
	}
	printf("%ld %ld %ld\n", actions, rounds, failed_children);
	return 0;
}
