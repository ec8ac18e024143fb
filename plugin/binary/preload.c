#include "binary/preload.h"

#include "binary/debug_file.h"
#include "binary/symbols.h"
#include "callblame/runtime.h"
#include "callblame/thread.h"

/* A recording may list files that have no samples, so this bounds the waste. */
#define MOST_FILES 16
#define SMALLEST_FILE (256 << 10)

struct job {
	struct cb_binary *binary;
	pthread_mutex_t lock; /* for the rest, and until it is claimed, for the binary */
	bool claimed;
	struct cb_error *err;
};

struct cb_preload {
	struct job jobs[MOST_FILES];
	size_t count;
	struct cb_side_thread thread;
};

/* Only the cache's own thread may open a debug file, and none is downloaded on a guess. */
static struct cb_error *stands_alone(struct cb_binary *binary, bool *ret)
{
	*ret = !binary->stripped || cb_module_is_runtime(binary->path);
	if (*ret || cb_may_download())
		return NULL;
	CB_TRY(cb_binary_load_debug_file(binary));
	*ret = !binary->debug;
	return NULL;
}

struct cb_error *cb_preload_add(struct cb_binary_cache *cache, const char *path,
				const char *build_id)
{
	if (!cache->preload && !(cache->preload = calloc(1, sizeof(*cache->preload))))
		return &cb_no_memory;
	struct cb_preload *preload = cache->preload;
	if (preload->thread.running || preload->count == MOST_FILES || cache->copying ||
	    *path != '/')
		return NULL;
	struct cb_binary *binary = NULL;
	const size_t known = cache->binaries.count;
	CB_TRY(cb_try_build(cache, path, build_id, &binary));
	bool wanted = binary && cache->binaries.count > known && binary->size >= SMALLEST_FILE;
	if (wanted)
		CB_TRY(stands_alone(binary, &wanted));
	if (wanted)
		preload->jobs[preload->count++] =
			(struct job){ binary, .lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void cb_preload_run(struct cb_preload *preload)
{
	for (size_t i = 0; preload && i < preload->count; i++) {
		struct job *job = &preload->jobs[i];
		pthread_mutex_lock(&job->lock);
		if (!job->claimed && !(job->err = cb_binary_load_symbols(job->binary)))
			job->err = cb_binary_load_got(job->binary);
		job->claimed = true;
		pthread_mutex_unlock(&job->lock);
	}
}

static void work(void *preload)
{
	cb_preload_run(preload);
}

void cb_preload_start(struct cb_preload *preload)
{
	if (preload && preload->count && !preload->thread.running)
		cb_side_thread_start(&preload->thread, work, preload);
}

struct cb_error *cb_preload_claim(struct cb_preload *preload, const struct cb_binary *binary)
{
	struct cb_error *err = NULL;
	for (size_t i = 0; preload && i < preload->count; i++) {
		struct job *job = &preload->jobs[i];
		if (job->binary != binary)
			continue;
		pthread_mutex_lock(&job->lock);
		job->claimed = true;
		err = job->err;
		job->err = NULL;
		pthread_mutex_unlock(&job->lock);
	}
	return err;
}

void cb_preload_destroy(struct cb_preload *preload)
{
	if (!preload)
		return;
	for (size_t i = preload->count; i-- > 0;)
		cb_error_free(cb_preload_claim(preload, preload->jobs[i].binary));
	cb_side_thread_join(&preload->thread);
	free(preload);
}
