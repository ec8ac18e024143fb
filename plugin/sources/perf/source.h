/* Turns perf's sample records into facts for the passes. */
#ifndef CALLBLAME_PERF_SOURCE_H
#define CALLBLAME_PERF_SOURCE_H

#include "sources/perf/events.h"

/* Zero is ready for cb_perf_source_init(). It points into itself, and so cannot be moved. */
struct cb_perf_source {
	struct cb_recording header;
	struct cb_perf_events events;
	bool begun;
	struct cb_callchain chain;
	struct cb_stack_copy copy;
	struct cb_stack_sample blank;
	struct cb_heap_step step;
	uint64_t outside_topology; /* accesses that it does not cover */
	uint64_t narrow_copies;	   /* DWARF stacks of 32-bit programs */
	uint64_t unjoined;	   /* samples whose deferred chains are missing */
};

void cb_perf_source_init(struct cb_perf_source *source, struct cb_profile *profile,
			 const struct cb_settings *settings);

/* Reads the header of an open regular file, and the notes that `run` left at its end. */
struct cb_error *cb_perf_source_read_header(struct cb_perf_source *source, int fd);

/* ret->event is NULL if the record is a duplicate, or its event is left out for its lack of stacks.
 */
struct cb_error *cb_perf_source_read(struct cb_perf_source *source,
				     const struct cb_perf_record *record,
				     struct cb_stack_sample *ret);

/* Sets *copy to a record's copy of the stack, which has no bytes unless the task is a 64-bit one.
 */
void cb_perf_find_copy(const struct cb_arch *arch, const struct cb_perf_record *record,
		       struct cb_stack_copy *copy);

/* Adds the notes, or fails if the recording is of no use for the chosen reports. */
struct cb_error *cb_perf_source_finish(struct cb_perf_source *source);

void cb_perf_source_deinit(struct cb_perf_source *source);

#endif
