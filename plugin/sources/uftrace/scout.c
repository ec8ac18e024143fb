#include "sources/uftrace/scout.h"

#include "callblame/thread.h"
#include "sources/uftrace/spaces.h"

/* With the few parts that can wait at once, these bound the memory. */
#define MOST_CONTEXTS (1u << 17)
#define MOST_STEPS (1u << 17)
/* Records start at multiples of this. */
#define ALIGNMENT 8
/* A payload can look like a record, but not like this many bytes of them. */
#define CONVINCING 64
/* No payload is this long. */
#define FURTHEST_START 2048
#define MOST_SETBACKS 20
/* How many parts one thread may leave waiting. */
#define MOST_SEQUELS 8

struct cb_uf_scout {
	struct cb_side_thread thread;
	atomic_bool recalled;
	uint64_t from, to; /* the offsets that it was given */
	bool wary;	   /* it looks up each function, to stop before one that has a role */

	/* The thread's own until it is joined. Nodes 1 to depth + 1 stand for the root and the
	 * calls that are open at `start`. */
	struct cb_uf_scout *next;
	struct cb_uf_worker worker;
	struct cb_uf_walk walk;
	uint64_t start, end; /* of the records that it counted */
	uint32_t depth;
	struct cb_error *err;
};

static struct cb_uf_record next_record(const struct cb_uf_walk *walk)
{
	struct cb_uf_record record;
	memcpy(&record, walk->at, sizeof(record));
	return record;
}

/* Sets *ret to whether the next record means the same under any callers. */
static struct cb_error *can_take(struct cb_uf_scout *scout, bool *ret)
{
	struct cb_uf_walk *walk = &scout->walk;
	struct cb_uf_record record = next_record(walk);
	unsigned type = record.word & CB_UF_TYPE_BITS;
	uint32_t depth = cb_uf_mark(record) % CB_UF_DEPTHS;
	*ret = (record.word & CB_UF_MAGIC_BITS) == CB_UF_MAGIC && type != CB_UF_LOST &&
	       record.time >= walk->time && record.time < cb_uf_walk_horizon(walk) &&
	       record.time < UINT64_MAX / 2 && scout->worker.scouted.count < MOST_CONTEXTS &&
	       scout->worker.steps.count < MOST_STEPS &&
	       (type == CB_UF_EVENT ||
		(depth + type == walk->shadow.open && depth + 1 < CB_UF_DEPTHS));
	bool more = record.word & CB_UF_MORE;
	if (!*ret || type == CB_UF_EVENT || !(more || scout->wary))
		return NULL;
	const struct cb_uf_function *function;
	CB_TRY(cb_uf_worker_function(&scout->worker, record.word >> CB_UF_ADDRESS_SHIFT,
				     &function));
	*ret = !function->role && (!more || function->payloads[type].count);
	return NULL;
}

/* Takes records until one is beyond it, which sets `stopped`, or until the buffer is used up. */
static struct cb_error *take_buffer(struct cb_uf_scout *scout)
{
	struct cb_uf_walk *walk = &scout->walk;
	for (const char *before = NULL; walk->at != before && cb_uf_walk_has_record(walk);) {
		bool plain;
		before = walk->at;
		CB_TRY(can_take(scout, &plain));
		walk->stopped = !plain;
		if (plain)
			CB_TRY(cb_uf_walk_advance(walk));
	}
	scout->end = cb_uf_walk_position(walk);
	return NULL;
}

/* Starts afresh, supposing that the next bytes are an entry or an exit. */
static struct cb_error *start_here(struct cb_uf_scout *scout)
{
	struct cb_uf_walk *walk = &scout->walk;
	struct cb_uf_worker *worker = &scout->worker;
	struct cb_uf_record record = next_record(walk);
	scout->start = cb_uf_walk_position(walk);
	scout->depth = cb_uf_mark(record) % CB_UF_DEPTHS + (record.word & CB_UF_EXIT);
	walk->started = walk->time = record.time;
	/* The process has begun, so this changes nothing and needs no lock. */
	CB_TRY(cb_uf_worker_restart(worker,
				    cb_uf_space_at(walk->task->process, record.time, &walk->until),
				    scout->depth + 2));
	return cb_shadow_suppose(&walk->shadow, scout->depth);
}

/* Payloads store no length, so the first record is found by trial. */
static struct cb_error *find_start(struct cb_uf_scout *scout)
{
	struct cb_uf_walk *walk = &scout->walk;
	for (const char *guess = walk->at, *first = guess;
	     guess - first < FURTHEST_START && cb_uf_walk_has_record(walk);
	     walk->at = guess += ALIGNMENT) {
		struct cb_uf_record record = next_record(walk);
		if (!record.time || (record.word & (CB_UF_MAGIC_BITS | CB_UF_LOST)) != CB_UF_MAGIC)
			continue;
		CB_TRY(start_here(scout));
		CB_TRY(take_buffer(scout));
		if (walk->at - guess >= CONVINCING)
			return NULL;
	}
	scout->end = scout->start = scout->from;
	walk->stopped = true;
	return NULL;
}

static struct cb_error *count_part(struct cb_uf_scout *scout, const atomic_bool *recalled)
{
	struct cb_uf_walk *walk = &scout->walk;
	size_t got;
	CB_TRY(cb_uf_walk_read(walk, scout->to, &got));
	CB_TRY(find_start(scout));
	while (got && !walk->stopped && !*recalled) {
		CB_TRY(cb_uf_walk_read(walk, scout->to, &got));
		CB_TRY(take_buffer(scout));
	}
	return NULL;
}

/* Or NULL. */
static struct cb_uf_scout *new_scout(const struct cb_uf_walk *walk, uint64_t from, uint64_t to,
				     bool wary, struct cb_uf_scout *next)
{
	const struct cb_uf_worker *worker = walk->worker;
	struct cb_uf_scout *scout = malloc(sizeof(*scout));
	if (scout)
		*scout = (struct cb_uf_scout){
			.next = next,
			.from = from,
			.to = to,
			.wary = wary,
			.worker = { worker->recording, NULL, worker->lock,
				    .spare_cores = worker->spare_cores },
			.walk = { &scout->worker, walk->task, walk->path, walk->fd,
				  .offset = from },
		};
	return scout;
}

/* After a long stretch, a record that is not plain is probably one of few. So a new scout goes on
 * a little way past it, in the same thread. */
static struct cb_uf_scout *add_sequel(struct cb_uf_scout *scout)
{
	uint64_t least = scout->worker.recording->least_part;
	uint64_t from = scout->end + least / 16;
	if (scout->err || !scout->walk.stopped || scout->end - scout->start < least ||
	    from + least > scout->to)
		return NULL;
	struct cb_uf_scout *sequel = new_scout(&scout->walk, from, scout->to, true, scout->next);
	return sequel ? scout->next = sequel : NULL;
}

static void work(void *context)
{
	struct cb_uf_scout *first = context, *scout = first;
	int sequels = 0;
	do {
		scout->err = count_part(scout, &first->recalled);
		cb_uf_worker_rest(&scout->worker);
	} while (sequels++ < MOST_SEQUELS && (scout = add_sequel(scout)));
	++*first->worker.spare_cores;
}

static void recall(struct cb_uf_scout *scout)
{
	scout->recalled = true;
	cb_side_thread_join(&scout->thread);
}

static struct cb_error *dismiss_nearest(struct cb_uf_scouts *scouts)
{
	struct cb_uf_scout *scout = scouts->nearest;
	recall(scout);
	scouts->nearest = scout->next;
	cb_uf_walk_deinit(&scout->walk);
	cb_uf_worker_deinit(&scout->worker);
	struct cb_error *err = scout->err;
	free(scout);
	return err;
}

/* Gives each spare core an equal share of the way to the nearest scout. Shares shrink as the walk
 * closes in, so few parts ever wait, and all cores finish together. */
static void send_out(struct cb_uf_scouts *scouts, const struct cb_uf_walk *walk)
{
	const struct cb_uf_worker *worker = walk->worker;
	for (unsigned spare; (spare = *worker->spare_cores);) {
		uint64_t to = scouts->nearest ? scouts->nearest->from : walk->task->size;
		uint64_t left = to - MIN(to, walk->offset), least = worker->recording->least_part;
		least <<= scouts->setbacks;
		if (left < 2 * least ||
		    !atomic_compare_exchange_strong(worker->spare_cores, &spare, spare - 1))
			return;
		uint64_t from = (to - MAX(left / (spare + 1), least)) / ALIGNMENT * ALIGNMENT;
		struct cb_uf_scout *scout =
			new_scout(walk, from, to, worker->met_role, scouts->nearest);
		/* The walk can do without, and so the core is no longer counted as spare. */
		if (!scout || !cb_side_thread_start(&scout->thread, work, scout)) {
			free(scout);
			return;
		}
		scouts->nearest = scout;
	}
}

static bool supposed_right(const struct cb_uf_scout *scout, const struct cb_uf_walk *walk)
{
	return scout->end > scout->start && cb_uf_walk_position(walk) == scout->start &&
	       cb_uf_walk_is_steady(walk) && walk->shadow.open == scout->depth &&
	       scout->walk.started >= walk->time && scout->walk.started < cb_uf_walk_horizon(walk);
}

/* Leaves the walk where it is if a call turns out to have a role. */
static struct cb_error *adopt(const struct cb_uf_scout *scout, struct cb_uf_walk *walk)
{
	struct cb_uf_worker *worker = walk->worker;
	const struct cb_uf_worker *part = &scout->worker;
	CB_AUTO_FREE struct cb_shadow_call *calls = calloc(part->scouted.count, sizeof(*calls));
	if (!calls)
		return &cb_no_memory;
	/* Contexts come in the order of their first calls, so the tree grows as it would have. */
	memcpy(calls + 1, walk->shadow.calls, (scout->depth + 1) * sizeof(*calls));
	for (size_t node = scout->depth + 2; node < part->scouted.count; node++) {
		const struct cb_uf_link *link = &part->scouted.items[node];
		CB_TRY(cb_uf_worker_child(worker, &calls[link->parent], link->address,
					  &calls[node]));
		if (calls[node].node & CB_UF_HAS_ROLE)
			return NULL;
	}

	worker->times.items[cb_shadow_top(&walk->shadow)] += scout->walk.started - walk->time;
	for (size_t node = 1; node < part->scouted.count; node++) {
		worker->calls.items[calls[node].node] += part->calls.items[node];
		worker->times.items[calls[node].node] += part->times.items[node];
	}
	CB_EACH (sized, &part->sizes)
		CB_TRY(cb_uf_worker_size(worker, calls[sized->node].node, sized->size,
					 sized->calls));
	CB_EACH (step, &part->steps) {
		step->node = calls[step->node].node;
		CB_TRY(cb_uf_worker_log(worker, walk->task, *step));
	}
	worker->at_limit |= part->at_limit;
	worker->recording->profile->progress += scout->end - walk->offset;
	walk->at = walk->end;
	walk->offset = scout->end;
	walk->time = scout->walk.time;
	walk->carrier = scout->walk.carrier;
	return cb_shadow_translate(&walk->shadow, &scout->walk.shadow, calls);
}

struct cb_error *cb_uf_scouts_tend(struct cb_uf_scouts *scouts, struct cb_uf_walk *walk,
				   uint64_t *limit)
{
	for (struct cb_uf_scout *scout; (scout = scouts->nearest) && walk->offset >= scout->from;) {
		recall(scout);
		if (scout->err)
			return dismiss_nearest(scouts);
		if (walk->offset < scout->start) {
			*limit = scout->start;
			return NULL;
		}
		if (supposed_right(scout, walk))
			CB_TRY(adopt(scout, walk));
		/* Where plain records do not last, scouts must cost next to nothing. */
		if (walk->offset >= scout->from + walk->worker->recording->least_part / 2)
			scouts->setbacks -= scouts->setbacks > 0;
		else if (scout->walk.stopped || walk->offset < scout->end)
			scouts->setbacks += scouts->setbacks < MOST_SETBACKS;
		CB_TRY(dismiss_nearest(scouts));
	}
	/* An anchor depends on all that came before it. */
	if (!walk->worker->anchors)
		send_out(scouts, walk);
	*limit = scouts->nearest ? scouts->nearest->from : UINT64_MAX;
	return NULL;
}

struct cb_error *cb_uf_scouts_finish(struct cb_uf_scouts *scouts, struct cb_error *err)
{
	while (scouts->nearest) {
		struct cb_error *theirs = dismiss_nearest(scouts);
		if (theirs) {
			cb_error_free(err);
			err = theirs;
		}
	}
	return err;
}
