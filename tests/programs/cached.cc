// An operator new in front of malloc, which an optimiser inlines. It has lists of freed blocks,
// kept as STORAGE says, and with -DLOCKED behind a lock. With -DWRAPPER it only counts its calls
// and adds a header. -DINLINED=... and -DINLINED_DELETE=... choose what is inlined.
#include <cstdlib>
#include <new>
#include <pthread.h>

#ifndef STORAGE
#define STORAGE
#endif

static STORAGE void *unused[64];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t calls;
static void *volatile last;

#if !defined(INLINED) && defined(__OPTIMIZE__)
#define INLINED always_inline
#elif !defined(INLINED)
#define INLINED
#endif
#ifndef INLINED_DELETE
#define INLINED_DELETE
#endif

__attribute__((INLINED)) void *operator new(size_t size)
{
	size_t words = (size + 7) / 8 + 2;
#ifdef WRAPPER
	calls++;
#else
#ifdef LOCKED
	pthread_mutex_lock(&lock);
#endif
	void *block = words < 64 ? unused[words] : nullptr;
	if (block)
		unused[words] = *static_cast<void **>(block);
#ifdef LOCKED
	pthread_mutex_unlock(&lock);
#endif
	if (block)
		return block;
#endif
	size_t *header = static_cast<size_t *>(malloc(8 * words));
	if (!header)
		throw std::bad_alloc();
	*header = words;
	return header + 2;
}

__attribute__((INLINED_DELETE)) void operator delete(void *block) noexcept
{
	size_t *header = static_cast<size_t *>(block) - 2;
#ifndef WRAPPER
	if (block && *header < 64) {
		*static_cast<void **>(block) = unused[*header];
		unused[*header] = block;
		return;
	}
#endif
	if (block)
		free(header);
}

static __attribute__((noinline)) void by_cache()
{
	for (int i = 0; i < 100; i++)
		operator delete(last = operator new(96));
}

int main()
{
	by_cache();
	return calls > 1000 || unused[0] || pthread_mutex_destroy(&lock);
}
