#include "recorder/lost/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file may be far larger than the heap, and few hold pointers. */
#define MOST_OF_A_FILE (16 << 20)
/* Bounds the peeks, since another process may use the socket meanwhile. */
#define MOST_MESSAGES 65536

struct search {
	struct cb_marks *marks;
	cb_scratch_text text;
	long folder; /* /proc/thread-self */
	enum cb_scan_result result;
};

static void note_result(struct search *search, long result)
{
	if (result < 0)
		search->result = cb_scan_result_of(result);
}

static void follow_bytes(const struct search *search, const void *start, size_t size)
{
	cb_marks_follow(search->marks,
			(struct cb_addresses){ (uintptr_t)start, (uintptr_t)start + size },
			CB_FROM_BLOCK);
}

static void follow_text(const struct search *search)
{
	follow_bytes(search, search->text.items, search->text.count);
}

/* Makes room for so many bytes after the text. */
static bool reserve(struct search *search, size_t size)
{
	while (search->text.size - search->text.count < size) {
		if (!cb_scratch_grow(&search->text.items, &search->text.size)) {
			search->result = CB_SCAN_NO_ROOM;
			return false;
		}
	}
	return true;
}

/* Follows the number after each `label` in the text. */
static void follow_numbers(const struct search *search, const char *label, unsigned base)
{
	uintptr_t number;
	for (const char *at = search->text.items, *rest; *at; at++) {
		if (!(rest = cb_after(at, label)))
			continue;
		cb_read_number(rest, base, &number);
		follow_bytes(search, &number, sizeof(number));
	}
}

/* What follows the first `label` in the text, or "". */
static const char *field(const struct search *search, const char *label)
{
	const char *at = search->text.items;
	while (*at && !cb_after(at, label))
		at++;
	return *at ? at + cb_length(label) : at;
}

/* The rings are roots, but an entry is written over while its request is still in flight. A request
 * that gives many completions upsets the counts, and shows in the list of polls. */
static void follow_io_uring(struct search *search)
{
	uintptr_t submitted, completed, mask;
	follow_numbers(search, ": 0x", 16); /* registered buffers */
	follow_numbers(search, "user_data=", 10);
	const char *head = field(search, "\nSqHead:");
	cb_read_number(head, 10, &submitted);
	cb_read_number(field(search, "\nCqTail:"), 10, &completed);
	cb_read_number(field(search, "\nSqMask:\t0x"), 16, &mask);
	bool in_flight = (int32_t)(submitted - completed) > 0 || *field(search, "PollList:\n  op=");
	if (!*head || (in_flight && submitted > mask + 1))
		search->result = CB_SCAN_IN_FLIGHT;
}

static bool read_fdinfo(struct search *search, const char *number)
{
	char path[sizeof("fdinfo/4294967295")], *end = path + sizeof(path);
	cb_append(cb_append(path, end, "fdinfo/"), end, number);
	long result = cb_scratch_read(&search->text, search->folder, path);
	note_result(search, result);
	return !result;
}

static int unread_bytes(long fd)
{
	int size = 0;
	CB_SYSCALL(ioctl, fd, FIONREAD, &size);
	return size;
}

/* tee() copies what a pipe holds, and leaves it there. It refuses the end that only writes. */
static void follow_pipe(struct search *search, long fd)
{
	int copy[2], size = unread_bytes(fd);
	if (!size)
		return;
	long result = CB_SYSCALL(pipe2, copy, O_CLOEXEC | O_NONBLOCK);
	note_result(search, result);
	if (result)
		return;
	long capacity = CB_SYSCALL(fcntl, fd, F_GETPIPE_SZ);
	CB_SYSCALL(fcntl, copy[1], F_SETPIPE_SZ, capacity);
	result = CB_SYSCALL(tee, fd, copy[1], size, SPLICE_F_NONBLOCK);
	CB_SYSCALL(close, copy[1]);
	if (result > 0 && !cb_scratch_read_open(&search->text, copy[0]))
		follow_text(search);
	CB_SYSCALL(close, copy[0]);
}

static int socket_option(long fd, int name)
{
	int value = -1;
	CB_SYSCALL(getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
	return value;
}

static bool set_peek_offset(long fd, int offset)
{
	return !CB_SYSCALL(setsockopt, fd, SOL_SOCKET, SO_PEEK_OFF, &offset, sizeof(offset));
}

/* Adds to the text, and returns false if there was no message. */
static bool peek(struct search *search, long fd, size_t room)
{
	cb_scratch_text *text = &search->text;
	long length = reserve(search, room)
			      ? CB_SYSCALL(recvfrom, fd, text->items + text->count,
					   text->size - text->count, MSG_PEEK | MSG_DONTWAIT)
			      : -1;
	text->count += (size_t)MAX(length, 0);
	return length >= 0;
}

/* A peek ends with its message, or where descriptors were sent. SO_PEEK_OFF makes the next one go
 * on from there. For datagrams, `unread` is only the size of the first. */
static bool peek_at_all(struct search *search, long fd, int type, size_t unread)
{
	unsigned left = MOST_MESSAGES;
	for (size_t padding = 0; (type == SOCK_DGRAM || search->text.count - padding < unread) &&
				 --left && peek(search, fd, CB_PAGE);) {
		size_t gap = type == SOCK_STREAM ? 0 : -search->text.count % sizeof(void *);
		search->text.count += gap;
		padding += gap;
	}
	return left;
}

/* Only a connected Unix socket can have the process itself at its other end. */
static void follow_socket(struct search *search, long fd)
{
	struct ucred peer = { 0 };
	struct pollfd ready = { (int)fd, .events = POLLIN };
	CB_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (!peer.pid)
		return;
	CB_SYSCALL(ppoll, &ready, 1, &(struct timespec){ 0 }, NULL, 0);
	size_t unread = (size_t)unread_bytes(fd);
	int type = socket_option(fd, SO_TYPE), offset = socket_option(fd, SO_PEEK_OFF);
	if (!unread && (type != SOCK_DGRAM || !(ready.revents & POLLIN)))
		return;
	search->text.count = 0;
	/* Other processes that hold the socket would see the offset, so it is set only if needed.
	 */
	if (type == SOCK_STREAM && offset < 0 && peek(search, fd, unread) &&
	    search->text.count >= unread) {
		follow_text(search);
		return;
	}
	/* A peek at a message would take a pending error away from the program. */
	if ((type != SOCK_STREAM && ready.revents & POLLERR) || !set_peek_offset(fd, 0)) {
		search->result = CB_SCAN_QUEUED;
		return;
	}
	search->text.count = 0;
	if (!peek_at_all(search, fd, type, unread))
		search->result = CB_SCAN_QUEUED;
	set_peek_offset(fd, offset);
	follow_text(search);
}

/* pread() leaves the file's offset alone. It refuses a descriptor that only writes. */
static bool read_start(struct search *search, long fd, size_t size)
{
	search->text.count = 0;
	long length = reserve(search, size + 1)
			      ? CB_SYSCALL(pread64, fd, search->text.items, size, 0)
			      : 0;
	if (length <= 0)
		return false;
	search->text.items[search->text.count = (size_t)length] = '\0';
	return true;
}

/* A POSIX message queue has no peek, and does not show the value of mq_notify(). */
static void check_message_queue(struct search *search, long fd)
{
	uintptr_t bytes, notified;
	if (!read_start(search, fd, CB_PAGE))
		return;
	cb_read_number(field(search, "QSIZE:"), 10, &bytes);
	cb_read_number(field(search, "NOTIFY_PID:"), 10, &notified);
	if (bytes >= sizeof(void *) || notified == (uintptr_t)CB_SYSCALL(getpid))
		search->result = CB_SCAN_QUEUED;
}

/* A file with no name, such as a memfd or a tmpfile(), is the process's own memory. That is not so
 * of its output, which a test runner may keep in one. */
static void follow_file(struct search *search, long fd)
{
	struct statx file;
	if (CB_SYSCALL(statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		       STATX_TYPE | STATX_NLINK | STATX_SIZE, &file))
		return;
	if (S_ISFIFO(file.stx_mode))
		follow_pipe(search, fd);
	else if (!CB_SYSCALL(mq_getsetattr, fd, NULL, &(struct mq_attr){ 0 }))
		check_message_queue(search, fd);
	else if (S_ISREG(file.stx_mode) && !file.stx_nlink && fd > STDERR_FILENO &&
		 read_start(search, fd, MIN(file.stx_size, MOST_OF_A_FILE)))
		follow_text(search);
}

static void follow_descriptor(struct search *search, long folder, const char *number)
{
	char link[sizeof("anon_inode:[eventpoll]")] = "";
	uintptr_t fd;
	cb_read_number(number, 10, &fd);
	note_result(search, CB_SYSCALL(readlinkat, folder, number, link, sizeof(link) - 1));
	if (cb_after(link, "anon_inode:[eventpoll]") && read_fdinfo(search, number))
		follow_numbers(search, " data:", 16);
	else if (cb_after(link, "anon_inode:[eventfd]") && read_fdinfo(search, number))
		follow_numbers(search, "eventfd-count:", 16);
	else if (cb_after(link, "anon_inode:[io_uring]") && read_fdinfo(search, number))
		follow_io_uring(search);
	else if (cb_after(link, "pipe:"))
		follow_pipe(search, (long)fd);
	else if (cb_after(link, "socket:"))
		follow_socket(search, (long)fd);
	else if (*link == '/')
		follow_file(search, (long)fd);
}

static void follow_descriptors(struct search *search)
{
	_Alignas(struct dirent64) char entries[1024];
	long folder = CB_SYSCALL(openat, search->folder, "fd", O_RDONLY | O_CLOEXEC), size = folder;
	while (folder >= 0 &&
	       (size = CB_SYSCALL(getdents64, folder, entries, sizeof(entries))) > 0) {
		const struct dirent64 *entry;
		for (long at = 0; at < size; at += entry->d_reclen)
			if (*(entry = (const void *)(entries + at))->d_name != '.')
				follow_descriptor(search, folder, entry->d_name);
	}
	note_result(search, size);
	if (folder >= 0)
		CB_SYSCALL(close, folder);
}

/* A timer's line reads "signal: NUMBER/VALUE". Some kernels are built without the file. */
static void follow_timers(struct search *search)
{
	if (!cb_scratch_read(&search->text, AT_FDCWD, "/proc/self/timers"))
		follow_numbers(search, "/", 16);
}

/* These are the scanning thread's. glibc's own are in each thread's descriptor, and the recorder
 * keeps what sigaltstack() was given in thread-local storage. */
static void follow_thread(const struct search *search)
{
	struct {
		stack_t signal_stack;
		void *robust_list, *tid_address;
	} held = { 0 };
	CB_SYSCALL(sigaltstack, NULL, &held.signal_stack);
	CB_SYSCALL(get_robust_list, 0, &held.robust_list, &(size_t){ 0 });
	CB_SYSCALL(prctl, PR_GET_TID_ADDRESS, &held.tid_address);
	follow_bytes(search, &held, sizeof(held));
}

/* No call peeks at a thread's own signals, but one that exits can take them. A timer may send its
 * signal again at once, so this stops at SigQ, which counts all that the user has queued. */
static void take_signals(struct search *search)
{
	uint64_t pending = 0;
	uintptr_t queued = 0;
	CB_SYSCALL(rt_sigpending, &pending, sizeof(pending));
	if (pending && !cb_scratch_read(&search->text, search->folder, "status"))
		cb_read_number(field(search, "\nSigQ:"), 10, &queued);
	for (siginfo_t info; pending; pending &= pending - 1)
		for (uintptr_t left = queued;
		     left-- && CB_SYSCALL(rt_sigtimedwait, &(uint64_t){ pending & -pending }, &info,
					  &(struct timespec){ 0 }, sizeof(pending)) > 0;)
			follow_bytes(search, &info.si_value, sizeof(info.si_value));
}

enum cb_scan_result cb_kernel_follow(struct cb_marks *marks, bool exiting)
{
	struct search search = { marks, .result = CB_SCAN_DONE };
	search.folder = CB_SYSCALL(openat, AT_FDCWD, "/proc/thread-self", O_PATH | O_CLOEXEC);
	if (search.folder < 0)
		return cb_scan_result_of(search.folder);
	follow_thread(&search);
	follow_timers(&search);
	if (exiting)
		take_signals(&search);
	follow_descriptors(&search);
	CB_SYSCALL(close, search.folder);
	cb_scratch_free(search.text.items, search.text.size);
	return search.result;
}
