#include "recorder/shared.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "recorder/sandbox.h"
#include "sources/recorder/units.h"

#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct cb_shared *cb_shared;
uint64_t cb_page_size;

static struct cb_units units;
/* The file's first page. It is PROT_NONE, so that under mlockall() no copy of it is paged in. */
static char *anchor;

bool cb_shared_open(const char *path)
{
	/* If the command is gone, the path may be any file of another process. */
	struct cb_shared head;
	head.magic[0] = '\0';
	long fd = CB_SYSCALL(openat, AT_FDCWD, path, OPEN_FLAGS);
	if (CB_SYSCALL(pread64, fd, &head, sizeof(head), 0) == sizeof(head) &&
	    cb_after(head.magic, CB_SHARED_MAGIC) &&
	    (anchor = cb_mapped(CB_SYSCALL(mmap, NULL, 1, PROT_NONE, MAP_SHARED, fd, 0))))
		cb_shared = cb_mapped(CB_SYSCALL(mmap, NULL, head.size, PROT_READ | PROT_WRITE,
						 MAP_SHARED, fd, 0));
	CB_SYSCALL(close, fd);
	if (cb_shared) {
		units = (struct cb_units){ cb_shared->taken, cb_shared->words, cb_shared->unit };
		cb_page_size = cb_shared->page_size;
	}
	return cb_shared;
}

bool cb_shared_may_open(void)
{
	return cb_sandbox_allows(SYS_openat, (const long[6]){ AT_FDCWD, 1, OPEN_FLAGS }) &&
	       cb_sandbox_allows(SYS_mmap,
				 (const long[6]){ 0, 1, PROT_READ | PROT_WRITE, MAP_SHARED }) &&
	       cb_sandbox_allows(SYS_mremap, (const long[6]){ 1, 0, 1, MREMAP_MAYMOVE });
}

bool cb_command_is_alive(void)
{
	return CB_RELAXED(&cb_shared->command) & FUTEX_TID_MASK;
}

void cb_shared_fail(long result)
{
	if (result == -CB_FORBIDDEN)
		cb_shared->forbidden = true;
	else
		cb_shared->out_of_room = true;
}

bool cb_shared_charge(int64_t bytes)
{
	if (atomic_fetch_sub(&cb_shared->room, bytes) >= bytes || bytes <= 0)
		return true;
	cb_shared->room += bytes;
	cb_shared_fail(-ENOMEM);
	return false;
}

uint64_t cb_shared_take(uint64_t size, int64_t charge)
{
	if (!cb_command_is_alive() || !cb_shared_charge(charge))
		return 0;
	uint64_t offset = cb_units_take(&units, size);
	if (!offset) {
		cb_shared_charge(-charge);
		cb_shared_fail(-ENOMEM);
	}
	return offset;
}

void cb_shared_give(uint64_t offset, uint64_t size, int64_t charge)
{
	cb_units_give(&units, offset, size);
	cb_shared_charge(-charge);
}

/* With old_size 0, mremap maps the file again from that page on, so no descriptor is needed. The
 * part before the wanted range is unmapped. Under RLIMIT_AS that may take several steps. */
static long map_again(uint64_t offset, uint64_t size)
{
	char *from = anchor;
	for (uint64_t step = offset;;) {
		step = MIN(step, offset);
		long result = CB_SYSCALL(mremap, from, 0, step + size, MREMAP_MAYMOVE);
		if (!cb_mapped(result) && result != -CB_FORBIDDEN && step > cb_page_size) {
			step = roundup(step / 2, cb_page_size);
			continue;
		}
		if (from != anchor)
			CB_SYSCALL(munmap, from, size);
		if (!cb_mapped(result))
			return result;
		CB_SYSCALL(munmap, result, step);
		from = cb_pointer((uintptr_t)result + step);
		if (!(offset -= step))
			return (long)from;
	}
}

void *cb_shared_map(uint64_t offset, uint64_t size)
{
	long result = map_again(offset, size);
	void *mapped = cb_mapped(result);
	if (mapped && !(result = CB_SYSCALL(mprotect, mapped, size, PROT_READ | PROT_WRITE))) {
		CB_SYSCALL(madvise, mapped, size, MADV_DONTFORK);
		return mapped;
	}
	if (mapped)
		CB_SYSCALL(munmap, mapped, size);
	cb_shared_fail(result);
	return NULL;
}

long cb_shared_view(uint64_t offset, uint64_t size)
{
	long address = map_again(offset, size);
	long result = cb_mapped(address) ? CB_SYSCALL(mprotect, address, size, PROT_READ) : 0;
	if (result)
		CB_SYSCALL(munmap, address, size);
	return result ? result : address;
}

void *cb_chunk_take(enum cb_chunk_kind kind, uint64_t size)
{
	uint64_t offset = cb_shared_take(size, (int64_t)size);
	struct cb_chunk *chunk = offset ? cb_shared_map(offset, size) : NULL;
	if (chunk)
		*chunk = (struct cb_chunk){ .offset = offset, .size = size, .kind = kind };
	else if (offset)
		cb_shared_give(offset, size, (int64_t)size);
	return chunk;
}

void cb_chunk_push_on(_Atomic uint64_t *list, struct cb_chunk *chunk)
{
	uint64_t newest = *list, offset = chunk->offset;
	do
		chunk->next = newest;
	while (!atomic_compare_exchange_weak(list, &newest, offset));
}

bool cb_shared_wait_for(_Atomic uint32_t *futex, uint32_t value, uint64_t naps)
{
	const struct timespec timeout = { .tv_nsec = 1000000000 / CB_NAPS_A_SECOND };
	cb_shared->doorbell++;
	CB_SYSCALL(futex, &cb_shared->doorbell, FUTEX_WAKE, 1);
	while (*futex == value && cb_command_is_alive() && naps--)
		CB_SYSCALL(futex, futex, FUTEX_WAIT, value, &timeout);
	return *futex != value;
}

bool cb_shared_wait(_Atomic uint32_t *futex, uint32_t value)
{
	return cb_shared_wait_for(futex, value, UINT64_MAX);
}

bool cb_shared_ask(struct cb_request_chunk *request)
{
	cb_chunk_push(&request->chunk);
	return cb_shared_wait(&request->state, CB_ASKED);
}

/* rt_sigprocmask reads its mask before it checks `how`: EFAULT if unreadable, and else EINVAL. */
bool cb_is_readable(uintptr_t address)
{
	long result = CB_SYSCALL(rt_sigprocmask, -1, address, NULL, sizeof(uint64_t));
	if (result == -CB_FORBIDDEN)
		cb_shared_fail(result);
	return address && result == -EINVAL;
}

uint64_t cb_signals_block(void)
{
	static const uint64_t all =
		~(SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) |
		  SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS));
	/* No real mask holds SIGKILL, so this one says that the call was forbidden. */
	uint64_t before = UINT64_MAX;
	CB_SYSCALL(rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof(before));
	return before;
}

void cb_signals_restore(uint64_t mask)
{
	if (mask != UINT64_MAX)
		CB_SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}
