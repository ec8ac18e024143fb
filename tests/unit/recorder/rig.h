/* The recorder and the command's reader in one process. Both see a chunk at one address, and
 * private memory comes from libc's mmap, so that TSan can follow every access. */
#ifndef CALLBLAME_TEST_RIG_H
#define CALLBLAME_TEST_RIG_H

#include <pthread.h>
#include <sys/mman.h>

#include "tests/unit/recorder/random.h"
#include "tests/unit/test.h"

#include "recorder/heap.h"
#include "recorder/modules.h"
#include "recorder/sandbox.h"
#include "sources/recorder/trees.h"

#define THREADS 4
/* All of a test's chunks lie in the shared file's first window. */
#define WINDOW (4 << 20)

static struct cb_shared_file file;
static struct cb_trees trees;
static void *window;
static void (*before_mmap)(void); /* runs once, as another thread might just then */

long cb_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	void (*other)(void) = before_mmap;
	if (number == SYS_mmap && other) {
		before_mmap = NULL;
		other();
	}
	if (number == SYS_mremap)
		return c <= WINDOW ? (long)window : -CB_FORBIDDEN;
	if (number == SYS_mmap)
		return (long)mmap(NULL, b, (int)c, (int)d, (int)e, f);
	if (number == SYS_munmap)
		return (uintptr_t)a - (uintptr_t)window < WINDOW ? 0 : munmap(cb_pointer(a), b);
	long result = syscall(number, a, b, c, d, e, f);
	return result == -1 ? -errno : result;
}

bool cb_sandbox_allows(long number, const long arguments[6])
{
	return (void)number, (void)arguments, true;
}

bool cb_stack_start(struct cb_stack *stack, struct cb_record *root)
{
	return (void)stack, root;
}

uint32_t cb_modules_program(void)
{
	return 0;
}

/* Starts a new process, in which no thread has run a hook. */
static inline void rig_start(void)
{
	cb_trees_deinit(&trees);
	cb_shared_file_deinit(&file);
	trees = (struct cb_trees){ 0 };
	file = (struct cb_shared_file){ 0 };
	ok(cb_shared_file_open(&file));
	ok(cb_shared_file_peek(&file, 0, &window));
	file.header->room = INT64_C(1) << 30;
	file.header->most_tasks = UINT32_MAX;
	cb_local.threads[0] = NULL;
	assert_true(cb_shared_open(file.header->path) && cb_threads_init());
}

/* The calling thread's state, as a hook gets it. */
static inline struct cb_thread *rig_enter(void)
{
	static const struct cb_hook hook;
	static const struct cb_call call = { .hook = &hook };
	struct cb_thread *thread = cb_thread_enter(&call);
	assert_non_null(thread);
	return thread;
}

/* Brings `trees` up to date. The calling thread must have run a hook. */
static inline void rig_read(void)
{
	if (!trees.shared) {
		const struct cb_chunk *chunk = &CB_RELAXED(&cb_local.threads[0])->heap->chunk;
		struct cb_mapped_chunk mapped = { .offset = chunk->offset, .size = chunk->size };
		ok(cb_shared_file_adopt(&file, &mapped));
		ok(cb_trees_init(&trees, &file, &mapped));
	}
	ok(cb_trees_update(&trees));
	assert_false(trees.damaged || file.header->out_of_room || file.header->forbidden);
}

/* Each thread gets its number, from 0. */
static inline void start_threads(pthread_t threads[THREADS], void *(*work)(void *))
{
	for (uintptr_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, work, cb_pointer(i)), 0);
}

static inline void join_threads(const pthread_t threads[THREADS])
{
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
}

static inline void run_threads(void *(*work)(void *))
{
	pthread_t threads[THREADS];
	start_threads(threads, work);
	join_threads(threads);
}

#endif
