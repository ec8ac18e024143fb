/* A PERF_RECORD_SAMPLE, whether perf or we have parsed it. */
#ifndef CALLBLAME_PERF_RECORD_H
#define CALLBLAME_PERF_RECORD_H

#include <linux/perf_event.h>

#include "sources/stack_sample.h"

/* Fields that were not recorded are 0. */
struct cb_perf_record {
	const char *event_name;
	const struct perf_event_attr *attr;
	struct cb_address_space space;
	int32_t pid, tid;
	const char *command;
	int32_t cpu; /* -1 if it was not recorded */
	bool in_user_code;
	uint64_t ip, time, period, physical_address;
	uint16_t repeats; /* further equal samples that it stands for; `period` is that of all */
	struct cb_ticket ticket;
	const uint64_t *chain;
	size_t chain_length;
	const void *raw;
	size_t raw_length;
	const struct perf_branch_entry *branches;
	size_t branch_count;
	/* The user registers and the user stack after them, whole, as the kernel lays them out. */
	const uint8_t *user_state;
};

#endif
