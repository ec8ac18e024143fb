/* Each mode loses blocks whose sizes are known, and keeps others in ways that a scan could miss.
 * Only functions named lose_* allocate what is lost. */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART static __attribute__((noinline))
#define PAGE 4096

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,performance-no-int-to-ptr): the leaks are the point */
struct node {
	struct node *next;
	char payload[32];
};

static void *volatile sink;
static void *volatile kept[8];
static __thread void *volatile kept_by_thread;
static atomic_int ready;

/* The compiler must not see that a block goes unused. */
#define block(size)                                                                                \
	({                                                                                         \
		void *made = sink = calloc(1, size);                                               \
		sink = NULL;                                                                       \
		made;                                                                              \
	})

#if __has_attribute(zero_call_used_regs)
#define WIPES_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define WIPES_REGISTERS
#endif

/* Calls that have returned leave words behind, in frames and registers. Whether later ones
 * overwrite them depends on the code that glibc chooses for the processor. */
APART WIPES_REGISTERS void wipe_stack(void)
{
	volatile char room[16384];
	for (size_t i = 0; i < sizeof(room); i++)
		room[i] = 0;
}

APART struct node *lose_tail(int count)
{
	struct node *first = NULL;
	while (count--) {
		struct node *node = block(sizeof(*node));
		node->next = first;
		first = node;
	}
	return first;
}

APART void lose_head(void)
{
	struct node *tail = lose_tail(100), *volatile *head = block(16);
	*head = tail;
}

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

/* All that leads to it is a block that was freed. */
APART void lose_by_free(size_t holder_size)
{
	void *volatile *holder = block(holder_size);
	holder[5] = block(77);
	free((void *)holder);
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
	put((char *)(kept[1] = block(9)) + 1, block(1 << 20));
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
	keep_mangled();
	kept[2] = (char *)block(8) + 8;
	kept[3] = (char *)block(4096) + 4096;
	kept[4] = (char *)block(1 << 20) + (1 << 20);
	kept[5] = (char *)block(2) + 7;
	lose_unaligned();
}

static void send_block(int fd, size_t size)
{
	void *pointer = block(size);
	if (write(fd, &pointer, sizeof(pointer)) < 0)
		abort();
}

APART void keep_in_kernel(void)
{
	int pipe_ends[2], sockets[2], events = epoll_create1(0);
	timer_t timer;
	if (pipe(pipe_ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		abort();
	void **connection = block(81);
	*connection = block(82);
	epoll_ctl(events, EPOLL_CTL_ADD, sockets[0],
		  &(struct epoll_event){ .data.ptr = connection });
	syscall(SYS_timer_create, CLOCK_MONOTONIC,
		&(struct sigevent){ .sigev_signo = SIGALRM, .sigev_value.sival_ptr = block(83) },
		&timer);
	send_block(pipe_ends[1], 84);
	send_block(pipe_ends[1], 85);
	send_block(sockets[1], 86);
	sigaltstack(&(stack_t){ .ss_sp = block(70000), .ss_size = 70000 }, NULL);
}

APART void keep_in_files(void)
{
	send_block(eventfd(0, 0), 87);
	send_block(memfd_create("held", 0), 88);
	send_block(fileno(tmpfile()), 89);
}

static void kernel(void)
{
	keep_in_kernel();
	keep_in_files();
	lose_by_free(64);
}

#define QUEUED 40
static int queues[3][2];

/* The first datagram is empty. The stream has a peek offset of the program's own. */
APART void keep_in_queues(void)
{
	static const int types[] = { SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM };
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (int i = 0; i < QUEUED; i++) {
		sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_ptr = block(101) });
		pthread_sigqueue(pthread_self(), SIGRTMIN,
				 (union sigval){ .sival_ptr = block(102) });
	}
	for (int i = 0; i < 3; i++) {
		if (socketpair(AF_UNIX, types[i], 0, queues[i]) || write(queues[i][1], "", 0))
			abort();
		for (int message = 0; message < QUEUED; message++)
			send_block(queues[i][1], 103 + i);
	}
	setsockopt(queues[2][0], SOL_SOCKET, SO_PEEK_OFF, &(int){ 16 }, sizeof(int));
}

/* Aborts unless all is as it was left. */
static void check_queues(void)
{
	sigset_t signals;
	void *pointer;
	sigpending(&signals);
	for (int i = 0; i < 2 * QUEUED; i++)
		if (sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) != SIGRTMIN)
			abort();
	for (int i = 0; i < 3; i++) {
		int offset;
		ssize_t total = 0;
		getsockopt(queues[i][0], SOL_SOCKET, SO_PEEK_OFF, &offset,
			   &(socklen_t){ sizeof(offset) });
		for (ssize_t size;
		     (size = recv(queues[i][0], &pointer, sizeof(pointer), MSG_DONTWAIT)) >= 0;)
			total += size;
		if (offset != (i == 2 ? 16 : -1) || total != QUEUED * sizeof(pointer))
			abort();
	}
}

APART void keep_in_message_queue(void)
{
	char name[32];
	snprintf(name, sizeof(name), "/lost-%d", getpid());
	mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600,
			      &(struct mq_attr){ .mq_maxmsg = 1, .mq_msgsize = 8 });
	void *pointer = block(106);
	if (mq_unlink(name) || mq_send(queue, (const char *)&pointer, sizeof(pointer), 0))
		exit(77);
}

/* The first request never completes. A second takes its place in a ring of one. */
APART void submit_to_ring(int count)
{
	struct io_uring_params ring = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 1, &ring), flags = PROT_READ | PROT_WRITE;
	char *queue = mmap(NULL, PAGE, flags, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, PAGE, flags, MAP_SHARED, fd, IORING_OFF_SQES);
	if (fd < 0)
		exit(77);
	*entry =
		(struct io_uring_sqe){ IORING_OP_POLL_ADD, .fd = epoll_create1(0),
				       .poll32_events = POLLIN, .user_data = (uintptr_t)block(91) };
	for (int i = 0; i < count; i++) {
		if (i)
			*entry = (struct io_uring_sqe){ .opcode = IORING_OP_NOP };
		++*(volatile unsigned *)(queue + ring.sq_off.tail);
		syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0);
	}
}

static void ring(void)
{
	submit_to_ring(1);
}

static void full_ring(void)
{
	submit_to_ring(2);
}

static void aio(void)
{
	aio_context_t context = 0;
	if (syscall(SYS_io_setup, 1, &context))
		exit(77);
	struct iocb request = { (uintptr_t)block(92), .aio_lio_opcode = IOCB_CMD_POLL,
				.aio_fildes = epoll_create1(0), .aio_buf = POLLIN };
	syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request });
}

APART void *lose_in_thread(void *argument)
{
	(void)argument;
	kept_by_thread = block(21);
	void *volatile local = block(22);
	(void)local;
	return NULL;
}

static void *keep_on_stack(void *argument)
{
	void *volatile local = block(31);
	kept_by_thread = block(32);
	ready++;
	if (epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1))
		abort();
	return local ? argument : NULL;
}

/* The only pointer to each child moves about in registers, and through realloc. */
static void *keep_moving(void *argument)
{
	void **array = block(64 * sizeof(*array));
	for (int i = 0; i < 64; i++)
		array[i] = block(33);
	ready++;
	for (unsigned round = 0; array; round++) {
		void *first = array[0];
		memmove(array, array + 1, 63 * sizeof(*array));
		array[63] = first;
		array = realloc(array, 64 * sizeof(*array) << round % 12);
	}
	return argument;
}

APART void lose_argument(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, lose_in_thread, block(23));
	pthread_join(thread, NULL);
}

static void threads(void)
{
	pthread_t thread;
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, NULL, i ? keep_moving : keep_on_stack, NULL);
	while (ready < 4)
		sched_yield();
	lose_argument();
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
	*old = block(61);
	kept[6] = block(3 * (size_t)PAGE);
	mprotect((char *)old + PAGE, PAGE, PROT_NONE);
	sink = realloc(old, 16 * (size_t)PAGE);
	return unused;
}

APART void lose_near_realloc(void)
{
	void *volatile *holder = block(62);
	*holder = block(63);
	kept[7] = (char *)holder - 2 * sizeof(void *);
}

static void in_realloc(void)
{
	lose_near_realloc();
	signal(SIGSEGV, stay_in_realloc);
	pthread_create(&(pthread_t){ 0 }, NULL, keep_in_realloc, NULL);
	while (!ready)
		sched_yield();
}

static void freed(void)
{
	lose_by_free(64);
	lose_by_free(2000);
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

/* Loses a list for each line, and fails if a call is interrupted. */
static void serve(void)
{
	threads();
	int events = epoll_create1(0);
	epoll_ctl(events, EPOLL_CTL_ADD, 0, &(struct epoll_event){ .events = EPOLLIN });
	for (char line[16];;) {
		wipe_stack();
		printf("%d\n", getpid());
		fflush(stdout);
		if (epoll_wait(events, &(struct epoll_event){ 0 }, 1, -1) != 1)
			abort();
		if (read(0, line, sizeof(line)) <= 0)
			return;
		lose_head();
	}
}

static void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void die(void)
{
	raise(SIGTERM);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "shapes", shapes },
		      { "threads", threads },
		      { "forked", forked },
		      { "in_realloc", in_realloc },
		      { "nested", nested },
		      { "undumpable", undumpable },
		      { "serve", serve },
		      { "freed", freed },
		      { "die", die },
		      { "disguised", disguised },
		      { "kernel", kernel },
		      { "queues", keep_in_queues },
		      { "check_queues", check_queues },
		      { "message_queue", keep_in_message_queue },
		      { "ring", ring },
		      { "full_ring", full_ring },
		      { "aio", aio },
		      { "wipe", wipe_stack } };
	for (int word = 1; word < count; word++)
		for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
			if (!strcmp(words[word], modes[i].name))
				modes[i].run();
	return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc,performance-no-int-to-ptr) */
