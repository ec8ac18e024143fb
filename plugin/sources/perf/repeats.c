#include "sources/perf/repeats.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <xxhash.h>

#include "callblame/thread.h"
#include "sources/perf/deferred.h"

/* These bound the memory. Past either, the counts are sent and the table starts again. */
#define MOST_STACKS (1u << 15)
#define MOST_BYTES (8u << 20)
/* New stacks come early and are slow to name, so the thread must be able to run far ahead. */
#define PIPE_SIZE (1u << 20)
#define SENT_AT_ONCE (16u << 10)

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
	struct cb_buf records, out;
	int32_t past_exec; /* the process of the last sample in user code, or 0 */
	int pipe;
	struct cb_error *err;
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

static struct cb_error *drain(struct sender *sender)
{
	CB_TRY(cb_buf_check(&sender->out));
	for (size_t at = 0; at < sender->out.length;) {
		ssize_t sent = write(sender->pipe, sender->out.data + at, sender->out.length - at);
		if (sent < 0)
			return cb_error_os(errno, "cannot write to a pipe");
		at += (size_t)sent;
	}
	cb_buf_truncate(&sender->out, 0);
	return NULL;
}

static struct cb_error *send_record(struct sender *sender, const struct cb_raw_record *record,
				    struct cb_weight weight)
{
	cb_buf_add(&sender->out, (const char *)&weight, sizeof(weight));
	cb_put_record(&sender->out, record);
	return sender->out.length < SENT_AT_ONCE ? NULL : drain(sender);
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
		CB_TRY(send_record(sender, &record,
				   (struct cb_weight){ stack->period, .count = stack->count }));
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
		CB_TRY(pass_on(sender, raw));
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
	/* If the receiver fails it closes the pipe, which must not raise SIGPIPE. */
	sigset_t all;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	sender->err = scan_all(sender);
	close(sender->pipe);
}

static struct cb_error *receive(int pipe, struct cb_recording *header, cb_weighted_handler *handle,
				void *context)
{
	char buffer[4 * SENT_AT_ONCE];
	CB_AUTO_CLOSE FILE *in = fdopen(pipe, "r");
	CB_AUTO_FREE uint8_t *body = malloc(UINT16_MAX);
	if (!in)
		close(pipe);
	if (!in || !body)
		return &cb_no_memory;
	setvbuf(in, buffer, _IOFBF, sizeof(buffer));
	struct cb_weight weight;
	struct cb_raw_record record;
	while (fread_unlocked(&weight, sizeof(weight), 1, in) &&
	       fread_unlocked(&record.header, sizeof(record.header), 1, in)) {
		record.body = cb_bytes_of(body, record.header.size - sizeof(record.header));
		if (fread_unlocked(body, 1, record.body.left, in) < record.body.left)
			break;
		CB_TRY(cb_is_about_recording(record.header.type)
			       ? cb_recording_add(header, &record)
			       : handle(context, &record, weight));
	}
	return ferror(in) ? cb_error_os(errno, "cannot read from a pipe") : NULL;
}

static void sender_deinit(struct sender *sender)
{
	cb_order_deinit(&sender->order);
	cb_recording_deinit(&sender->header);
	free(sender->stacks.items);
	cb_buf_deinit(&sender->records);
	cb_buf_deinit(&sender->out);
}

struct cb_error *cb_repeats_scan(struct cb_scan *scan, struct cb_recording *header,
				 struct cb_preload *preload, cb_weighted_handler *handle,
				 void *context, bool *ret)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return cb_error_os(errno, "cannot make a pipe");
	fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);
	CB_SCOPED(sender, sender);
	sender.scan = *scan;
	sender.scan.delivers_all = true;
	sender.order = (struct cb_order){ &sender.header.attrs, take, .context = &sender };
	sender.pipe = ends[1];
	struct cb_side_thread thread;
	if (!(*ret = cb_side_thread_start(&thread, work, &sender))) {
		close(ends[0]);
		close(ends[1]);
		return NULL;
	}
	header->duplicates.none = true;
	cb_preload_run(preload);
	struct cb_error *err = receive(ends[0], header, handle, context);
	cb_side_thread_join(&thread);
	scan->damage = sender.scan.damage;
	header->cut |= sender.header.cut;
	header->damaged |= sender.header.damaged;
	if (!err)
		return sender.err;
	cb_error_free(sender.err);
	return err;
}
