// Allocators with a pool of their own, which -O2 inlines unless APART says otherwise. Of the 100
// blocks, 10 are kept. -DCLASS makes them a class's operators, and -DARENA gives that no delete.
// With -DHEADERS, free only marks a block's header, and malloc looks for such a block. -DAGAIN then
// allocates once more, by calloc with -DCALLOC, and has one call to free that is not inlined;
// -DONCE has only that call. With -DLIST, freed blocks are reused. -DOPAQUE hides what free does to
// a header. With -DCHECKED, a class's pool throws when it is full.
#include <cstddef>
#ifdef CHECKED
#include <new>
#endif

#ifndef APART
#define APART
#endif
#ifndef APART_FREE
#define APART_FREE APART
#endif

static char pool[1 << 20] __attribute__((aligned(16)));
static size_t used;
static void *unused;
static void *volatile blocks[100];

#ifdef OPAQUE
#define FREED static_cast<volatile size_t *>(block)[0]
#else
#define FREED 0
#endif

#ifdef HEADERS
static inline __attribute__((always_inline)) void *take(size_t size)
{
	size_t *header = reinterpret_cast<size_t *>(pool);
	while (header[0] && (header[0] < size || header[1]))
		header += 2 + header[0] / sizeof(*header);
	header[0] = header[0] ? header[0] : (size + 15) & ~size_t{ 15 };
	header[1] = 1;
	return header + 2;
}

static inline __attribute__((always_inline)) void give(void *block)
{
	if (block)
		static_cast<volatile size_t *>(block)[-1] = FREED;
}
#else
static inline __attribute__((always_inline)) void *take(size_t size)
{
#ifdef LIST
	if (void *block = unused) {
		unused = *static_cast<void **>(block);
		return block;
	}
#endif
	used += (size + 15) & ~size_t{ 15 };
	return pool + sizeof(pool) - used;
}

static inline __attribute__((always_inline)) void give(void *block)
{
	if (block) {
		*static_cast<void **>(block) = unused;
		unused = block;
	}
}
#endif

#ifdef CLASS
struct Node {
	char bytes[32];
	APART static void *operator new(size_t size)
	{
#ifdef CHECKED
		if (used + size > sizeof(pool))
			throw std::bad_alloc();
#endif
		return take(size);
	}
#ifndef ARENA
	APART_FREE static void operator delete(void *block)
	{
		give(block);
	}
#endif
};
#define TAKE new Node
#else
extern "C" void *malloc(size_t size);
extern "C" void free(void *block);

extern "C" APART void *malloc(size_t size)
{
	return take(size);
}

extern "C" APART_FREE void free(void *block)
{
	give(block);
}
#define TAKE malloc(32)
#endif

#ifdef CALLOC
extern "C" void *calloc(size_t count, size_t size);

extern "C" APART void *calloc(size_t count, size_t size)
{
	return take(count * size);
}
#define TAKE_AGAIN calloc(1, 32)
#else
#define TAKE_AGAIN TAKE
#endif

// Neither of these is a copy of an allocator.
static __attribute__((noinline)) void forget_unused()
{
	unused = nullptr;
}

static __attribute__((noinline)) bool is_full()
{
	return used == sizeof(pool) && !unused;
}

static __attribute__((noinline)) void by_pool()
{
	for (auto &block : blocks)
		block = TAKE;
#ifndef ARENA
	for (int i = 10; i < 100; i++)
#ifdef CLASS
		delete static_cast<Node *>(blocks[i]);
#else
		free(blocks[i]);
#endif
#endif
}

int main()
{
	forget_unused();
	by_pool();
#ifdef AGAIN
	void (*volatile release)(void *) = free;
	release(TAKE_AGAIN);
#elif defined(ONCE)
	void (*volatile release)(void *) = free;
	release(blocks[0]);
#endif
	return is_full();
}
