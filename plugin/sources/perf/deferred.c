#include "sources/perf/deferred.h"

struct cb_waiting_sample {
	struct cb_raw_record raw; /* its body is in `words` */
	uint64_t *words;
	const uint64_t *chain; /* so is this; the cookie comes after its `length` */
	size_t length;
	uint32_t tid;
};

struct cb_error *cb_deferred_hold(struct cb_deferred *deferred, const struct cb_raw_record *raw,
				  const struct cb_perf_record *record)
{
	CB_TRY(CB_RESERVE(&deferred->samples, deferred->samples.count + 1));
	uint64_t *words = malloc(raw->body.left);
	if (!words)
		return &cb_no_memory;
	memcpy(words, raw->body.at, raw->body.left);
	deferred->samples.items[deferred->samples.count++] = (struct cb_waiting_sample){
		{ raw->header, cb_bytes_of(words, raw->body.left) },
		words,
		words + ((const uint8_t *)record->chain - raw->body.at) / sizeof(*words),
		record->chain_length - 1,
		(uint32_t)record->tid,
	};
	return NULL;
}

static struct cb_error *complete(struct cb_deferred *deferred,
				 const struct cb_waiting_sample *sample, struct cb_bytes rest)
{
	if (!rest.left)
		return deferred->handle(deferred->context, &sample->raw, NULL, 0);
	size_t length = sample->length + rest.left / sizeof(uint64_t);
	CB_TRY(CB_RESERVE(&deferred->chain, length + 1));
	uint64_t *chain = deferred->chain.items;
	memcpy(mempcpy(chain, sample->chain, sample->length * sizeof(*chain)), rest.at, rest.left);
	chain[sample->length - 1] = (uint64_t)PERF_CONTEXT_USER;
	return deferred->handle(deferred->context, &sample->raw, chain, length);
}

struct cb_error *cb_deferred_release(struct cb_deferred *deferred,
				     const struct cb_raw_record *record)
{
	struct cb_bytes body = record ? record->body : (struct cb_bytes){ 0 }, rest = { 0 };
	bool exit = record && record->header.type == PERF_RECORD_EXIT;
	uint64_t key = 0;
	if (exit) {
		cb_take_u64(&body); /* the process and its parent */
		key = cb_take_u32(&body);
	} else if (record && record->header.type == CB_RECORD_CALLCHAIN_DEFERRED) {
		key = cb_take_u64(&body);
		rest = cb_take_words(&body, cb_take_u64(&body));
	} else if (record) {
		return NULL;
	}
	struct cb_error *err = NULL;
	size_t kept = 0;
	CB_EACH (sample, &deferred->samples) {
		if (err ||
		    (record && key != (exit ? sample->tid : sample->chain[sample->length]))) {
			deferred->samples.items[kept++] = *sample;
			continue;
		}
		err = complete(deferred, sample, rest);
		free(sample->words);
	}
	deferred->samples.count = kept;
	return err;
}

void cb_deferred_deinit(struct cb_deferred *deferred)
{
	CB_EACH (sample, &deferred->samples)
		free(sample->words);
	free(deferred->samples.items);
	free(deferred->chain.items);
}
