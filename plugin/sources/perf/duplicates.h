/* Finds the samples that `perf record` wrote twice. Its perf_mmap__push() reads a ring's head
 * twice, writes up to the later value and resumes from the earlier one. So whatever the kernel adds
 * in between is written again in the next round. In order of time, each duplicate follows its
 * original among the samples of that thread and event. */
#ifndef CALLBLAME_PERF_DUPLICATES_H
#define CALLBLAME_PERF_DUPLICATES_H

#include "sources/perf/record.h"

/* Zero is ready. */
struct cb_duplicates {
	/* A direct-mapped cache of the last sample of each thread and event. */
	struct cb_last_sample {
		uint64_t owner, time, content;
		bool repeated;
	} last[256];
	uint64_t last_mapping; /* its time */
	bool fine_clock;       /* it has been seen to advance by less than a jiffy */
	bool none; /* real samples have been seen to share a time, or duplicates are gone already */
};

/* Takes the time of a mapping. A program starts with several, so the clock is known before its
 * first sample. */
void cb_duplicates_see_mapping(struct cb_duplicates *duplicates, uint64_t time);

/* Takes each sample in order of time. `event` is any number that tells the events apart. Equal
 * samples count as real unless the clock is known to be fine enough to tell two real ones apart. */
bool cb_is_duplicate(struct cb_duplicates *duplicates, size_t event,
		     const struct cb_perf_record *record);

/* The same for a sample that is no record. `time` is in nanoseconds, and `content` is a hash. */
bool cb_repeats_last(struct cb_duplicates *duplicates, size_t event, int32_t thread, uint64_t time,
		     uint64_t content);

#endif
