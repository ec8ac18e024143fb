#include "recorder/lost/kernel.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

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

static const char *read_number(const char *at, unsigned base, uintptr_t *ret)
{
	while (*at == ' ' || *at == '\t')
		at++;
	for (*ret = 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
		*ret = *ret * base + (uintptr_t)((*at & 15) + (*at > '9' ? 9 : 0));
	return at;
}

/* Follows the number after each `label` in the text. */
static void follow_numbers(const struct search *search, const char *label, unsigned base)
{
	uintptr_t number;
	for (const char *at = search->text.items, *rest; *at; at++) {
		if (!(rest = cb_after(at, label)))
			continue;
		read_number(rest, base, &number);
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
	read_number(head, 10, &submitted);
	read_number(field(search, "\nCqTail:"), 10, &completed);
	read_number(field(search, "\nSqMask:\t0x"), 16, &mask);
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

/* tee() copies what a pipe holds, and leaves it there. It refuses the end that only writes. */
static void follow_pipe(struct search *search, long fd, int size)
{
	int copy[2];
	long result = CB_SYSCALL(pipe2, copy, O_CLOEXEC | O_NONBLOCK);
	note_result(search, result);
	if (result)
		return;
	long capacity = CB_SYSCALL(fcntl, fd, F_GETPIPE_SZ);
	CB_SYSCALL(fcntl, copy[1], F_SETPIPE_SZ, capacity);
	result = CB_SYSCALL(tee, fd, copy[1], size, SPLICE_F_NONBLOCK);
	CB_SYSCALL(close, copy[1]);
	if (result > 0 && !cb_scratch_read_open(&search->text, copy[0]))
		follow_bytes(search, search->text.items, search->text.count);
	CB_SYSCALL(close, copy[0]);
}

/* Only a socket whose other end is the process's own can hold its pointers. A peek would move an
 * offset that SO_PEEK_OFF has set. */
static void follow_socket(struct search *search, long fd, int size)
{
	struct ucred peer = { 0 };
	int offset = -1;
	CB_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	CB_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEEK_OFF, &offset,
		   &(socklen_t){ sizeof(offset) });
	if (peer.pid != CB_SYSCALL(getpid) || offset >= 0)
		return;
	while (search->text.size < (size_t)size)
		if (!cb_scratch_grow(&search->text.items, &search->text.size))
			return;
	long length = CB_SYSCALL(recvfrom, fd, search->text.items, size, MSG_PEEK | MSG_DONTWAIT);
	if (length > 0)
		follow_bytes(search, search->text.items, (size_t)length);
}

/* Threads send each other pointers through pipes and socket pairs. */
static void follow_descriptor(struct search *search, long folder, const char *number)
{
	char link[sizeof("anon_inode:[eventpoll]")] = "";
	uintptr_t fd;
	int unread = 0;
	read_number(number, 10, &fd);
	note_result(search, CB_SYSCALL(readlinkat, folder, number, link, sizeof(link) - 1));
	if (cb_after(link, "anon_inode:[eventpoll]") && read_fdinfo(search, number))
		follow_numbers(search, " data:", 16);
	else if (cb_after(link, "anon_inode:[io_uring]") && read_fdinfo(search, number))
		follow_io_uring(search);
	else if (cb_after(link, "pipe:") || cb_after(link, "socket:"))
		CB_SYSCALL(ioctl, fd, FIONREAD, &unread);
	if (unread > 0)
		(*link == 'p' ? follow_pipe : follow_socket)(search, (long)fd, unread);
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

enum cb_scan_result cb_kernel_follow(struct cb_marks *marks)
{
	struct search search = { marks, .result = CB_SCAN_DONE };
	search.folder = CB_SYSCALL(openat, AT_FDCWD, "/proc/thread-self", O_PATH | O_CLOEXEC);
	if (search.folder < 0)
		return cb_scan_result_of(search.folder);
	follow_thread(&search);
	follow_timers(&search);
	follow_descriptors(&search);
	CB_SYSCALL(close, search.folder);
	cb_scratch_free(search.text.items, search.text.size);
	return search.result;
}
