#include "binary/dwarf_prefetch.h"

#include "binary/debug_info.h"

/* Each batch gets a new thread, so none sleeps or takes a lock. The first starts at once. */
#define SMALLEST_BATCH 256

/* Less work is done before a second thread has opened the file. */
#define FEWEST_TO_SHARE 512
#define FEWEST_UNITS 8

struct cb_prefetch_request {
	struct cb_binary *binary;
	uint64_t address;
};

struct cb_prefetched_file {
	struct cb_binary *binary;
	struct cb_dwarf *dwarf; /* NULL once the binary has it */
};

static struct cb_error *fetch(struct cb_dwarf_prefetch *prefetch,
			      const struct cb_prefetch_request *request)
{
	struct cb_prefetched_file *file;
	const uintptr_t key = (uintptr_t)request->binary;
	CB_TRY(CB_KEYED_GET(&prefetch->files, &key, sizeof(key), &file));
	if (!file->binary) {
		file->binary = request->binary;
		CB_TRY(cb_dwarf_create(file->binary, &file->dwarf));
	}
	return cb_dwarf_prepare(file->dwarf, request->address);
}

static void work(void *context)
{
	struct cb_dwarf_prefetch *prefetch = context;
	CB_EACH (request, &prefetch->taken)
		if (!prefetch->err && !prefetch->cancelled)
			prefetch->err = fetch(prefetch, request);
	prefetch->busy = false;
}

struct cb_error *cb_dwarf_prefetch_add(struct cb_dwarf_prefetch *prefetch, struct cb_binary *binary,
				       uint64_t address)
{
	/* The cache may unload a copy at any time. */
	if (!binary->has_dwarf || binary->dwarf || binary->copied)
		return NULL;
	CB_TRY(CB_PUSH(&prefetch->waiting, (struct cb_prefetch_request){ binary, address }));
	if (prefetch->busy || (prefetch->taken.count && prefetch->waiting.count < SMALLEST_BATCH))
		return NULL;
	cb_side_thread_join(&prefetch->thread);
	free(prefetch->taken.items);
	prefetch->taken = prefetch->waiting;
	prefetch->waiting = (struct cb_prefetch_batch){ 0 };
	prefetch->busy = true;
	if (!cb_side_thread_start(&prefetch->thread, work, prefetch))
		prefetch->busy = false;
	return NULL;
}

static void stop(struct cb_dwarf_prefetch *prefetch)
{
	prefetch->cancelled = true;
	cb_side_thread_join(&prefetch->thread);
}

struct cb_error *cb_dwarf_prefetch_finish(struct cb_dwarf_prefetch *prefetch)
{
	stop(prefetch);
	struct cb_error *err = prefetch->err;
	prefetch->err = NULL;
	CB_EACH (item, &prefetch->files) {
		struct cb_prefetched_file *file = *item;
		/* A file that cannot be read gets a note, but only if a report asks for it. */
		if (!err && !file->binary->dwarf && file->dwarf->file.dwarf) {
			file->binary->dwarf = file->dwarf;
			file->dwarf = NULL;
		}
	}
	return err;
}

void cb_dwarf_prefetch_deinit(struct cb_dwarf_prefetch *prefetch)
{
	stop(prefetch);
	CB_EACH (file, &prefetch->files)
		cb_dwarf_destroy((*file)->dwarf);
	CB_KEYED_DEINIT(&prefetch->files);
	free(prefetch->waiting.items);
	free(prefetch->taken.items);
	cb_error_free(prefetch->err);
}

/* libdw is not thread-safe, so each thread has a handle of its own. They start from opposite ends,
 * so that only one unit is read by both. */
struct shared_work {
	const struct cb_binary *holder;
	const uint64_t *addresses;
	size_t count;
	_Atomic ptrdiff_t left;
	struct cb_dwarf *twin;
	struct cb_error *err; /* the twin's */
};

static void work_downwards(void *context)
{
	struct shared_work *work = context;
	work->err = cb_dwarf_create(work->holder, &work->twin);
	for (size_t at = work->count; !work->err && work->twin->units.count && work->left-- > 0;)
		work->err = cb_dwarf_prepare(work->twin, work->addresses[--at]);
}

struct cb_error *cb_dwarf_prepare_all(struct cb_binary *binary, const uint64_t *addresses,
				      size_t count)
{
	if (count < FEWEST_TO_SHARE)
		return NULL;
	struct cb_dwarf *dwarf;
	CB_TRY(cb_binary_load_dwarf(binary, &dwarf));
	struct shared_work work = { cb_dwarf_holder(binary), addresses, count,
				    .left = (ptrdiff_t)count };
	struct cb_side_thread thread;
	if (dwarf->twin || dwarf->file.compressed || dwarf->units.count < FEWEST_UNITS ||
	    dwarf->answers.count + FEWEST_TO_SHARE > count ||
	    !cb_side_thread_start(&thread, work_downwards, &work))
		return NULL;
	struct cb_error *err = NULL;
	for (const uint64_t *at = addresses; !err && work.left-- > 0; at++)
		if (!cb_dwarf_is_prepared(dwarf, *at))
			err = cb_dwarf_prepare(dwarf, *at);
	cb_side_thread_join(&thread);
	dwarf->twin = work.twin;
	if (err)
		cb_error_free(work.err);
	return err ? err : work.err;
}
