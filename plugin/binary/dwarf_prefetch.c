#include "binary/dwarf_prefetch.h"

#include "binary/debug_info.h"

/* Each batch gets a new thread, so none sleeps or takes a lock. The first starts at once. */
#define SMALLEST_BATCH 256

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
