#include "recorder/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SMALLEST 32
#define SMALLEST_SLAB (256 << 10)
#define LARGEST_SLAB (8 << 20)
#define LONGEST_RUN (64 << 10)
#define HUGE_PAGE (2 << 20)

/* The low bits of a slab's address in `newest` say how often its size has doubled. */
#define DOUBLINGS_MASK 15

struct cb_slab {
	_Atomic size_t used; /* past its first cache line; it may rise beyond the size */
};

/* PROT_WRITE allows reading too. Without PROT_READ, a scan knows that the pages are no root. */
void *cb_pages_take(size_t size)
{
	long result = CB_SYSCALL(mmap, NULL, size, PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	void *pages = cb_mapped(result);
	if (pages && !(result = CB_SYSCALL(madvise, pages, size, MADV_WIPEONFORK)))
		return pages;
	if (pages)
		CB_SYSCALL(munmap, pages, size);
	cb_shared_fail(result);
	return NULL;
}

static bool charge(struct cb_slabs *slabs, int64_t bytes)
{
	if (!cb_shared_charge(bytes))
		return false;
	*slabs->charged += bytes;
	return true;
}

/* For memory that will all be touched. */
static void *map_dense(size_t size)
{
	void *pages = cb_pages_take(size);
	if (pages && size >= HUGE_PAGE)
		CB_SYSCALL(madvise, pages, size, MADV_HUGEPAGE);
	return pages;
}

static void *map_charged(struct cb_slabs *slabs, size_t size)
{
	if (!charge(slabs, (int64_t)size))
		return NULL;
	void *pages = map_dense(size);
	if (!pages)
		charge(slabs, -(int64_t)size);
	return pages;
}

static void unmap(struct cb_slabs *slabs, void *pages, size_t size)
{
	CB_SYSCALL(munmap, pages, size);
	charge(slabs, -(int64_t)size);
}

/* Hundreds of threads may find a slab full while the first of them waits in mmap. So only the one
 * whose slab is taken touches it, which zeroes a huge page, or is charged for it. */
static char *cut_slab(struct cb_slabs *slabs, size_t size)
{
	for (uintptr_t newest = slabs->newest;;) {
		struct cb_slab *slab = cb_pointer(newest & ~(uintptr_t)DOUBLINGS_MASK);
		unsigned doublings = newest & DOUBLINGS_MASK;
		size_t slab_size = (size_t)SMALLEST_SLAB << doublings;
		size_t start = slab ? CB_CACHE_LINE + atomic_fetch_add(&slab->used, size) : 0;
		if (slab && start + size <= slab_size)
			return (char *)slab + start;
		doublings += slab && slab_size < LARGEST_SLAB;
		slab_size = (size_t)SMALLEST_SLAB << doublings;
		if (cb_shared->room < (int64_t)slab_size) {
			cb_shared_fail(-ENOMEM);
			return NULL;
		}
		void *next = map_dense(slab_size);
		if (!next)
			return NULL;
		if (!atomic_compare_exchange_strong(&slabs->newest, &newest,
						    (uintptr_t)next | doublings)) {
			CB_SYSCALL(munmap, next, slab_size);
			continue;
		}
		cb_shared->room -= (int64_t)slab_size;
		*slabs->charged += (int64_t)slab_size;
		newest = (uintptr_t)next | doublings;
	}
}

/* Runs grow with what a thread has taken, so an idle thread costs little and a busy one seldom
 * comes to the slabs. They are whole cache lines, so that threads share none. */
void *cb_pool_cut(struct cb_pool *pool, size_t size)
{
	if ((size_t)(pool->end - pool->next) < size) {
		size_t length =
			roundup(MAX(size, MIN(pool->taken / 8, LONGEST_RUN)), CB_CACHE_LINE);
		char *run = cut_slab(pool->slabs, length);
		if (!run)
			return NULL;
		pool->next = run;
		pool->end = run + length;
		pool->taken += length;
	}
	return (pool->next += size) - size;
}

static unsigned class_for(size_t size)
{
	return size <= SMALLEST ? 0 : 64 - __builtin_clzll((size - 1) / SMALLEST);
}

void *cb_pool_take(struct cb_pool *pool, size_t size)
{
	unsigned size_class = class_for(size);
	if (size_class >= CB_SMALL_CLASSES)
		return map_charged(pool->slabs, size);
	void **unused = pool->unused[size_class];
	if (!unused)
		return cb_pool_cut(pool, (size_t)SMALLEST << size_class);
	pool->unused[size_class] = *unused;
	return memset(unused, 0, size);
}

void cb_pool_give(struct cb_pool *pool, void *memory, size_t size)
{
	unsigned size_class = class_for(size);
	if (size_class >= CB_SMALL_CLASSES) {
		unmap(pool->slabs, memory, size);
	} else if (memory) {
		*(void **)memory = pool->unused[size_class];
		pool->unused[size_class] = memory;
	}
}

bool cb_pool_grow(struct cb_pool *pool, void *array, size_t *capacity, size_t item_size)
{
	size_t size = *capacity * item_size, larger = *capacity ? 2 * *capacity : 8;
	void *items, *grown = cb_pool_take(pool, larger * item_size);
	if (!grown)
		return false;
	memcpy(&items, array, sizeof(items));
	if (items)
		memcpy(grown, items, size);
	cb_pool_give(pool, items, size);
	memcpy(array, &grown, sizeof(grown));
	*capacity = larger;
	return true;
}
