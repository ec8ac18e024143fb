#include "sources/perf/repeats.h"

#include <errno.h>
#include <semaphore.h>
#include <xxhash.h>

#include "callblame/thread.h"
#include "sources/perf/deferred.h"

/* These bound the memory. Past either, the counts are sent and the table starts again. */
#define MOST_STACKS (1u << 15)
#define MOST_BYTES (8u << 20)
/* New stacks come early and are slow to name, so the thread must be able to run far ahead. */
#define BATCHES 40
#define BATCH_SIZE (24u << 10)

/* It is kept small, since to fetch one from memory is the main cost of a sample. */
struct counted_stack {
	uint64_t hash;
	uint64_t period; /* with `count`, what has yet to be sent */
	uint32_t record; /* where a copy of it starts in `records`, once it has a count */
	uint16_t count, slot;
};

struct sender {
	struct cb_scan scan;
	struct cb_recording header;
	struct cb_order order;
	CB_ARRAY(struct counted_stack) stacks;
	uint16_t slots[2 * MOST_STACKS]; /* a hash table: 1 + an index into `stacks` */
	struct cb_buf records;
	int32_t past_exec; /* the process of the last sample in user code, or 0 */
	struct cb_error *err;
	/* A ring, from which the receiver takes batches in turn. An empty one is the last. */
	struct cb_buf batches[BATCHES], *out;
	sem_t filled, emptied;
	atomic_bool unwanted; /* the receiver has failed */
};

static bool is_plain(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT &&
	       !(attr->sample_type &
		 (PERF_SAMPLE_READ | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
		  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_PHYS_ADDR));
}

bool cb_repeats_suit(const struct cb_recording *header)
{
	CB_EACH (event, &header->attrs)
		if (!is_plain(&event->attr))
			return false;
	return header->attrs.count && !header->directory;
}

static struct cb_buf *next_batch(struct sender *sender, struct cb_buf *batch)
{
	return batch + 1 < sender->batches + BATCHES ? batch + 1 : sender->batches;
}

static struct cb_error *drain(struct sender *sender)
{
	CB_TRY(cb_buf_check(sender->out));
	if (!sender->out->length)
		return NULL;
	sem_post(&sender->filled);
	TEMP_FAILURE_RETRY(sem_wait(&sender->emptied));
	sender->out = next_batch(sender, sender->out);
	return sender->unwanted ? cb_error_new("the records are no longer wanted") : NULL;
}

static struct cb_error *send_record(struct sender *sender, const struct cb_raw_record *record,
				    struct cb_weight weight)
{
	cb_buf_add(sender->out, (const char *)&weight, sizeof(weight));
	cb_put_record(sender->out, record);
	return sender->out->length < BATCH_SIZE ? NULL : drain(sender);
}

static struct cb_error *pass_on(struct sender *sender, const struct cb_raw_record *record)
{
	return send_record(sender, record, (struct cb_weight){ 0 });
}

static struct cb_error *send_counts(struct sender *sender)
{
	CB_TRY(cb_buf_check(&sender->records));
	CB_EACH (stack, &sender->stacks) {
		sender->slots[stack->slot] = 0;
		if (!stack->count)
			continue;
		struct cb_bytes bytes = cb_bytes_of(sender->records.data + stack->record,
						    sender->records.length - stack->record);
		struct cb_raw_record record;
		cb_take_record(&bytes, &record);
		CB_TRY(send_record(
			sender, &record,
			(struct cb_weight){ stack->period, stack->count,
					    .ticket = (uint32_t)(stack - sender->stacks.items) +
						      1 }));
	}
	sender->stacks.count = 0;
	cb_buf_truncate(&sender->records, 0);
	sender->past_exec = 0;
	return NULL;
}

/* The slot that has the stack with a hash, or the empty one where it belongs. */
static uint16_t *find_slot(struct sender *sender, uint64_t hash)
{
	for (size_t at = hash;; at++) {
		uint16_t *slot = &sender->slots[at % CB_COUNT(sender->slots)];
		if (!*slot || sender->stacks.items[*slot - 1].hash == hash)
			return slot;
	}
}

static struct cb_error *count(struct sender *sender, const struct cb_raw_record *raw, size_t event,
			      const struct cb_perf_record *sample)
{
	uint64_t hash = cb_mix((uint64_t)sample->pid << 32 | (uint32_t)sample->tid);
	hash = cb_mix(cb_mix(hash ^ sample->ip) ^ (event << 1 | sample->in_user_code));
	if (sample->chain_length)
		hash ^= XXH3_64bits(sample->chain, sample->chain_length * sizeof(*sample->chain));
	uint16_t *slot = find_slot(sender, hash);
	if (!*slot) {
		CB_TRY(CB_PUSH(
			&sender->stacks,
			(struct counted_stack){ hash, .slot = (uint16_t)(slot - sender->slots) }));
		*slot = (uint16_t)sender->stacks.count;
		CB_TRY(send_record(sender, raw, (struct cb_weight){ .ticket = *slot }));
		return sender->stacks.count < MOST_STACKS ? NULL : send_counts(sender);
	}
	struct counted_stack *stack = &sender->stacks.items[*slot - 1];
	if (sample->period > UINT64_MAX - stack->period)
		return pass_on(sender, raw);
	stack->period += sample->period;
	if (!stack->count++) {
		stack->record = (uint32_t)sender->records.length;
		cb_put_record(&sender->records, raw);
	}
	bool full = stack->count == UINT16_MAX || sender->records.length >= MOST_BYTES;
	return full ? send_counts(sender) : NULL;
}

static struct cb_error *take(void *context, const struct cb_raw_record *raw)
{
	struct sender *sender = context;
	struct cb_attrs *attrs = &sender->header.attrs;
	const struct cb_attr *event =
		raw->header.type == PERF_RECORD_SAMPLE ? cb_attrs_of(attrs, raw) : NULL;
	struct cb_perf_record sample;
	if (!event || !is_plain(&event->attr) || (uintptr_t)raw->body.at % sizeof(uint64_t) ||
	    !cb_attr_parse_sample(event, raw, &sample, NULL)) {
		CB_TRY(send_counts(sender));
		return pass_on(sender, raw);
	}
	size_t index = (size_t)(event - attrs->items);
	if (cb_is_duplicate(&sender->header.duplicates, index, &sample))
		return NULL;
	/* Until an exec's first sample in user code, the old mappings still count. */
	if (sample.in_user_code)
		sender->past_exec = sample.pid;
	return sample.pid == sender->past_exec && !cb_awaits_chain(&sample)
		       ? count(sender, raw, index, &sample)
		       : pass_on(sender, raw);
}

static struct cb_error *scan_all(struct sender *sender)
{
	CB_TRY(cb_recording_read(&sender->header, sender->scan.fd));
	CB_TRY(cb_scan(&sender->scan, &sender->header, &sender->order));
	if (!sender->header.foreign)
		CB_TRY(cb_order_finish(&sender->order));
	CB_TRY(send_counts(sender));
	return drain(sender);
}

static void work(void *context)
{
	struct sender *sender = context;
	sender->err = scan_all(sender);
	cb_buf_truncate(sender->out, 0);
	sem_post(&sender->filled);
}

static struct cb_error *take_batch(const struct cb_buf *batch, struct cb_recording *header,
				   cb_weighted_handler *handle, void *context)
{
	for (struct cb_bytes rest = cb_bytes_of(batch->data, batch->length); rest.left;) {
		struct cb_weight weight;
		struct cb_raw_record record;
		cb_take_into(&rest, &weight, sizeof(weight));
		cb_take_record(&rest, &record);
		CB_TRY(cb_is_about_recording(record.header.type)
			       ? cb_recording_add(header, &record)
			       : handle(context, &record, weight));
	}
	return NULL;
}

/* After an error it still empties the batches, until the sender has noticed. */
static struct cb_error *receive(struct sender *sender, struct cb_recording *header,
				cb_weighted_handler *handle, void *context)
{
	struct cb_error *err = NULL;
	for (struct cb_buf *batch = sender->batches;; batch = next_batch(sender, batch)) {
		TEMP_FAILURE_RETRY(sem_wait(&sender->filled));
		if (!batch->length)
			return err;
		if (!err && (err = take_batch(batch, header, handle, context)))
			sender->unwanted = true;
		cb_buf_truncate(batch, 0);
		sem_post(&sender->emptied);
	}
}

static void sender_deinit(struct sender *sender)
{
	cb_order_deinit(&sender->order);
	cb_recording_deinit(&sender->header);
	free(sender->stacks.items);
	cb_buf_deinit(&sender->records);
	for (size_t i = 0; i < BATCHES; i++)
		cb_buf_deinit(&sender->batches[i]);
	sem_destroy(&sender->filled);
	sem_destroy(&sender->emptied);
}

struct cb_error *cb_repeats_scan(struct cb_scan *scan, struct cb_recording *header,
				 struct cb_preload *preload, cb_weighted_handler *handle,
				 void *context, bool *ret)
{
	CB_SCOPED(sender, sender);
	sender.scan = *scan;
	sender.scan.delivers_all = true;
	sender.order = (struct cb_order){ &sender.header.attrs, take, .context = &sender };
	sender.out = sender.batches;
	sem_init(&sender.filled, 0, 0);
	sem_init(&sender.emptied, 0, BATCHES - 1);
	struct cb_side_thread thread;
	if (!(*ret = cb_side_thread_start(&thread, work, &sender)))
		return NULL;
	header->duplicates.none = true;
	cb_preload_run(preload);
	struct cb_error *err = receive(&sender, header, handle, context);
	cb_side_thread_join(&thread);
	scan->damage = sender.scan.damage;
	header->cut |= sender.header.cut;
	header->damaged |= sender.header.damaged;
	if (!err)
		return sender.err;
	cb_error_free(sender.err);
	return err;
}
