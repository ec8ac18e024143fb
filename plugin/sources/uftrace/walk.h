/* Follows one task's records with a shadow stack. Time goes to the innermost open call. */
#ifndef CALLBLAME_UFTRACE_WALK_H
#define CALLBLAME_UFTRACE_WALK_H

#include "sources/uftrace/record.h"
#include "sources/uftrace/worker.h"

/* Small enough to stay in the cache between the read and the walk. */
#define CB_UF_BUFFER_SIZE (128u << 10)
/* Thirteen days. A longer wait between two records is not a time but damage. */
#define CB_UF_LONGEST_WAIT (UINT64_C(1) << 50)

/* Zero, with the first four set, is ready. */
struct cb_uf_walk {
	struct cb_uf_worker *worker;
	struct cb_uf_task *task;
	const char *path;
	int fd;

	struct cb_shadow shadow;
	const char *at, *end;	/* the unread bytes in the worker's buffer */
	uint64_t offset;	/* in the file, of `end` */
	uint64_t started, time; /* of the first and the last entry or exit, or 0 */
	uint64_t until;		/* when the address space next changes */
	uint32_t floor;		/* an exit below this depth needs an anchor */
	bool astray;		/* the next records need anchors */
	bool jumping;		/* the last record began a longjmp or an exec */
	bool stopped;
	bool has_payloads; /* some record so far had one */
	uint64_t setjmp_address;
	bool closed, reopening;	 /* since the space last changed: a dlclose, and then a dlopen */
	struct cb_uf_fork *fork; /* the call that the last record began */
	uint64_t carrier;	 /* the address of the function whose payload ends at `at`, or 0 */
};

/* The offset in the file of the next record. */
static inline uint64_t cb_uf_walk_position(const struct cb_uf_walk *walk)
{
	return walk->offset - (uint64_t)(walk->end - walk->at);
}

static inline bool cb_uf_walk_has_record(const struct cb_uf_walk *walk)
{
	return (size_t)(walk->end - walk->at) >= sizeof(struct cb_uf_record);
}

/* Whether a plain record would now change nothing but the stack and the counts. A record is plain
 * if it comes in order of time, and is an entry one deeper or the exit of the innermost call. */
static inline bool cb_uf_walk_is_steady(const struct cb_uf_walk *walk)
{
	return walk->time && walk->time < walk->until && !walk->fork && !walk->jumping &&
	       !walk->reopening && !(walk->astray && walk->worker->anchors) &&
	       walk->shadow.open < CB_UF_DEPTHS;
}

/* A plain record's time is before this. */
static inline uint64_t cb_uf_walk_horizon(const struct cb_uf_walk *walk)
{
	return MIN(walk->until, walk->time + CB_UF_LONGEST_WAIT);
}

/* Adds to the buffer what fits, up to the offset `limit`. Sets *ret to how many bytes came. */
struct cb_error *cb_uf_walk_read(struct cb_uf_walk *walk, uint64_t limit, size_t *ret);

/* Takes the next record, whatever it is, and the plain ones after it that need nothing new.
 * Leaves `at` alone if that record's payload is not all in the buffer, or if the walk stops. */
struct cb_error *cb_uf_walk_advance(struct cb_uf_walk *walk);

/* Notes a record that is cut, and keeps in the task what the last open calls say about its end. */
struct cb_error *cb_uf_walk_finish(struct cb_uf_walk *walk);

void cb_uf_walk_deinit(struct cb_uf_walk *walk);

#endif
