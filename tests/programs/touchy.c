/* Programs that a recorder can easily upset. Each prints what it sees, and allocates a known number
 * of times. */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unwind.h>

#include "callers.h"

#define SAY(...) (snprintf(line, sizeof(line), __VA_ARGS__), say(line))

static char line[256];

CALLER(once, 1, 8)
CALLER(hundred, 100, 8)
CALLER(serve, 100000, 8)

/* gcc keeps the caller's values in any register that this leaves alone. */
KEPT long light(long value)
{
	return value * 3 + (value >> 2);
}

static void registers(void)
{
	double a = line[0] + 1, b = a * 3, c = a * 5, d = a * 7;
	long e = (unsigned char)line[0], f = e + 1, g = e + 2, h = e + 3, j = e + 4, k = e + 5;
	for (long i = 0; i < 20000; i++) {
		long value = light(i);
		a += b * (double)value + c, c += d;
		e += value, f ^= e, g += f >> 3, h ^= g, j += h >> 5, k ^= j;
	}
	SAY("%.0f %ld %ld %ld %ld %ld %ld", a, e, f, g, h, j, k);
}

static void closes_descriptors(void)
{
	int files[8];
	closefrom(3);
	for (int i = 0; i < 8; i++) {
		snprintf(line, sizeof(line), "file%d", i);
		files[i] = open(line, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	}
	serve();
	for (int i = 0; i < 8; i++)
		SAY("%d %zd", files[i], write(files[i], "hello\n", 6));
}

static void lists_descriptors(void)
{
	once();
	for (int fd = 0; fd < 1024; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			SAY("%d", fd);
}

static void keeps_errno(void)
{
	void *volatile block;
	errno = EDOM;
	hundred();
	SAY("%d", errno);
	block = malloc((size_t)1 << 46);
	SAY("%d %d", !block, errno);
}

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count)
{
	(void)context;
	++*(int *)count;
	return _URC_NO_REASON;
}

KEPT void walks(void)
{
	int count = 0;
	_Unwind_Backtrace(count_frame, &count);
	once();
	SAY("%d frames", count);
}

static void walks_own_stack(void)
{
	void *addresses[32];
	walks();
	SAY("%d frames", backtrace(addresses, 32));
}

static pthread_barrier_t barrier;

static void *race(void *result)
{
	pthread_barrier_wait(&barrier);
	hundred();
	return result;
}

/* On stacks of the program's own, glibc allocates once for each thread, whatever has ended. */
static void run_threads(int count, size_t stack_size, void *(*function)(void *))
{
	pthread_t threads[4];
	pthread_attr_t attributes;
	if (stack_size < (size_t)PTHREAD_STACK_MIN)
		stack_size = PTHREAD_STACK_MIN;
	char *stacks = mmap(NULL, count * stack_size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_barrier_init(&barrier, NULL, count);
	pthread_attr_init(&attributes);
	for (int i = 0; i < count; i++) {
		pthread_attr_setstack(&attributes, stacks + i * stack_size, stack_size);
		pthread_create(&threads[i], &attributes, function, NULL);
	}
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	munmap(stacks, count * stack_size);
}

static void first_call_race(void)
{
	run_threads(4, 1 << 20, race);
}

static void small_stack(void)
{
	run_threads(1, PTHREAD_STACK_MIN, race);
}

static void many_threads(void)
{
	for (int i = 0; i < 500; i++)
		run_threads(2, (64 + i % 7 * 4) << 10, race);
}

static pthread_key_t key;

/* It comes back in every round of destructors that glibc allows. */
static void at_thread_end(void *value)
{
	once();
	pthread_setspecific(key, value);
}

static void *set_key(void *result)
{
	pthread_setspecific(key, &key);
	return result;
}

static void thread_destructors(void)
{
	pthread_key_create(&key, at_thread_end);
	run_threads(2, 1 << 20, set_key);
	SAY("key %u", key);
}

static ucontext_t scheduler, fiber;

CALLER(in_fiber, 1, 16)

static void run_fiber(void)
{
	for (;;) {
		in_fiber();
		swapcontext(&fiber, &scheduler);
	}
}

/* Each stack goes before the next comes, and has nothing mapped above it. */
static void fibers(void)
{
	for (size_t round = 1; round <= 50; round++) {
		size_t size = (16 + round % 5) << 12;
		char *stack = mmap(NULL, size + 4096, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		munmap(stack + size, 4096);
		getcontext(&fiber);
		fiber.uc_stack = (stack_t){ stack, 0, size };
		makecontext(&fiber, run_fiber, 0);
		for (int i = 0; i < 10; i++) {
			swapcontext(&scheduler, &fiber);
			once();
		}
		munmap(stack, size);
	}
	say("done");
}

/* Each calls its argument. One's unwind tables put its caller 1 GiB up; the other has none. */
void misleads(void (*function)(void)), has_no_tables(void (*function)(void));
#ifdef __aarch64__
__asm__(".text\n.type misleads, @function\nmisleads: .cfi_startproc\n"
	"str x30, [sp, -16]!\n.cfi_def_cfa_offset 0x40000000\n.cfi_offset 30, -16\n"
	"blr x0\nldr x30, [sp], 16\nret\n"
	".cfi_endproc\n.size misleads, . - misleads\n"
	".type has_no_tables, @function\nhas_no_tables:\n"
	"stp x29, x30, [sp, -16]!\nmov x29, 1\nblr x0\nldp x29, x30, [sp], 16\nret\n"
	".size has_no_tables, . - has_no_tables\n");
#else
__asm__(".text\n.type misleads, @function\nmisleads: .cfi_startproc\n"
	"push %rax\n.cfi_def_cfa_offset 0x40000000\ncall *%rdi\npop %rax\nret\n"
	".cfi_endproc\n.size misleads, . - misleads\n"
	".type has_no_tables, @function\nhas_no_tables:\n"
	"push %rbp\nmov $1, %ebp\ncall *%rdi\npop %rbp\nret\n"
	".size has_no_tables, . - has_no_tables\n");
#endif

static void wrong_tables(void)
{
	misleads(once);
	has_no_tables(hundred);
	say("done");
}

CALLER(in_handler, 1, 200)

static volatile sig_atomic_t ticks;
static sigjmp_buf escape;

static void allocate_on_tick(int number)
{
	(void)number;
	in_handler();
	ticks++;
}

static void escape_on_tick(int number)
{
	(void)number;
	ticks++;
	siglongjmp(escape, 1);
}

static void handle(void (*handler)(int), long microseconds)
{
	struct itimerval timer = { { 0, microseconds }, { 0, microseconds } };
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
}

static void small_signal_stack(void)
{
	size_t size = sysconf(_SC_MINSIGSTKSZ) + 4096;
	char *stack =
		mmap(NULL, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(stack, 4096, PROT_NONE);
	sigaltstack(&(stack_t){ stack + 4096, 0, size }, NULL);
	once();
	handle(allocate_on_tick, 0);
	raise(SIGALRM);
	say("done");
}

/* The two use sizes that glibc keeps apart, so the handler is safe once each has had a block. */
static void handler_interrupts(void)
{
	long rounds = 1;
	in_handler();
	hundred();
	for (handle(allocate_on_tick, 50); ticks < 2000; rounds++)
		hundred();
	handle(SIG_IGN, 0);
	SAY("hundred=%ld in_handler=%d", 100 * rounds, ticks + 1);
}

static void handler_escapes(void)
{
	if (!sigsetjmp(escape, 1))
		handle(escape_on_tick, 200);
	while (ticks < 200)
		line[0] = (char)light(line[0]);
	handle(SIG_IGN, 0);
	hundred();
	say("done");
}

/* The frames of one depth lie at the addresses of another's, among its old return addresses. */
KEPT void with_room(int depth, size_t room)
{
	volatile char *bytes = __builtin_alloca(room);
	if (depth)
		with_room(depth - 1, room);
	else
		once();
	*bytes = 0;
}

static void changing_frames(void)
{
	for (int round = 0; round < 1000; round++)
		for (size_t room = 16; room <= 1024; room += 16)
			for (int depth = 0; depth < 4; depth++)
				with_room((depth * 3 + (int)room / 16) % 4, room);
}

/* Each bit of `path` beneath its highest chooses a function. Their frames have one size. */
static void turn(unsigned path);

KEPT void left(unsigned path)
{
	turn(path);
	__asm__ volatile("");
}

KEPT void right(unsigned path)
{
	turn(path);
	__asm__ volatile("nop");
}

KEPT void turn(unsigned path)
{
	if (path == 1)
		once();
	else
		(path & 1 ? right : left)(path >> 1);
	__asm__ volatile("");
}

static void look_alike(void)
{
	for (int round = 0; round < 300; round++)
		for (unsigned path = 1024; path < 2048; path++)
			for (unsigned call = 0; call <= path % 2; call++)
				turn(path);
}

KEPT void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		hundred();
	__asm__ volatile("");
}

static void deep(void)
{
	descend(30000);
}

MAIN(MODE(registers), MODE(closes_descriptors), MODE(lists_descriptors), MODE(keeps_errno),
     MODE(walks_own_stack), MODE(first_call_race), MODE(small_stack), MODE(many_threads),
     MODE(thread_destructors), MODE(fibers), MODE(wrong_tables), MODE(small_signal_stack),
     MODE(handler_interrupts), MODE(handler_escapes), MODE(changing_frames), MODE(deep),
     MODE(look_alike))
