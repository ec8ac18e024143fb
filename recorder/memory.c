#include "recorder/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SMALLEST 32
#define SMALLEST_SLAB (256 << 10)
#define LARGEST_SLAB (8 << 20)
#define LONGEST_RUN (64 << 10)
#define HUGE_PAGE (2 << 20)

struct cb_slab {
	size_t size;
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
static void *map_dense(struct cb_slabs *slabs, size_t size)
{
	if (!charge(slabs, (int64_t)size))
		return NULL;
	void *pages = cb_pages_take(size);
	if (!pages)
		charge(slabs, -(int64_t)size);
	else if (size >= HUGE_PAGE)
		CB_SYSCALL(madvise, pages, size, MADV_HUGEPAGE);
	return pages;
}

static void unmap(struct cb_slabs *slabs, void *pages, size_t size)
{
	CB_SYSCALL(munmap, pages, size);
	charge(slabs, -(int64_t)size);
}

static char *cut_slab(struct cb_slabs *slabs, size_t size)
{
	for (struct cb_slab *slab = slabs->newest;;) {
		size_t start = slab ? CB_CACHE_LINE + atomic_fetch_add(&slab->used, size) : 0;
		if (slab && start + size <= slab->size)
			return (char *)slab + start;
		size_t slab_size = slab ? MIN(2 * slab->size, LARGEST_SLAB) : SMALLEST_SLAB;
		struct cb_slab *next = map_dense(slabs, slab_size);
		if (!next)
			return NULL;
		next->size = slab_size;
		if (atomic_compare_exchange_strong(&slabs->newest, &slab, next))
			slab = next;
		else
			unmap(slabs, next, slab_size);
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
		return map_dense(pool->slabs, size);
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
