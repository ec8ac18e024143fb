/* The kernel's events for the probes, and the ring buffers, one for each CPU, that they fill. */
#ifndef CALLBLAME_LIVE_RINGS_H
#define CALLBLAME_LIVE_RINGS_H

#include "cli/run/probes.h"
#include "sources/perf/header.h"

struct cb_ring {
	int fd, cpu;
	struct perf_event_mmap_page *control; /* the data follows its page */
	uint64_t drained;		      /* the tail at the last cb_ring_drained() */
	bool filled;			      /* a record may have found no room */
};

/* Zero is closed. */
struct cb_rings {
	CB_ARRAY(struct cb_ring) rings;
	CB_ARRAY(int) events;
	/* An allocation may be seen only while its result and its free can be, in every thread. So
	 * these events start last and stop first. */
	uint64_t allocation_id;
	CB_ARRAY(int) allocations; /* those of `events` that wait for cb_rings_start() */
	CB_ARRAY(struct perf_event_attr) attrs; /* one for each of the probes' events */
};

/* Makes the buffers, and describes the events in the header. `copy_size` is how many bytes of the
 * stack a hit copies, or 0 for a frame-pointer chain. */
struct cb_error *cb_rings_open(struct cb_rings *rings, const struct cb_probes *probes,
			       uint32_t copy_size, struct cb_recording *header);

/* Follows a thread and all that it starts: from its next exec, or else at once, but for its
 * allocations. A thread that has ended is no error. */
struct cb_error *cb_rings_follow(struct cb_rings *rings, pid_t tid, bool from_exec);

struct cb_error *cb_rings_start(const struct cb_rings *rings);

void cb_rings_stop(const struct cb_rings *rings);

/* How many hits the rings must have given, once they are stopped and drained, if none was lost. */
uint64_t cb_rings_hits_due(const struct cb_rings *rings);

/* Takes the next record before `end`, which cb_ring_end() gave. It lasts until cb_ring_release().
 * `room` holds a record that wraps round. */
bool cb_ring_next(const struct cb_ring *ring, uint64_t end, void *room, struct cb_raw_record *ret);

static inline uint64_t cb_ring_end(const struct cb_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline void cb_ring_release(const struct cb_ring *ring, const struct cb_raw_record *record)
{
	__atomic_store_n(&ring->control->data_tail, ring->control->data_tail + record->header.size,
			 __ATOMIC_RELEASE);
}

/* Ends a round of reading. */
void cb_ring_drained(struct cb_ring *ring);

void cb_rings_deinit(struct cb_rings *rings);

#endif
