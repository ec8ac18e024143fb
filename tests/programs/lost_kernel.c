/* Blocks whose only pointers the kernel holds. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "lost.h"

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,performance-no-int-to-ptr): the leaks are the point */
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

/* The end that only writes comes first, and the FIFO keeps its name. */
APART void fifo(void)
{
	if (mkfifo("fifo", 0600))
		abort();
	int first = open("fifo", O_RDONLY | O_NONBLOCK), writing = open("fifo", O_WRONLY);
	open("fifo", O_RDONLY);
	close(first);
	send_block(writing, 90);
	send_block(writing, 93);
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

static mqd_t open_queue(void)
{
	char name[32];
	snprintf(name, sizeof(name), "/lost-%d", getpid());
	mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600,
			      &(struct mq_attr){ .mq_maxmsg = 1, .mq_msgsize = 8 });
	if (mq_unlink(name))
		exit(77);
	return queue;
}

static void empty_queue(void)
{
	open_queue();
}

APART void message_queue(void)
{
	void *pointer = block(106);
	if (mq_send(open_queue(), (const char *)&pointer, sizeof(pointer), 0))
		abort();
}

APART void notification(void)
{
	struct sigevent event = { .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = block(107) };
	if (mq_notify(open_queue(), &event))
		abort();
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
/* NOLINTEND(clang-analyzer-unix.Malloc,performance-no-int-to-ptr) */

EACH_MODE(MODE(kernel), MODE(fifo), { "queues", keep_in_queues }, MODE(check_queues),
	  MODE(empty_queue), MODE(message_queue), MODE(notification), MODE(ring), MODE(full_ring),
	  MODE(aio))
