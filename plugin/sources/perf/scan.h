/* Cuts the data of a recording into records, unpacking those that `perf record -z` compressed. */
#ifndef CALLBLAME_PERF_SCAN_H
#define CALLBLAME_PERF_SCAN_H

#include "sources/perf/order.h"
#include "sources/perf/replay.h"

/* The records of a file from `offset` to `end`, or else those that `read` gives. */
struct cb_scan {
	int fd; /* it has to stay open as long as the order */
	uint64_t offset, end;
	/* Puts up to *size bytes in `room`, and sets *size to how many: 0 at the end. */
	struct cb_error *(*read)(void *context, uint8_t *room, size_t *size);
	void *context;
	atomic_uint_fast64_t *progress; /* may be NULL */
	bool in_rounds;			/* no other file has records to go between these */
	bool delivers_all;		/* the order also gets the header's records, at once */
	struct cb_machine *machine;	/* takes the mappings if the order delivers nothing */
	struct cb_replay *replay;	/* then also keeps them; may be NULL */
	uint64_t damage;		/* set to the byte at which the records stop making sense */
};

static inline bool cb_is_about_recording(uint32_t type)
{
	return type >= CB_RECORD_ATTR || type == PERF_RECORD_LOST ||
	       type == PERF_RECORD_LOST_SAMPLES;
}

/* Gives each record to the header or to the order. It stops at damage, and as soon as the header
 * is foreign. */
struct cb_error *cb_scan(struct cb_scan *scan, struct cb_recording *header, struct cb_order *order);

/* Completes the header of a file whose samples are someone else's to read, and tells the machine
 * of the mapped files, in no order. `replay` may be NULL. */
struct cb_error *cb_scan_for_header(struct cb_recording *header, struct cb_machine *machine,
				    struct cb_replay *replay, int fd);

#endif
