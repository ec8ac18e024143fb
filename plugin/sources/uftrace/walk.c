#include "sources/uftrace/walk.h"

#include <errno.h>
#include <inttypes.h>

#include "sources/uftrace/spaces.h"

/* Returns `length`, a multiple of 8 that is past a bare record's, by way of branches. The processor
 * guesses them, and so goes on to the next record while the look-ups for this one are still under
 * way. */
static inline size_t predicted(size_t length)
{
	size_t guess = sizeof(struct cb_uf_record) + 8;
	for (; guess < length; guess += 8)
		__asm__("" : "+r"(guess)); /* or the compiler would remove the loop */
	return guess;
}

#define DEPTH_BITS ((uint64_t)(CB_UF_DEPTHS - 1) << CB_UF_DEPTH_SHIFT)

/* A payload's shape fits in a record's depth. It is the length if that never changes. If the
 * payload has one string, it is odd, and holds the number of 4-byte words before and after that. */
enum { ONE_STRING = 1, BEFORE_SHIFT = 1, AFTER_SHIFT = 5, MOST_WORDS = 15 };

/* 0 if it has no such shape. */
static size_t shape_of(const struct cb_uf_payload *payload)
{
	if (payload->fixed_length)
		return payload->fixed_length < CB_UF_DEPTHS ? payload->fixed_length : 0;
	size_t words[2] = { 0 }, strings = 0;
	CB_EACH (item, payload) {
		strings += item->string;
		words[strings > 0] += item->string ? 0 : howmany((size_t)item->size, 4);
	}
	return strings == 1 && MAX(words[0], words[1]) <= MOST_WORDS
		       ? ONE_STRING | words[0] << BEFORE_SHIFT | words[1] << AFTER_SHIFT
		       : 0;
}

/* More than `available` if the string's length lies past that. */
static inline size_t length_with_string(size_t shape, const char *bytes, size_t available)
{
	size_t before = 4 * (shape >> BEFORE_SHIFT & MOST_WORDS),
	       after = 4 * (shape >> AFTER_SHIFT);
	uint16_t characters = 0;
	if (before + sizeof(characters) <= available)
		memcpy(&characters, bytes + before, sizeof(characters));
	return roundup(before + roundup(sizeof(characters) + characters, 4) + after, 8);
}

/* The slow path of length_with_payload(), which fills in its slot if the payload has a shape. */
static __attribute__((noinline)) size_t look_up_length(const struct cb_uf_walk *walk, uint64_t word,
						       const char *at, uint64_t *slot)
{
	const struct cb_uf_worker *worker = walk->worker;
	uint32_t known = cb_uf_worker_known(worker, word >> CB_UF_ADDRESS_SHIFT);
	if (!known)
		return 0;
	const struct cb_uf_payload *payload =
		&worker->functions.items[known - 1]->payloads[word & CB_UF_EXIT];
	size_t available = (size_t)(walk->end - at) - sizeof(struct cb_uf_record);
	size_t length =
		cb_uf_payload_read(payload, walk->end - available, available, (uint64_t[2]){ 0 });
	if (!payload->count || payload->size_item || length > available ||
	    (payload->block_item && worker->recording->logs_steps))
		return 0;
	size_t shape = shape_of(payload);
	if (shape)
		*slot = (word & ~DEPTH_BITS) | shape << CB_UF_DEPTH_SHIFT;
	return sizeof(struct cb_uf_record) + length;
}

/* The length of a record with a payload. 0 if that needs the general step. The function's own entry
 * is three cache lines away, so a direct-mapped table has the word, with the shape for a depth. */
static inline size_t length_with_payload(const struct cb_uf_walk *walk, uint64_t *lengths,
					 uint64_t word, const char *at)
{
	uint64_t *slot = &lengths[cb_mix(word & ~DEPTH_BITS) >> (64 - CB_UF_LENGTH_BITS)];
	const size_t bare = sizeof(struct cb_uf_record),
		     available = (size_t)(walk->end - at) - bare;
	size_t length = (*slot & DEPTH_BITS) >> CB_UF_DEPTH_SHIFT;
	if (length & ONE_STRING)
		length = length_with_string(length, at + bare, available);
	if (CB_RARELY((*slot ^ word) & ~DEPTH_BITS || length > available))
		return look_up_length(walk, word, at, slot);
	return predicted(bare + length);
}

/* Takes the plain records that follow, as long as their contexts are known. Nearly all are, so this
 * loop is the reader's speed. It is compiled once with payloads and once without. */
static inline __attribute__((always_inline)) void run(struct cb_uf_walk *walk, bool payloads)
{
	const struct cb_uf_worker *worker = walk->worker;
	const struct cb_uf_cache children = worker->children;
	uint64_t *counted = worker->calls.items, *times = worker->times.items;
	uint64_t *lengths = worker->lengths;
	const char *at = walk->at, *last = walk->end - sizeof(struct cb_uf_record);
	const uint64_t horizon = cb_uf_walk_horizon(walk), tag = worker->tag;
	uint64_t time = walk->time, carrier = 0;
	struct cb_shadow_call *calls = walk->shadow.calls, *top = calls + walk->shadow.open;
	size_t deepest = MIN(worker->recording->info.max_stack, CB_UF_DEPTHS);
	const struct cb_shadow_call *floor = calls + walk->floor;
	const struct cb_shadow_call *ceiling = calls + MIN(walk->shadow.capacity, deepest) - 1;
	/* The low 16 bits of the next record, if it is an entry. */
	uint32_t entry = walk->shadow.open << CB_UF_DEPTH_SHIFT | CB_UF_MAGIC;
	const uint32_t level = 1 << CB_UF_DEPTH_SHIFT;
	size_t node = top->node; /* copies, which can stay in registers */
	uint64_t key = top->key;

	while (!CB_RARELY(at > last)) {
		struct cb_uf_record record;
		memcpy(&record, at, sizeof(record));
		if (CB_RARELY(record.time < time) || CB_RARELY(record.time >= horizon))
			break;
		const uint64_t spent = record.time - time;
		size_t length = sizeof(record);
		uint16_t head = (uint16_t)record.word;
		if (payloads && (head & CB_UF_MORE)) {
			head -= CB_UF_MORE;
			if (!(length = length_with_payload(walk, lengths, record.word, at)))
				break;
		}
		if (head == entry) {
			uint64_t path =
				cb_uf_path_key(key, tag, record.word >> CB_UF_ADDRESS_SHIFT);
			size_t child = cb_uf_cache_peek(&children, path, (cb_node)node);
			if (CB_RARELY((int32_t)child <= 0) || CB_RARELY(top >= ceiling))
				break;
			times[node] += spent;
			counted[child]++;
			top[1] = (struct cb_shadow_call){ (cb_node)child, path };
			/* A leaf's exit comes next, and then the stack need not change. */
			if (!payloads && !CB_RARELY(at + length > last)) {
				struct cb_uf_record next;
				memcpy(&next, at + length, sizeof(next));
				if (next.word == record.word + CB_UF_EXIT &&
				    !CB_RARELY(next.time < record.time) &&
				    !CB_RARELY(next.time >= horizon)) {
					times[child] += next.time - record.time;
					time = next.time;
					at += 2 * length;
					continue;
				}
			}
			top++;
			node = child;
			key = path;
			entry += level;
		} else {
			entry -= level;
			if (CB_RARELY(head != entry + CB_UF_EXIT) || CB_RARELY(top <= floor))
				break;
			times[node] += spent;
			node = (--top)->node;
			key = top->key;
		}
		time = record.time;
		carrier = payloads ? record.word : 0;
		at += length;
	}
	if (at != walk->at)
		walk->carrier = carrier & CB_UF_MORE ? carrier >> CB_UF_ADDRESS_SHIFT : 0;
	walk->at = at;
	walk->time = time;
	walk->shadow.open = (uint32_t)(top - calls);
}

static __attribute__((noinline)) void run_bare(struct cb_uf_walk *walk)
{
	run(walk, false);
}

static __attribute__((noinline)) void run_with_payloads(struct cb_uf_walk *walk)
{
	run(walk, true);
}

static struct cb_error *stop(struct cb_uf_walk *walk, const char *why)
{
	walk->stopped = true;
	CB_UF_LOCKED(walk->worker);
	walk->worker->recording->incomplete = true;
	return cb_profile_note(walk->worker->recording->profile, CB_LOSS,
			       "%s is %s at byte %" PRIu64 ": the result is partial", walk->path,
			       why, cb_uf_walk_position(walk));
}

static struct cb_error *refuse(const struct cb_uf_walk *walk, uint64_t address)
{
	const struct cb_uf_function *function;
	CB_TRY(cb_uf_worker_function(walk->worker, address, &function));
	CB_TRY(cb_regex_check());
	return cb_error_new("%s: byte %" PRIu64 ": the values recorded for %s do not fit the "
			    "recording's argument specs; try the plugin: uftrace script -S "
			    "\"$(callblame path uftrace)\"",
			    walk->path, cb_uf_walk_position(walk),
			    function->name->form[CB_FORM_SIMPLE]);
}

/* At the first record, and after a dlopen or an exec. */
static struct cb_error *change_space(struct cb_uf_walk *walk, uint64_t time)
{
	struct cb_uf_worker *worker = walk->worker;
	struct cb_uf_process *process = walk->task->process;
	CB_UF_LOCKED(worker);
	const struct cb_uf_space *space = cb_uf_space_at(process, time, &walk->until);
	bool first = !walk->time;
	walk->closed = walk->reopening = false;
	walk->started = first ? time : walk->started;
	bool new_image = first || !space || !worker->space || space->image != worker->space->image;
	CB_TRY(cb_uf_worker_enter(worker, space));
	if (new_image) {
		cb_node root;
		CB_TRY(cb_uf_task_root(worker->recording, worker->event, walk->task, space, &root));
		CB_TRY(cb_shadow_reset(&walk->shadow, root));
		walk->astray |= !first || process->parent;
		walk->time = time;
	}
	if (first && process->origin && walk->task->tid == process->pid)
		CB_TRY(cb_shadow_inherit(&walk->shadow, &worker->event->tree, process->origin,
					 &worker->event->tree));
	return cb_uf_worker_cover(worker);
}

static struct cb_error *log_reload(struct cb_uf_walk *walk)
{
	walk->reopening = false;
	CB_UF_LOCKED(walk->worker);
	return CB_PUSH(&walk->worker->recording->reloads,
		       (struct cb_uf_reload){ walk->task->process, walk->time });
}

/* The record has room for the depth modulo 1024. It is the nearest that the stack allows, unless
 * a longjmp lands: then the address of setjmp tells how much has carried into it. */
static uint32_t depth_of(const struct cb_uf_walk *walk, struct cb_uf_record record)
{
	uint32_t stored = cb_uf_mark(record) % CB_UF_DEPTHS, open = walk->shadow.open;
	if (open < CB_UF_DEPTHS || walk->worker->recording->info.max_stack <= CB_UF_DEPTHS)
		return stored;
	uint32_t nearest = open - (open - stored) % CB_UF_DEPTHS;
	uint64_t landing = cb_uf_mark(record) - walk->setjmp_address * CB_UF_DEPTHS;
	bool jumped = walk->setjmp_address && (record.word & CB_UF_TYPE_BITS) == CB_UF_EXIT &&
		      walk->jumping && landing < nearest;
	return jumped ? (uint32_t)landing : nearest;
}

static struct cb_error *seek(struct cb_uf_walk *walk, uint32_t depth)
{
	struct cb_uf_worker *worker = walk->worker;
	if (depth <= walk->shadow.open && depth + 2 <= walk->shadow.capacity) {
		walk->shadow.open = depth;
		return NULL;
	}
	CB_UF_LOCKED(worker);
	CB_TRY(cb_shadow_seek(&walk->shadow, worker->recording->profile, &worker->event->tree,
			      depth));
	return cb_uf_worker_cover(worker);
}

static struct cb_error *play_role(struct cb_uf_walk *walk, struct cb_uf_record record,
				  uint64_t address)
{
	struct cb_uf_worker *worker = walk->worker;
	struct cb_uf_forks *forks = &worker->recording->forks;
	const struct cb_uf_function *function;
	CB_TRY(cb_uf_worker_function(worker, address, &function));
	if (function->role == CB_UF_FORKS) {
		CB_UF_LOCKED(worker);
		CB_TRY(cb_uf_forks_add(forks, walk->task, record.time, cb_uf_mark(record),
				       &walk->shadow));
		walk->fork = forks->items[forks->count - 1];
	} else if (function->role == CB_UF_SETS_JUMP) {
		walk->setjmp_address = address;
	} else if (function->role == CB_UF_CLOSES) {
		walk->closed = walk->task->process->contested.end;
	} else if (function->role == CB_UF_OPENS) {
		walk->reopening = walk->closed;
	} else if (function->role == CB_UF_JUMPS) {
		walk->jumping = true;
	} else {
		uint32_t depth = walk->shadow.open;
		walk->shadow.open = 0;
		return seek(walk, depth);
	}
	return NULL;
}

static struct cb_error *enter(struct cb_uf_walk *walk, struct cb_uf_record record, uint64_t address)
{
	struct cb_uf_worker *worker = walk->worker;
	struct cb_shadow *shadow = &walk->shadow;
	struct cb_shadow_call call;
	CB_TRY(cb_uf_worker_child(worker, &shadow->calls[shadow->open], address, &call));
	if (call.node & CB_UF_HAS_ROLE) {
		CB_TRY(play_role(walk, record, address));
		/* The role may have changed the caller. */
		CB_TRY(cb_uf_worker_child(worker, &shadow->calls[shadow->open], address, &call));
		call.node &= ~CB_UF_HAS_ROLE;
	}
	shadow->calls[++shadow->open] = call;
	worker->calls.items[call.node]++;
	worker->at_limit |= shadow->open >= worker->recording->info.max_stack;
	return NULL;
}

/* uftrace's script host counts the depth for itself, and loses it wherever the records skip. It
 * also stops at 0, so each later record that is shallower than any since needs an anchor too. */
static struct cb_error *anchor(struct cb_uf_walk *walk, struct cb_uf_record record, uint32_t depth)
{
	bool exit = (record.word & CB_UF_TYPE_BITS) == CB_UF_EXIT;
	if (!walk->astray && !walk->jumping && depth + exit == walk->shadow.open &&
	    depth >= walk->floor)
		return NULL;
	walk->astray = exit;
	walk->floor = depth;
	return CB_PUSH(&walk->task->anchors, (struct cb_uf_anchor){ record.time, depth, exit });
}

static struct cb_error *log_step(struct cb_uf_walk *walk, const struct cb_uf_function *function,
				 bool exit, const char *values, uint64_t size)
{
	const struct cb_uf_payload *payload = &function->payloads[exit];
	if (!payload->block_item && !function->payloads[1].block_item)
		return NULL;
	const struct cb_uf_step step = {
		.function = function,
		.space = walk->worker->space,
		.time = walk->time,
		.block = cb_uf_payload_value(payload, payload->block_item, values),
		.size = function->unmaps
				? cb_uf_payload_value(payload, payload->length_item, values)
				: size,
		.node = cb_shadow_top(&walk->shadow),
		.level = walk->shadow.open + exit,
		.exit = exit,
	};
	return cb_uf_worker_log(walk->worker, walk->task, step);
}

/* An entry or an exit. Leaves `at` alone if the payload is not all in the buffer. */
static struct cb_error *take_call(struct cb_uf_walk *walk, struct cb_uf_record record)
{
	struct cb_uf_worker *worker = walk->worker;
	bool exit = (record.word & CB_UF_TYPE_BITS) == CB_UF_EXIT;
	if (record.time >= walk->until)
		CB_TRY(change_space(walk, record.time));
	if (walk->reopening)
		CB_TRY(log_reload(walk));
	uint32_t depth = depth_of(walk, record);
	uint64_t address = (cb_uf_mark(record) - depth) / CB_UF_DEPTHS % (UINT64_C(1) << 48);

	const struct cb_uf_function *carrier = NULL;
	size_t length = 0, available = (size_t)(walk->end - walk->at) - sizeof(record);
	uint64_t factors[2] = { 0, 1 }, size;
	if (record.word & CB_UF_MORE) {
		CB_TRY(cb_uf_worker_function(worker, address, &carrier));
		if (!carrier->payloads[exit].count)
			return refuse(walk, address);
		length = cb_uf_payload_read(&carrier->payloads[exit], walk->at + sizeof(record),
					    available, factors);
		if (length > available)
			return NULL;
	}
	const char *values = walk->at + sizeof(record);
	walk->at = values + length;
	walk->carrier = carrier ? address : 0;
	walk->has_payloads |= carrier != NULL;

	if (record.time > walk->time) {
		worker->times.items[cb_shadow_top(&walk->shadow)] += record.time - walk->time;
		walk->time = record.time;
	}
	if (walk->fork)
		walk->fork->returned = record.time;
	if (worker->anchors)
		CB_TRY(anchor(walk, record, depth));
	walk->fork = NULL;
	walk->jumping = false;
	CB_TRY(seek(walk, depth));
	if (!exit)
		CB_TRY(enter(walk, record, address));
	if (!carrier)
		return NULL;
	bool overflows = __builtin_mul_overflow(factors[0] & carrier->payloads[0].size_mask,
						factors[1], &size);
	if (worker->recording->logs_steps)
		CB_TRY(log_step(walk, carrier, exit, values, overflows ? UINT64_MAX : size));
	if (exit || overflows || !carrier->payloads[0].size_item)
		return NULL;
	return cb_uf_worker_size(worker, cb_shadow_top(&walk->shadow), size, 1);
}

/* Any one record, which may be the first sign that the payload before it was misread. */
static struct cb_error *step(struct cb_uf_walk *walk)
{
	struct cb_uf_record record;
	memcpy(&record, walk->at, sizeof(record));
	unsigned type = record.word & CB_UF_TYPE_BITS;
	bool timely = record.time && record.time < UINT64_MAX / 2 &&
		      (!walk->time || record.time - walk->time < CB_UF_LONGEST_WAIT ||
		       walk->time - record.time < 1000000000);
	if ((record.word & CB_UF_MAGIC_BITS) != CB_UF_MAGIC ||
	    (type == CB_UF_LOST ? record.time : !timely))
		return walk->carrier ? refuse(walk, walk->carrier) : stop(walk, "damaged");
	if (type == CB_UF_ENTRY || type == CB_UF_EXIT)
		return take_call(walk, record);

	size_t length = sizeof(record), available = (size_t)(walk->end - walk->at);
	if (type == CB_UF_LOST) {
		/* The entries of calls that are still open come later, so the stack stays right. */
		walk->worker->lost += MAX(record.word >> CB_UF_ADDRESS_SHIFT, 1);
		walk->astray = true;
	} else if (record.word & CB_UF_MORE) {
		uint16_t bytes = 0;
		if (available >= length + sizeof(bytes))
			memcpy(&bytes, walk->at + length, sizeof(bytes));
		length += (sizeof(bytes) + bytes + 7) & ~(size_t)7;
	}
	if (length <= available) {
		walk->at += length;
		walk->carrier = 0;
	}
	return NULL;
}

struct cb_error *cb_uf_walk_advance(struct cb_uf_walk *walk)
{
	const char *before = walk->at;
	CB_TRY(step(walk));
	if (walk->at != before && cb_uf_walk_is_steady(walk))
		(walk->has_payloads ? run_with_payloads : run_bare)(walk);
	return NULL;
}

struct cb_error *cb_uf_walk_read(struct cb_uf_walk *walk, uint64_t limit, size_t *ret)
{
	struct cb_uf_worker *worker = walk->worker;
	if (!worker->buffer && !(worker->buffer = malloc(CB_UF_BUFFER_SIZE)))
		return &cb_no_memory;
	size_t kept = (size_t)(walk->end - walk->at);
	size_t wanted = MIN(CB_UF_BUFFER_SIZE - kept, worker->recording->least_part);
	walk->at = kept ? memmove(worker->buffer, walk->at, kept) : worker->buffer;
	ssize_t got = pread(walk->fd, worker->buffer + kept, MIN(wanted, limit - walk->offset),
			    (off_t)walk->offset);
	if (got < 0)
		return cb_error_os(errno, "cannot read %s", walk->path);
	*ret = (size_t)got;
	walk->end = walk->at + kept + got;
	walk->offset += (uint64_t)got;
	return NULL;
}

struct cb_error *cb_uf_walk_finish(struct cb_uf_walk *walk)
{
	if (!walk->stopped && walk->at != walk->end)
		CB_TRY(stop(walk, "cut short"));
	static const char *const startup[] = { "__monstartup", "__cxa_atexit", "_GLOBAL__sub_I_",
					       NULL };
	static const char *const leaving[] = {
		"exit", "_exit", "_Exit", "quick_exit", "abort", NULL
	};
	struct cb_uf_worker *worker = walk->worker;
	struct cb_uf_task *task = walk->task;
	CB_UF_LOCKED(worker);
	task->first_time = walk->started;
	task->last_time = walk->time;
	task->open = walk->shadow.open && !walk->stopped;
	task->process->left |= walk->jumping; /* into a program that is not traced */
	/* One past the open calls is the last that returned; newer uftraces let pthread_exit
	 * return. */
	for (size_t depth = 1; depth < MIN(walk->shadow.open + 2, walk->shadow.capacity); depth++) {
		cb_node node = walk->shadow.calls[depth].node;
		const struct cb_name *name =
			node ? cb_profile_info(worker->recording->profile,
					       worker->event->tree.links[node].frame)
					->function.name
			     : NULL;
		const char *simple = name ? name->form[CB_FORM_SIMPLE] : "";
		task->unstarted |=
			!walk->shadow.open && !walk->stopped && cb_prefix_among(simple, startup);
		task->process->left |= cb_is_one_of(simple, leaving);
		task->open &= strcmp(simple, "pthread_exit") && strcmp(simple, "thrd_exit");
	}
	if (__builtin_add_overflow(worker->elapsed, walk->time - walk->started, &worker->elapsed))
		return cb_error_new("%s: the total of time is too large for 64 bits", walk->path);
	return NULL;
}

void cb_uf_walk_deinit(struct cb_uf_walk *walk)
{
	cb_shadow_deinit(&walk->shadow);
}
