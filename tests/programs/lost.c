/* Lost blocks, and blocks that the process's own memory keeps. */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "lost.h"

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,performance-no-int-to-ptr): the leaks are the point */
#ifdef __x86_64__
#define ADDRESS_BITS 47
#else
#define ADDRESS_BITS 48
#endif

static void *volatile kept[8];

APART void lose_ring(void)
{
	void *volatile *ring[3];
	for (volatile int i = 0; i < 3; i++)
		ring[i] = block(48);
	for (int i = 0; i < 3; i++)
		*ring[i] = (void *)ring[(i + 1) % 3];
}

APART void lose_large(void)
{
	void *volatile *large = block(1 << 20);
	large[100000] = block(3000);
}

/* glibc's `top` points to its last word. */
APART void lose_last(void)
{
	block(10008);
}

APART void keep_everywhere(void)
{
	kept[0] = (char *)block(100) + 99;
	kept[1] = (char *)block(60000) + 59000;
	kept[2] = (char *)block(3 << 20) + (2 << 20);
	kept[3] = (void *)((uintptr_t)block(24) | UINT64_C(0xfff9) << 48);
	kept_by_thread = block(11);
	void **mapped = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	mapped[100000000] = block(12);
	mprotect(mapped, 1 << 30, PROT_READ);
	*(void **)mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) =
		block(13);
	*(void **)sbrk(PAGE) = block(14);
	/* A guard page in a block, and a file's mapping that reaches past its end. */
	char *guarded = kept[4] = aligned_alloc(PAGE, 3 * (size_t)PAGE);
	*(void **)(guarded + 2 * (size_t)PAGE) = block(15);
	mprotect(guarded + PAGE, PAGE, PROT_NONE);
	kept[5] = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
}

static void shapes(void)
{
	keep_everywhere();
	lose_head();
	lose_ring();
	lose_large();
	lose_by_free(64);
	lose_last();
}

static void put(void *place, void *pointer)
{
	memcpy(place, &pointer, sizeof(pointer));
}

/* Each block of a chain holds the next at another offset. */
APART void keep_unaligned(void)
{
	static char packed[16];
	char *holder = kept[6] = packed;
	for (size_t offset = 1; offset < 8; offset++) {
		char *next = block(offset + sizeof(next));
		put(holder + offset, next);
		holder = next;
	}
	char *large = kept[0] = aligned_alloc(PAGE, 8 * (size_t)PAGE);
	for (size_t page = 1; page < 8; page++)
		put(large + page * PAGE - page, block(60 + page));
}

/* Below 4 GiB, only the plain start of a block counts. */
APART void keep_unaligned_within(void)
{
	const uintptr_t tag = UINT64_MAX << ADDRESS_BITS;
	char *holder = kept[1] = block(256);
	for (size_t offset = 1; offset < 8; offset++) {
		char *inner = block(1000);
		uintptr_t tagged = (uintptr_t)block(40);
		put(holder + 33 * offset, inner + ((uintptr_t)inner >> 32 ? 999 : 0));
		put(holder + 33 * offset + 16, (void *)(tagged | (tagged >> 32 ? tag : 0)));
	}
}

/* With so much unmarked, the second pass has another filter. */
APART void keep_large_unaligned(void)
{
	static char packed[16];
	put((char *)(kept[7] = packed) + 1, block(1 << 20));
}

/* Only a block that is lost points to it. */
APART void lose_unaligned(void)
{
	char *holder = block(17);
	put(holder + 3, block(19));
	__asm__ volatile("" : : "r"(holder) : "memory");
}

/* Makes the first frame on another stack, whose only trace is the mangled stack pointer. */
static jmp_buf coroutine, scheduler;

static void park(void)
{
	if (!_setjmp(coroutine))
		_longjmp(scheduler, 1);
}

APART void keep_mangled(void)
{
	ucontext_t context;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = block(30000), .ss_size = 30000 };
	makecontext(&context, park, 0);
	if (!_setjmp(scheduler))
		setcontext(&context);
	memset(scheduler, 0, sizeof(scheduler));
}

static void disguised(void)
{
	keep_unaligned();
	keep_unaligned_within();
	keep_mangled();
	kept[2] = (char *)block(8) + 8;
	kept[3] = (char *)block(4096) + 4096;
	kept[4] = (char *)block(1 << 20) + (1 << 20);
	kept[5] = (char *)block(2) + 7;
	lose_unaligned();
}

/* The word stands for one that the allocator's frames may hold, which is near a lost block. */
static void stay_in_realloc(int number)
{
	void *volatile stale = kept[7];
	for (ready = number; stale;)
		pause();
}

/* Its copy runs into a guard page. */
static void *keep_in_realloc(void *unused)
{
	void **old = aligned_alloc(PAGE, 2 * (size_t)PAGE);
	old[0] = block(61);
	/* Each of these is where the header of glibc's next chunk is. */
	old[200] = (char *)block(64) + 64;
	old[201] = (char *)block(72) + 64;
	kept[6] = block(3 * (size_t)PAGE);
	mprotect((char *)old + PAGE, PAGE, PROT_NONE);
	wipe_stack();
	sink = realloc(old, 16 * (size_t)PAGE);
	return unused;
}

APART void lose_near_realloc(void)
{
	void *volatile *holder = block(62);
	*holder = block(63);
	kept[7] = (char *)holder - 2 * sizeof(void *);
}

static void start_realloc(void)
{
	signal(SIGSEGV, stay_in_realloc);
	pthread_create(&(pthread_t){ 0 }, NULL, keep_in_realloc, NULL);
	while (!ready)
		sched_yield();
}

static void in_realloc(void)
{
	lose_near_realloc();
	start_realloc();
}

/* The arena's `top` points to the block's end. The thread stays, so no other takes that arena. */
APART void lose_in_arena(void)
{
	kept[7] = *(void **)((uintptr_t)block(65000) & -(UINT64_C(64) << 20));
}

static void *stay_in_arena(void *barrier)
{
	lose_in_arena();
	wipe_stack();
	pthread_barrier_wait(barrier);
	while (pause())
		;
	return NULL;
}

static void near_arena(void)
{
	static pthread_barrier_t barrier;
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&(pthread_t){ 0 }, NULL, stay_in_arena, &barrier);
	pthread_barrier_wait(&barrier);
	start_realloc();
}

/* The child's blocks hang from one that it has inherited. */
static void forked(void)
{
	void *volatile *inherited = kept[0] = block(64);
	if (fork()) {
		wait(NULL);
		return;
	}
	inherited[3] = block(41);
	freed();
}

/* The later modes run in a container's namespaces, with a /proc of its own. */
static void contained(void)
{
	int status;
	if (unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS))
		exit(77);
	if (fork())
		_exit(wait(&status) < 0 || status ? 77 : 0);
	if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL))
		exit(77);
}

static void leave(void)
{
	exit(0);
}

APART void keep_below(ucontext_t *context)
{
	void *volatile local = block(51);
	wipe_stack(); /* calloc's frame has the old `top` */
	swapcontext(&(ucontext_t){ 0 }, context);
	free(local);
}

/* It exits on a stack that lies above a live frame. */
static void nested(void)
{
	char stack[65536] = "";
	ucontext_t context;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, leave, 0);
	keep_below(&context);
}

static void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void die(void)
{
	raise(SIGTERM);
}

/* NOLINTEND(clang-analyzer-unix.Malloc,performance-no-int-to-ptr) */

EACH_MODE(MODE(shapes), MODE(forked), MODE(contained), MODE(in_realloc), MODE(near_arena),
	  MODE(nested), MODE(undumpable), MODE(die), MODE(disguised),
	  { "large", keep_large_unaligned })
