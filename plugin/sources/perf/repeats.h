/* Reads a file of plain samples on a second core. That thread puts the records in order and passes
 * them on in batches, but only counts a sample that it has passed on before. It sends the
 * counts before each record that may change what a sample means, so the result is that of a plain
 * scan. The two threads share nothing else: each has its own copy of the header. */
#ifndef CALLBLAME_PERF_REPEATS_H
#define CALLBLAME_PERF_REPEATS_H

#include "binary/preload.h"
#include "sources/perf/scan.h"

/* The samples that one record stands for. A count of 0 leaves the record as it is. */
struct cb_weight {
	uint64_t period;
	uint32_t count;	 /* at most UINT16_MAX */
	uint32_t ticket; /* see struct cb_ticket */
};

typedef struct cb_error *cb_weighted_handler(void *context, const struct cb_raw_record *record,
					     struct cb_weight weight);

/* Whether the recording is one file, whose samples have only a thread, a stack and a period. */
bool cb_repeats_suit(const struct cb_recording *header);

/* As cb_scan(), but hands on the kernel's records itself, in order of time. Sets *ret to false, and
 * reads nothing, if the system grants no thread. The first records take a while to come, so it runs
 * `preload` meanwhile. */
struct cb_error *cb_repeats_scan(struct cb_scan *scan, struct cb_recording *header,
				 struct cb_preload *preload, cb_weighted_handler *handle,
				 void *context, bool *ret);

#endif
