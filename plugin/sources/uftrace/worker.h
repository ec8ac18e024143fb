/* One thread of the reader. It counts in private, and takes the lock only for what is new. */
#ifndef CALLBLAME_UFTRACE_WORKER_H
#define CALLBLAME_UFTRACE_WORKER_H

#include <pthread.h>

#include "sources/uftrace/cache.h"
#include "sources/uftrace/recording.h"

/* Set in a cached node whose function has a role. */
#define CB_UF_HAS_ROLE (UINT32_C(1) << 31)

#define CB_UF_LENGTH_BITS 12

struct cb_uf_sized {
	cb_node node;
	uint64_t size, calls;
};

/* A context as a scout knows it. */
struct cb_uf_link {
	cb_node parent;
	uint64_t address;
};

/* Zero, with the first five set, is ready. */
struct cb_uf_worker {
	struct cb_uf_recording *recording;
	struct cb_event *event; /* NULL in a scout, which leaves the profile alone */
	pthread_mutex_t *lock;	/* guards the two above, and the profile */
	atomic_uint *spare_cores;
	bool anchors;

	const struct cb_uf_space *space;
	uint64_t tag; /* joined to an address, makes it a key that holds in this space alone */
	struct cb_uf_cache children, function_ids, size_ids;
	uint64_t *lengths; /* of payloads in this space; see walk.c */
	CB_ARRAY(const struct cb_uf_function *) functions;
	CB_ARRAY(struct cb_uf_link) scouted; /* by node: a scout's own tree */
	CB_ARRAY(uint64_t) calls, times;     /* by node; `count` is unused */
	CB_ARRAY(struct cb_uf_sized) sizes;
	struct cb_uf_steps steps; /* a scout's */
	uint64_t elapsed;	  /* the sum of all times, which must not wrap */
	uint64_t lost;		  /* records that uftrace could not keep */
	bool at_limit;		  /* a stack reached the depth at which uftrace stops recording */
	bool met_role;
	char *buffer;
};

static inline void cb_uf_unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

/* Holds the lock to the end of the scope. */
#define CB_UF_LOCKED(worker)                                                                       \
	__attribute__((cleanup(cb_uf_unlock), unused)) pthread_mutex_t *held =                     \
		(pthread_mutex_lock((worker)->lock), (worker)->lock)

/* A call's key in `children`, from its caller's. Since it comes from the records alone, and not
 * from the last lookup's result, the processor can have many lookups under way. The swap
 * brings the best bits of the product down in one instruction, where cb_mix() takes three. */
static inline uint64_t cb_uf_path_key(uint64_t caller_key, uint64_t tag, uint64_t address)
{
	return __builtin_bswap64((caller_key + tag + address) * CB_GOLDEN_RATIO);
}

/* Addresses are looked up in this space from now on. Needs the lock. */
struct cb_error *cb_uf_worker_enter(struct cb_uf_worker *worker, const struct cb_uf_space *space);

/* Empties a scout, but for its first `nodes`, which have no address. */
struct cb_error *cb_uf_worker_restart(struct cb_uf_worker *worker, const struct cb_uf_space *space,
				      size_t nodes);

static inline struct cb_error *cb_uf_worker_reserve(struct cb_uf_worker *worker, size_t nodes)
{
	CB_TRY(CB_RESERVE(&worker->times, nodes));
	return CB_RESERVE(&worker->calls, nodes);
}

/* Gives the counts a place for every node of the tree. Needs the lock. */
static inline struct cb_error *cb_uf_worker_cover(struct cb_uf_worker *worker)
{
	return cb_uf_worker_reserve(worker, worker->event->tree.count + 1);
}

/* 1 + the index in `functions` of the one at an address, or 0. */
static inline uint32_t cb_uf_worker_known(const struct cb_uf_worker *worker, uint64_t address)
{
	return cb_uf_cache_get(&worker->function_ids, cb_mix(worker->tag | address), 0);
}

/* These take the lock themselves, if they must. */
struct cb_error *cb_uf_worker_learn(struct cb_uf_worker *worker, uint64_t address,
				    const struct cb_uf_function **ret);

static inline struct cb_error *cb_uf_worker_function(struct cb_uf_worker *worker, uint64_t address,
						     const struct cb_uf_function **ret)
{
	uint32_t id = cb_uf_worker_known(worker, address);
	if (!id)
		return cb_uf_worker_learn(worker, address, ret);
	*ret = worker->functions.items[id - 1];
	return NULL;
}

/* The node in *ret may have CB_UF_HAS_ROLE set, except in a scout. */
struct cb_error *cb_uf_worker_child(struct cb_uf_worker *worker,
				    const struct cb_shadow_call *caller, uint64_t address,
				    struct cb_shadow_call *ret);
struct cb_error *cb_uf_worker_size(struct cb_uf_worker *worker, cb_node node, uint64_t size,
				   uint64_t calls);

/* Adds a step to the task's log, or in a scout to its own. */
struct cb_error *cb_uf_worker_log(struct cb_uf_worker *worker, struct cb_uf_task *task,
				  struct cb_uf_step step);

/* Adds the counts to the event, once no worker runs. */
struct cb_error *cb_uf_worker_flush(struct cb_uf_worker *worker);

/* Frees what only reading needs, and keeps the counts. */
void cb_uf_worker_rest(struct cb_uf_worker *worker);

void cb_uf_worker_deinit(struct cb_uf_worker *worker);

#endif
