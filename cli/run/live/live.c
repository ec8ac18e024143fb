#include "cli/run/live/live.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* A pipe holds 8192 pointers, so at most some 300 MB wait before hits are lost and counted. */
#define BATCH (32u << 10)
#define IDLE_MS 100

struct cb_batch {
	size_t length, at;
	uint8_t bytes[];
};

struct cb_last_hit {
	uint64_t id, event;
	int32_t tid;
};

/* All the events have the same fields. */
static bool parse_hit(const struct cb_live *live, const struct cb_raw_record *record,
		      struct cb_perf_record *ret)
{
	return record->header.type == PERF_RECORD_SAMPLE &&
	       cb_attr_parse_sample(live->perf->reader.source.header.attrs.items, record, ret,
				    NULL);
}

static struct cb_error *send_batch(struct cb_live *live)
{
	struct cb_batch *full = live->drainer.batch;
	size_t size = sizeof(*full) + full->length;
	void *copy = malloc(size);
	if (!copy)
		return &cb_no_memory;
	memcpy(copy, full, size);
	full->length = 0;
	if (write(live->queue[1], &copy, sizeof(copy)) > 0)
		return NULL; // NOLINT(clang-analyzer-unix.Malloc): the reader has it now
	free(copy);
	return cb_error_os(errno, "cannot pass on the probes' hits");
}

static struct cb_error *enqueue(struct cb_live *live, uint32_t ring,
				const struct cb_raw_record *record)
{
	struct cb_stack_copy copy = { 0 };
	struct cb_perf_record sample;
	if (parse_hit(live, record, &sample))
		cb_perf_find_copy(live->perf->reader.source.header.arch, &sample, &copy);
	struct cb_batch *batch = live->drainer.batch;
	batch->length = (size_t)(cb_pack(live->drainer.shadows, ring, record, &copy,
					 batch->bytes + batch->length) -
				 batch->bytes);
	return batch->length < BATCH ? NULL : send_batch(live);
}

static struct cb_error *drain_round(struct cb_live *live)
{
	static const struct perf_event_header end_of_round = { CB_RECORD_FINISHED_ROUND, 0,
							       sizeof(end_of_round) };
	struct cb_raw_record record;
	bool any = false;
	for (uint32_t i = 0; i < live->rings.rings.count; i++) {
		struct cb_ring *ring = &live->rings.rings.items[i];
		for (uint64_t end = cb_ring_end(ring);
		     cb_ring_next(ring, end, live->drainer.record, &record); any = true) {
			CB_TRY(enqueue(live, i, &record));
			cb_ring_release(ring, &record);
		}
		cb_ring_drained(ring);
	}
	if (!any)
		return NULL;
	struct cb_bytes bytes = cb_bytes_of(&end_of_round, sizeof(end_of_round));
	cb_take_record(&bytes, &record);
	CB_TRY(enqueue(live, 0, &record));
	return send_batch(live);
}

static struct cb_error *drain_until_alarm(struct cb_live *live)
{
	size_t count = live->rings.rings.count;
	CB_AUTO_FREE struct pollfd *waits = calloc(count + 1, sizeof(*waits));
	if (!waits)
		return &cb_no_memory;
	for (size_t i = 0; i <= count; i++)
		waits[i] = (struct pollfd){ i < count ? live->rings.rings.items[i].fd : live->alarm,
					    POLLIN, 0 };
	while (!waits[count].revents) {
		poll(waits, count + 1, IDLE_MS);
		CB_TRY(drain_round(live));
	}
	return NULL;
}

/* On a busy machine this thread has to come first. Either request may be refused. */
static void *drain(void *context)
{
	struct cb_live *live = context;
	setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 });
	live->drainer.err = drain_until_alarm(live);
	close(live->queue[1]);
	return NULL;
}

static bool next_batch(struct cb_live *live)
{
	void *batch = NULL;
	free(live->reader.batch);
	bool any = read(live->queue[0], &batch, sizeof(batch)) == sizeof(batch);
	live->reader.batch = batch;
	return any;
}

/* A thread that starts while we attach may inherit the events and get its own as well. Then each
 * hit comes twice in a row; otherwise a thread has one id for an event on a CPU. */
static bool is_echo(struct cb_last_hit *last, struct cb_last_hit hit)
{
	bool echo = hit.tid == last->tid && hit.event == last->event && hit.id != last->id;
	if (!echo)
		*last = hit;
	return echo;
}

/* Makes the batch's next record the unread one, with its event's number for the kernel's id. */
static void dequeue(struct cb_live *live)
{
	struct cb_batch *batch = live->reader.batch;
	const uint8_t *from = batch->bytes + batch->at;
	uint64_t *words = live->reader.record;
	uint32_t ring = cb_unpack(live->reader.shadows, &from, (uint8_t *)words);
	batch->at = (size_t)(from - batch->bytes);
	struct cb_bytes room = cb_bytes_of(words, CB_LONGEST_RECORD);
	struct cb_raw_record record;
	struct cb_perf_record sample;
	cb_take_record(&room, &record);
	live->unread = cb_bytes_of(words, record.header.size);
	if (parse_hit(live, &record, &sample)) {
		/* The raw data starts with that number, in 16 bits. */
		struct cb_bytes raw = cb_bytes_of(sample.raw, sample.raw_length);
		struct cb_last_hit hit = { words[1], (uint16_t)cb_take_u32(&raw), sample.tid };
		live->hits++;
		words[1] = hit.event;
		if (is_echo(&live->last_hits[ring], hit))
			live->unread.left = 0;
	} else if (record.body.left) {
		words[record.header.size / sizeof(*words) - 1] = 0; /* any event will do */
	}
}

static struct cb_error *read_queue(void *context, uint8_t *room, size_t *size)
{
	struct cb_live *live = context;
	struct cb_live_thread *reader = &live->reader;
	while (!live->unread.left) {
		if (reader->batch && reader->batch->at < reader->batch->length) {
			dequeue(live);
		} else if (!next_batch(live)) {
			*size = 0;
			return NULL;
		}
	}
	struct cb_bytes part = cb_take(&live->unread, MIN(*size, live->unread.left));
	memcpy(room, part.at, *size = part.left);
	return NULL;
}

static void *collect(void *context)
{
	struct cb_live *live = context;
	struct cb_perf_reader *reader = &live->perf->reader;
	struct cb_scan scan = { .read = read_queue, .context = live, .in_rounds = true };
	setpriority(PRIO_PROCESS, (id_t)gettid(), PRIO_MIN);
	live->reader.err = cb_scan(&scan, &reader->source.header, &reader->order);
	while (next_batch(live))
		;
	return NULL;
}

static struct cb_error *start_thread(struct cb_live *live, struct cb_live_thread *thread,
				     void *(*work)(void *))
{
	if (!(thread->shadows = calloc(live->rings.rings.count + 1, sizeof(*thread->shadows))))
		return &cb_no_memory;
	int code = pthread_create(&thread->id, NULL, work, live);
	thread->running = !code;
	return code ? cb_error_os(code, "cannot start a thread") : NULL;
}

struct cb_error *cb_live_open(struct cb_live *live, struct cb_perf_collector *perf,
			      const struct cb_probes *probes, uint32_t copy_size)
{
	live->perf = perf;
	CB_TRY(cb_rings_open(&live->rings, probes, copy_size, &perf->reader.source.header));
	live->last_hits = calloc(live->rings.rings.count + 1, sizeof(*live->last_hits));
	live->drainer.batch =
		calloc(1, sizeof(struct cb_batch) + BATCH + CB_LONGEST_RECORD + CB_PACKING);
	if (!live->last_hits || !live->drainer.batch)
		return &cb_no_memory;
	if (pipe2(live->queue, O_CLOEXEC))
		return cb_error_os(errno, "cannot make a pipe");
	live->open = true;
	live->alarm = eventfd(0, EFD_CLOEXEC);
	struct cb_error *err = live->alarm < 0 ? cb_error_os(errno, "cannot make an eventfd")
					       : start_thread(live, &live->drainer, drain);
	if (err)
		close(live->queue[1]);
	return err;
}

struct cb_error *cb_live_start(struct cb_live *live)
{
	CB_TRY(cb_rings_start(&live->rings));
	return start_thread(live, &live->reader, collect);
}

static struct cb_error *join(struct cb_live_thread *thread)
{
	if (thread->running)
		pthread_join(thread->id, NULL);
	struct cb_error *err = thread->err;
	thread->running = false;
	thread->err = NULL;
	return err;
}

struct cb_error *cb_live_stop(struct cb_live *live)
{
	cb_rings_stop(&live->rings);
	eventfd_write(live->alarm, 1);
	while (!live->reader.running && next_batch(live))
		;
	struct cb_error *undrained = join(&live->drainer);
	uint64_t due = cb_rings_hits_due(&live->rings);
	cb_rings_deinit(&live->rings);
	struct cb_error *unread = join(&live->reader);
	/* The kernel tells of a loss only with the next record that it has room for. */
	live->perf->reader.source.header.lost_by_perf = due - MIN(due, live->hits);
	live->open = false;
	cb_close_guard(&live->alarm);
	close(live->queue[0]);
	if (undrained)
		cb_error_free(unread);
	return undrained ? undrained : unread;
}

void cb_live_deinit(struct cb_live *live)
{
	if (live->open)
		cb_error_free(cb_live_stop(live));
	cb_rings_deinit(&live->rings);
	free(live->last_hits);
	free(live->drainer.batch);
	free(live->drainer.shadows);
	free(live->reader.shadows);
}
