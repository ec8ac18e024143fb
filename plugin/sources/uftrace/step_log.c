#include "sources/uftrace/step_log.h"

#include <errno.h>

#define CHUNK_SIZE (CB_UF_STEP_CHUNK * sizeof(struct cb_uf_step))

struct cb_error *cb_uf_step_log_spill(struct cb_uf_step_log *log, FILE **file)
{
	if (!*file && !(*file = tmpfile()))
		return cb_error_os(errno, "cannot make a temporary file");
	CB_TRY(CB_PUSH(&log->chunks, ftello(*file)));
	if (!fwrite(log->latest.items, CHUNK_SIZE, 1, *file) || fflush(*file))
		return cb_error_os(errno, "cannot write a temporary file");
	log->latest.count = 0;
	return NULL;
}

struct cb_error *cb_uf_step_log_take(struct cb_uf_step_log *log, FILE *file, size_t chunk,
				     struct cb_uf_steps *ret)
{
	if (chunk >= log->chunks.count) {
		free(ret->items);
		*ret = log->latest;
		log->latest = (struct cb_uf_steps){ 0 };
		return NULL;
	}
	CB_TRY(CB_RESERVE(ret, CB_UF_STEP_CHUNK));
	if (cb_read_at(fileno(file), ret->items, CHUNK_SIZE, log->chunks.items[chunk]) !=
	    CHUNK_SIZE)
		return cb_error_os(errno, "cannot read a temporary file");
	ret->count = CB_UF_STEP_CHUNK;
	return NULL;
}

void cb_uf_step_log_deinit(struct cb_uf_step_log *log)
{
	free(log->chunks.items);
	free(log->latest.items);
	*log = (struct cb_uf_step_log){ 0 };
}
